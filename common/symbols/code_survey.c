#include "symbols/code_survey.h"

#include "base/hash.h"
#include "contracts/code_heaps.h"
#include "contracts/feature_checks.h"
#include "contracts/nibble_map.h"
#include "contracts/ready_to_run.h"

#include <signal.h>

bool stubs_may_push(enum stub_kind kind)
{
    return kind == STUB_LOOKUP || kind == STUB_RESOLVE || kind == STUB_CALL_THUNK || kind == STUB_UNKNOWN;
}

// A method is entered into the nibble map last, when it is whole.
static struct error *watch_heap(struct runtime *runtime, const struct range_section *section,
                                struct memory_watch *watch)
{
    struct code_heap heap = {0};
    TRY(error_unless_fatal(code_heap_read(runtime, section->heap_node, &heap)));
    READER(in, runtime);
    runtime->watch = watch;
    struct nibble_map map = nibble_map_of(&in, section->heap_node);
    runtime->watch = NULL;
    TRY(reader_finish(&in));
    map.end = MIN(map.end, section->end);
    nibble_map_watch(&map, watch);
    // A method here can take the very place of one that was freed.
    if ((heap.kind != HEAP_LOADER || section->collectible) && map.end > section->start)
        memory_watch_add(watch, section->start, map.end - section->start);
    return NULL;
}

static struct error *watch_area(struct runtime *runtime, struct code_area *area, struct memory_watch *watch)
{
    const struct range_section *section = &area->section;
    if (section->kind == SECTION_CODE_HEAP)
        return watch_heap(runtime, section, watch);
    if (section->kind == SECTION_READY_TO_RUN)
        return ready_to_run_watch(runtime, section, watch);
    area->stubs = STUB_UNKNOWN;
    struct error *error = stub_range_kind(runtime, section, &area->stubs);
    if (stubs_may_push(area->stubs))
        memory_watch_add(watch, area->start, area->end - area->start);
    return error;
}

// What fails here fails again when the symbols are made, and is reported then.
static struct error *add_section(struct runtime *runtime, const struct range_section *section,
                                 struct code_survey *survey)
{
    struct code_area area = {section->start, section->end, .section = *section};
    CLEANUP(memory_watch_deinit) struct memory_watch own = {0};
    TRY(error_unless_fatal(watch_area(runtime, &area, &own)));
    // A dump never changes.
    if (target_about(runtime->target)->core_path)
        own.ranges.count = 0;
    TRY(memory_watch_seal(&own, runtime->target));
    vector_foreach (range, &own.ranges)
        memory_watch_add(&survey->watch, range->start, range->end - range->start);
    area.digest = hash_number(hash_number(own.digest, section->address), section->module);
    return vector_push(&survey->areas, area);
}

static struct error *add_sections(struct runtime *runtime, struct code_survey *survey)
{
    CLEANUP(vector_deinit) range_section_list sections = {0};
    runtime->watch = &survey->watch;
    struct error *error = range_sections_list(runtime, &sections);
    runtime->watch = NULL;
    if (error && (error->code != ERROR_UNREADABLE || !sections.count))
        return error;
    survey->gap = error;
    vector_foreach (section, &sections) {
        if (section->kind != SECTION_INTERPRETER_HEAP && section->start < section->end)
            TRY(add_section(runtime, section, survey));
    }
    // The debuggers cannot have overlapping sections, which a damaged dump could claim.
    vector_sort(&survey->areas);
    size_t kept = 0;
    vector_foreach (area, &survey->areas) {
        if (!kept || area->start >= survey->areas.items[kept - 1].end)
            survey->areas.items[kept++] = *area;
    }
    survey->areas.count = kept;
    return NULL;
}

