// Which symbol files a debugger is given as the runtime's code changes.
#include "support/fake_code.h"
#include "support/fake_method.h"
#include "support/random.h"
#include "support/read_back.h"
#include "support/test.h"
#include "symbol_keeper.h"

#include <fcntl.h>

// The keeper merges files when it finds twelve, and an update adds at most two.
enum { MOST_FILES = 13, MAX_HEAPS = 40 };

struct debugger {
    struct symbol_keeper keeper;
    struct host host;
    int files[MOST_FILES];
    size_t file_count;
    unsigned loads; // in the last update
    unsigned unloads;
    int refused; // the last file that it would not load
    bool refuses;

    uint64_t method;
    struct fake_heap heaps[MAX_HEAPS];
    size_t heap_count;
    VECTOR(uint64_t) functions;
};

static struct error *load(void *context, int file)
{
    struct debugger *debugger = context;
    if (debugger->refuses) {
        debugger->refused = file;
        return error_new(ERROR_SYSTEM, "the debugger refuses");
    }
    require(debugger->file_count < MOST_FILES, "too many files are loaded");
    debugger->files[debugger->file_count++] = file;
    debugger->loads++;
    return NULL;
}

static bool is_open(int file)
{
    return fcntl(file, F_GETFD) >= 0;
}

static struct error *unload(void *context, int file)
{
    struct debugger *debugger = context;
    size_t index = 0;
    while (index < debugger->file_count && debugger->files[index] != file)
        index++;
    require(index < debugger->file_count && is_open(file), "file %d is not loaded", file);
    debugger->files[index] = debugger->files[--debugger->file_count];
    debugger->unloads++;
    return NULL;
}

static void debugger_init(struct debugger *debugger)
{
    fake_runtime_init(x64_model);
    debugger->method = fake_method_add(fake_module_add(), 1);
    debugger->host = (struct host){.context = debugger, .load_symbols = load, .unload_symbols = unload};
}

static void debugger_deinit(struct debugger *debugger)
{
    symbol_keeper_deinit(&debugger->keeper);
    vector_deinit(&debugger->functions);
}

static void compile_into(struct debugger *debugger, size_t heap)
{
    uint64_t offset = 0x40 * (debugger->functions.count + 1);
    assert_ok(vector_push(&debugger->functions,
                          fake_function_add(&debugger->heaps[heap], offset, debugger->method)));
}

static void add_heap(struct debugger *debugger)
{
    debugger->heaps[debugger->heap_count] = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
    compile_into(debugger, debugger->heap_count++);
}

// Each stop has a runtime of its own, as in a session.
static struct error *try_update(struct debugger *debugger)
{
    debugger->loads = debugger->unloads = 0;
    CLEANUP(error_cleanup) struct error *omission = NULL;
    TRY(symbol_keeper_update(&debugger->keeper, &debugger->host, fake_runtime_open(), &omission));
    return TAKE(omission);
}

// Afterwards exactly one loaded file must have each function.
static void update(struct debugger *debugger)
{
    assert_ok(try_update(debugger));
    Elf *files[MOST_FILES] = {0};
    for (size_t i = 0; i < debugger->file_count; i++) {
        files[i] = elf_begin(debugger->files[i], ELF_C_READ, NULL);
        require(files[i], "a loaded file cannot be read: %s", elf_errmsg(-1));
    }
    vector_foreach (function, &debugger->functions) {
        unsigned count = 0;
        Elf64_Sym symbol;
        for (size_t i = 0; i < debugger->file_count; i++)
            count += elf_find_symbol(files[i], NULL, *function, &symbol);
        require(count == 1, "%u files have the function at 0x%" PRIx64, count, *function);
    }
    for (size_t i = 0; i < debugger->file_count; i++)
        elf_end(files[i]);
}

#define assert_update(debugger, expected_unloads, expected_loads)                                            \
    do {                                                                                                     \
        update(debugger);                                                                                    \
        ck_assert_uint_eq((debugger)->unloads, expected_unloads);                                            \
        ck_assert_uint_eq((debugger)->loads, expected_loads);                                                \
    } while (0)

TEST(only_the_files_of_changed_areas_are_reloaded)
{
    CLEANUP(debugger_deinit) struct debugger debugger = {0};
    debugger_init(&debugger);
    assert_update(&debugger, 0, 0);
    for (int i = 0; i < 3; i++)
        add_heap(&debugger);
    assert_update(&debugger, 0, 1);
    assert_update(&debugger, 0, 0);

    // The heap that changes gets a file to itself, and from then on the others are left alone.
    compile_into(&debugger, 1);
    assert_update(&debugger, 1, 2);
    compile_into(&debugger, 1);
    assert_update(&debugger, 1, 1);
    add_heap(&debugger);
    assert_update(&debugger, 0, 1);
    assert_update(&debugger, 0, 0);
}

TEST(the_number_of_files_stays_bounded_and_no_function_is_lost)
{
    CLEANUP(debugger_deinit) struct debugger debugger = {0};
    debugger_init(&debugger);
    uint64_t random = 1;
    size_t most = 0;
    while (debugger.heap_count < MAX_HEAPS) {
        add_heap(&debugger);
        if (!random_below(&random, 3))
            compile_into(&debugger, random_below(&random, debugger.heap_count));
        update(&debugger);
        most = MAX(most, debugger.file_count);
    }
    ck_assert_uint_ge(most, MOST_FILES - 1);
}

TEST(outdated_files_are_made_anew_and_unloaded_ones_are_closed)
{
    CLEANUP(debugger_deinit) struct debugger debugger = {0};
    debugger_init(&debugger);
    for (int i = 0; i < 2; i++) {
        add_heap(&debugger);
        assert_update(&debugger, 0, 1);
    }
    symbol_keeper_outdate(&debugger.keeper);
    assert_update(&debugger, 2, 1);
    assert_update(&debugger, 0, 0);

    int file = debugger.files[0];
    assert_ok(symbol_keeper_unload(&debugger.keeper, &debugger.host));
    ck_assert(!debugger.file_count && !is_open(file));
}

TEST(a_file_that_the_debugger_refuses_is_closed_and_offered_again)
{
    CLEANUP(debugger_deinit) struct debugger debugger = {.refuses = true};
    debugger_init(&debugger);
    add_heap(&debugger);
    assert_fails(try_update(&debugger), ERROR_SYSTEM, "refuses");
    ck_assert(!is_open(debugger.refused));
    debugger.refuses = false;
    assert_update(&debugger, 0, 1);
}

TEST(a_function_with_damaged_unwind_info_is_reported_and_spoils_no_other)
{
    CLEANUP(debugger_deinit) struct debugger debugger = {0};
    debugger_init(&debugger);
    add_heap(&debugger);
    uint64_t damaged = fake_function_add(&debugger.heaps[0], 0x20, debugger.method);
    memory_write_uint(damaged + FAKE_FUNCTION_SIZE, 0xff, 1);
    assert_fails(try_update(&debugger), ERROR_BAD_DATA, "unwind info is damaged");
    assert_update(&debugger, 0, 0);
}
