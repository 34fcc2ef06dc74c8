#include "read_set.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "target/core_file.h"
#include "target/page_cache.h"

#include <stdio.h>

struct boundary {
    uint64_t address;
    uint32_t line;
    int32_t step; // 1 where a read begins, -1 where it ends
};

// A target that passes everything on to the dump's.
static struct {
    struct target *dump;
    struct read_set *set;
    uint32_t line;
    struct map seen; // by this line
    VECTOR(struct boundary) boundaries;
} recorder;

static void record(uint64_t address, size_t size)
{
    uint64_t start = address / WORD_SIZE * WORD_SIZE;
    uint64_t end = (address + size + WORD_SIZE - 1) / WORD_SIZE * WORD_SIZE;
    uint64_t key = hash_number(hash_number(0, start), end);
    if (!size || map_get(&recorder.seen, key))
        return;
    must(map_put(&recorder.seen, key, &recorder));
    must(vector_push(&recorder.boundaries, (struct boundary){start, recorder.line, 1}));
    must(vector_push(&recorder.boundaries, (struct boundary){end, recorder.line, -1}));
    if (size > CACHE_PAGE_SIZE)
        must(vector_push(&recorder.set->views, (struct word_run){0, start, end}));
}

static struct error *read_and_record(void *dump, uint64_t address, void *buffer, size_t size)
{
    TRY(target_read(dump, address, buffer, size));
    record(address, size);
    return NULL;
}

// The page cache gets no pages, and so passes on each read as it is.
static const void *borrow_and_record(void *dump, uint64_t address, size_t size)
{
    bool is_page = size == CACHE_PAGE_SIZE && address % CACHE_PAGE_SIZE == 0;
    const void *view = is_page ? NULL : target_borrow(dump, address, size);
    record(address, view ? size : 0);
    return view;
}

static struct error *list_mappings(void *dump, struct mapping_list *copy)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(dump, &mappings));
    vector_foreach (mapping, &mappings->all)
        TRY(mapping_list_add(copy, *mapping));
    return NULL;
}

static struct error *list_threads(void *dump, thread_list *threads)
{
    return target_threads(dump, threads);
}

static struct error *get_register(void *dump, uint64_t thread, const char *name, uint64_t *value)
{
    return target_register(dump, thread, name, value);
}

static struct error *get_registers(void *dump, uint64_t thread, struct registers *registers)
{
    return target_registers(dump, thread, registers);
}

static struct error *get_signal(void *dump, struct stop_signal *signal)
{
    return target_signal(dump, signal);
}

static void run_script(const char *path, const struct script *script)
{
    static const struct target_ops ops = {
        .read = read_and_record,
        .borrow = borrow_and_record,
        .list_mappings = list_mappings,
        .list_threads = list_threads,
        .get_register = get_register,
        .get_registers = get_registers,
        .get_signal = get_signal,
    };
    struct target *target;
    must(core_file_open(path, &recorder.dump));
    must(target_create(&ops, recorder.dump, *target_about(recorder.dump), &target));
    struct session *session = rig_session_create(path, &target);
    for (recorder.line = 0; recorder.line < script->count; recorder.line++) {
        const char *line = script->lines[recorder.line];
        struct answer answer;
        rig_run(session, line, true, &answer);
        const char *fault = rig_check(&answer, true);
        must(fault ? error_new(ERROR_USAGE, "on the sound dump, '%s': %s. %s", line, fault, answer.message)
                   : NULL);
        if (answer.status == STATUS_FAILED)
            dprintf(STDOUT_FILENO, "REFUSED %s: %s\n", line, answer.message);
        map_deinit(&recorder.seen);
    }
    session_destroy(session);
    target_destroy(recorder.dump);
}

void read_set_learn(const char *dump, const struct script *script, struct read_set *set)
{
    recorder.set = set;
    run_script(dump, script);
    vector_sort(&recorder.boundaries);
    int32_t depths[MAX_LINES] = {0};
    int64_t depth = 0;
    struct word_run run = {0};
    vector_foreach (boundary, &recorder.boundaries) {
        run.end = boundary->address;
        if (depth && run.start < run.end) {
            run.group = hash_bytes(0, run.readers, sizeof run.readers);
            set->word_count += (run.end - run.start) / WORD_SIZE;
            must(vector_push(&set->runs, run));
        }
        run.start = boundary->address;
        depth += boundary->step;
        depths[boundary->line] += boundary->step;
        uint8_t bit = (uint8_t)(1 << boundary->line % 8);
        uint8_t *byte = &run.readers[boundary->line / 8];
        *byte = depths[boundary->line] ? *byte | bit : *byte & (uint8_t)~bit;
    }
    vector_deinit(&recorder.boundaries);
    vector_sort(&set->runs);
    for (size_t i = 0; i <= set->runs.count; i++) {
        if (!i || i == set->runs.count || set->runs.items[i].group != set->runs.items[i - 1].group)
            must(vector_push(&set->group_starts, i));
    }
}
