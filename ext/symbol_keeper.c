#include "symbol_keeper.h"

#include "base/cleanup.h"
#include "symbols/area_symbols.h"
#include "symbols/musl_symbols.h"

// The debuggers slow down with each file, so beyond this many the small ones are merged.
enum { MAX_FILES = 12 };

enum area_state { AREA_NEW, AREA_DISPLACED, AREA_LOADED };

struct update {
    struct symbol_keeper *keeper;
    const struct host *host;
    struct runtime *runtime;
    uint8_t *states; // of the survey's areas
    struct omissions omissions;
};

static void update_deinit(struct update *update)
{
    free(update->states);
    error_destroy(update->omissions.first);
}

static void release(struct loaded_symbols *file)
{
    close_descriptor(&file->descriptor);
    vector_deinit(&file->areas);
}

static struct error *drop_file(struct symbol_keeper *keeper, const struct host *host, size_t index)
{
    struct loaded_symbols *file = &keeper->files.items[index];
    if (file->descriptor >= 0)
        TRY(host->unload_symbols(host->context, file->descriptor));
    release(file);
    *file = keeper->files.items[--keeper->files.count];
    return NULL;
}

// Gives those of the file's areas that are unchanged this state. Returns whether all are.
static bool mark_unchanged(const struct update *update, const struct loaded_symbols *file,
                           enum area_state state)
{
    const struct code_survey *survey = &update->keeper->survey;
    size_t count = 0;
    vector_foreach (old, &file->areas) {
        const struct code_area *now = vector_floor(&survey->areas, old->start);
        if (now && now->start == old->start && now->end == old->end && now->digest == old->digest) {
            update->states[now - survey->areas.items] = state;
            count++;
        }
    }
    return count == file->areas.count;
}

static struct error *drop_stale_files(const struct update *update)
{
    struct symbol_keeper *keeper = update->keeper;
    for (size_t i = keeper->files.count; i--;) {
        if (mark_unchanged(update, &keeper->files.items[i], AREA_DISPLACED))
            mark_unchanged(update, &keeper->files.items[i], AREA_LOADED);
        else
            TRY(drop_file(keeper, update->host, i));
    }
    for (bool is_crowded = keeper->files.count >= MAX_FILES;
         is_crowded && keeper->files.count > MAX_FILES / 2;) {
        size_t smallest = 0;
        for (size_t i = 1; i < keeper->files.count; i++)
            smallest = keeper->files.items[i].symbol_count < keeper->files.items[smallest].symbol_count
                           ? i
                           : smallest;
        mark_unchanged(update, &keeper->files.items[smallest], AREA_DISPLACED);
        TRY(drop_file(keeper, update->host, smallest));
    }
    return NULL;
}

static struct error *load_file(struct update *update, enum area_state state)
{
    struct symbol_keeper *keeper = update->keeper;
    CLEANUP(release) struct loaded_symbols loaded = {.descriptor = -1};
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    for (size_t i = 0; i < keeper->survey.areas.count; i++) {
        const struct code_area *area = &keeper->survey.areas.items[i];
        if (update->states[i] != state)
            continue;
        TRY(area_symbols_add(update->runtime, area, &keeper->survey, &file, &update->omissions));
        TRY(vector_push(&loaded.areas, *area));
    }
    if (!loaded.areas.count)
        return NULL;
    loaded.symbol_count = file.symbols.count;
    TRY(vector_make_room(&keeper->files, sizeof loaded));
    if (file.sections.count) {
        TRY(symbol_file_write(&file, &loaded.descriptor));
        TRY(update->host->load_symbols(update->host->context, loaded.descriptor));
        keeper->loads++;
    }
    keeper->files.items[keeper->files.count++] = loaded;
    loaded.descriptor = -1;
    loaded.areas.items = NULL;
    return NULL;
}

static struct error *amend(struct symbol_keeper *keeper, const struct host *host, struct symbol_file *file)
{
    int descriptor;
    TRY(vector_make_room(&keeper->amendments, sizeof descriptor));
    if (!file->frames.length)
        return NULL;
    TRY(symbol_file_write(file, &descriptor));
    keeper->amendments.items[keeper->amendments.count++] = descriptor;
    return host->amend_library(host->context, file->build_id->hex, descriptor);
}

static struct error *amend_runtime(struct symbol_keeper *keeper, const struct host *host,
                                   struct runtime *runtime)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    TRY(trampoline_symbols_add(runtime, host->amends_as_linked, &file));
    return amend(keeper, host, &file);
}

static struct error *amend_c_library(struct symbol_keeper *keeper, const struct host *host,
                                     struct runtime *runtime)
{
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    struct build_id id;
    TRY(musl_symbols_add(runtime, host->amends_as_linked, &id, &file));
    return amend(keeper, host, &file);
}

struct error *symbol_keeper_update(struct symbol_keeper *keeper, const struct host *host,
                                   struct runtime *runtime, struct error **omission)
{
    keeper->has_survey = false;
    if (keeper->files_are_outdated)
        TRY(symbol_keeper_unload(keeper, host));
    code_survey_deinit(&keeper->survey);
    TRY(code_survey_take(runtime, &keeper->survey));
    CLEANUP(update_deinit)
    struct update update = {keeper, host, runtime, calloc(keeper->survey.areas.count + 1, 1),
                            omissions_of_survey(&keeper->survey)};
    if (!update.states)
        return error_no_memory();
    TRY(drop_stale_files(&update));
    // Without the library's file there is nothing to amend, and the debugger says so itself.
    if (!keeper->has_amended) {
        TRY(error_unless_fatal(amend_runtime(keeper, host, runtime)));
        TRY(error_unless_fatal(amend_c_library(keeper, host, runtime)));
    }
    keeper->has_amended = true;
    TRY(load_file(&update, AREA_DISPLACED));
    TRY(load_file(&update, AREA_NEW));
    keeper->has_survey = true;
    *omission =
        error_context(TAKE(update.omissions.first), "some managed code lacks a name, lines or unwind rules");
    return NULL;
}

struct error *symbol_keeper_unload(struct symbol_keeper *keeper, const struct host *host)
{
    keeper->has_survey = false;
    while (keeper->files.count)
        TRY(drop_file(keeper, host, keeper->files.count - 1));
    keeper->files_are_outdated = false;
    return NULL;
}

void symbol_keeper_outdate(struct symbol_keeper *keeper)
{
    keeper->files_are_outdated = true;
    keeper->has_survey = false;
    keeper->lacks_runtime = false;
}

void symbol_keeper_forget_target(struct symbol_keeper *keeper)
{
    symbol_keeper_outdate(keeper);
    keeper->has_amended = false;
}

void symbol_keeper_deinit(struct symbol_keeper *keeper)
{
    vector_foreach (file, &keeper->files)
        release(file);
    vector_foreach (descriptor, &keeper->amendments)
        close_descriptor(descriptor);
    vector_deinit(&keeper->files);
    vector_deinit(&keeper->amendments);
    map_deinit(&keeper->reported);
    code_survey_deinit(&keeper->survey);
}