static struct error *add_unregistered(struct runtime *runtime, struct code_survey *survey)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    size_t registered = survey->areas.count;
    vector_foreach (mapping, &mappings->all) {
        const struct code_area *before =
            sorted_floor(survey->areas.items, registered, sizeof *before, mapping->end - 1);
        bool are_stubs = mapping_holds_unregistered_stubs(runtime, mapping);
        bool may_be_vdso = runtime->cpu == &cpu_arm64 && mapping->is_executable && !mapping->path[0];
        if ((!are_stubs && !may_be_vdso) || (before && before->end > mapping->start))
            continue;
        // In a dump the vDSO has no name either. It needs describing on arm64 alone.
        struct native_library *library = NULL;
        TRY(error_unless_fatal(native_library_find(runtime->libraries, mapping->start, &library)));
        if (library ? may_be_vdso : are_stubs)
            TRY(vector_push(&survey->areas, (struct code_area){mapping->start, mapping->end}));
    }
    vector_sort(&survey->areas);
    return NULL;
}

static struct error *add_quirk(struct code_survey *survey, struct frame_quirk quirk)
{
    struct code_area *area = (struct code_area *)vector_floor(&survey->areas, quirk.is.code);
    if (!area)
        return NULL;
    area->digest = hash_bytes(area->digest, &quirk.is, sizeof quirk.is);
    return vector_push(&survey->quirks, quirk);
}

// Threads are hijacked only during a suspension, and a stack is moved only on the way to an abort.
static struct error *add_quirks(struct runtime *runtime, struct code_survey *survey)
{
    bool is_suspending;
    runtime->watch = &survey->watch;
    struct error *error = threads_are_suspending(runtime, &is_suspending);
    runtime->watch = NULL;
    TRY(error);
    survey->is_fleeting = is_suspending || survey->signal.number == SIGABRT;
    if (!survey->is_fleeting)
        return NULL;
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(error_unless_fatal(managed_threads_list(runtime, &threads)));
    vector_foreach (thread, &threads) {
        CLEANUP(stack_deinit) struct stack stack = {0};
        if (thread->os_id && ((thread->state & THREAD_IS_HIJACKED) || thread->os_id == survey->signal.thread))
            TRY(stack_walk(runtime, thread->os_id, thread, 0, &stack));
        TRY(add_quirk(survey, (struct frame_quirk){true, stack.hijacked}));
        TRY(add_quirk(survey, (struct frame_quirk){false, stack.moved}));
    }
    return NULL;
}

static struct error *note_fault(struct target *target, struct code_survey *survey)
{
    if (!survey->signal.has_address)
        return NULL;
    TRY(target_register(target, survey->signal.thread, "pc", &survey->faulting_code));
    struct code_area *area = (struct code_area *)vector_floor(&survey->areas, survey->faulting_code);
    if (area && survey->faulting_code < area->end)
        area->digest = hash_number(area->digest, survey->faulting_code);
    return NULL;
}

struct error *code_survey_take(struct runtime *runtime, struct code_survey *survey)
{
    TRY(feature_require(runtime, FEATURE_CODE_LOOKUP));
    TRY(target_signal(runtime->target, &survey->signal));
    TRY(add_sections(runtime, survey));
    TRY(add_unregistered(runtime, survey));
    TRY(error_unless_fatal(add_quirks(runtime, survey)));
    TRY(error_unless_fatal(note_fault(runtime->target, survey)));
    return memory_watch_seal(&survey->watch, runtime->target);
}

struct error *code_survey_is_stale(const struct code_survey *survey, struct target *target, bool *is_stale)
{
    struct stop_signal signal;
    TRY(target_signal(target, &signal));
    *is_stale = survey->is_fleeting || signal.number == SIGABRT || signal.has_address;
    return *is_stale ? NULL : memory_watch_changed(&survey->watch, target, is_stale);
}

void code_survey_deinit(struct code_survey *survey)
{
    vector_deinit(&survey->areas);
    vector_deinit(&survey->quirks);
    memory_watch_deinit(&survey->watch);
    error_destroy(survey->gap);
    *survey = (struct code_survey){0};
}
