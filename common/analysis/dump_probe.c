#include "analysis/dump_probe.h"

#include "base/cleanup.h"
#include "contracts/code_heaps.h"
#include "contracts/ecma_metadata.h"
#include "contracts/gc_heap.h"
#include "contracts/loader.h"
#include "target/core_layout.h"
#include "target/core_state.h"

// Consumes `error`, which came from listing the part's items.
static struct error *note_listing(struct part_tally *tally, struct error *error)
{
    tally->has_unknown |= error != NULL;
    return error_unless_fatal(error);
}

// Consumes `error`, which came from trying one item.
static struct error *note_item(struct part_tally *tally, struct error *error)
{
    tally->known++;
    tally->present += !error;
    return error_unless_fatal(error);
}

static struct error *note_address(struct target *target, struct part_tally *tally, uint64_t address)
{
    uint8_t byte;
    return note_item(tally, target_read(target, address, &byte, sizeof byte));
}

static struct error *probe_threads(struct target *target, struct part_tally *parts)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    TRY(target_threads(target, &threads));
    bool has_unknown = target_about(target)->core->lacks_threads || !threads.count;
    parts[PART_THREADS] = (struct part_tally){threads.count, threads.count, has_unknown};
    parts[PART_STACKS].has_unknown = has_unknown;
    vector_foreach (thread, &threads) {
        uint64_t sp = 0;
        TRY(error_unless_fatal(target_register(target, *thread, "sp", &sp)));
        // The oldest frames are the first to be cut off.
        const struct core_segment *stack = vector_floor(&target_about(target)->core->layout->memory, sp);
        TRY(note_address(target, &parts[PART_STACKS], stack && sp < stack->end ? stack->end - 1 : sp));
    }
    return NULL;
}

static struct error *probe_gc_heap(struct runtime *runtime, struct part_tally *tally)
{
    const struct gc_heap *heap;
    struct error *error = gc_heap_read(runtime, &heap);
    if (error)
        return note_listing(tally, error);
    tally->has_unknown = heap->damage;
    vector_foreach (range, &heap->ranges) {
        TRY(target_poll(runtime->target));
        tally->known += range->end - range->start;
        tally->present +=
            core_layout_count_stored(target_about(runtime->target)->core->layout, range->start, range->end);
    }
    return NULL;
}

static struct error *probe_code(struct runtime *runtime, struct part_tally *tally)
{
    struct jit_manager manager;
    CLEANUP(vector_deinit) address_list nodes = {0};
    struct error *error = jit_manager_read(runtime, MANAGER_JIT, &manager);
    TRY(note_listing(tally, error ? error : code_heap_nodes(runtime, &manager, &nodes)));
    vector_foreach (node, &nodes) {
        struct code_heap heap;
        CLEANUP(vector_deinit) address_list starts = {0};
        error = code_heap_read(runtime, *node, &heap);
        TRY(note_listing(tally, error ? error : code_heap_methods(runtime, &heap, &starts)));
        vector_foreach (start, &starts)
            TRY(note_address(runtime->target, tally, *start));
    }
    return NULL;
}

static struct error *probe_file(struct runtime *runtime, const char *path, uint64_t base,
                                struct part_tally *tally, struct dump_probe *probe)
{
    const struct target_info *info = target_about(runtime->target);
    struct found_file file;
    bool is_inside = info->scope == SCOPE_FULL && !info->missing_bytes;
    struct error *error = is_inside ? NULL : fallback_find_file(runtime->files, base, &file);
    if (error && !error_is_fatal(error)) {
        struct missing_file missing = {path, arena_string(&probe->arena, error->message)};
        struct error *failure =
            missing.reason ? vector_push(&probe->missing_files, missing) : error_no_memory();
        if (failure) {
            error_destroy(error);
            return failure;
        }
    }
    return note_item(tally, error);
}

static struct error *probe_module(struct runtime *runtime, uint64_t address, struct dump_probe *probe)
{
    struct part_tally *parts = probe->parts;
    const struct metadata *metadata;
    TRY(note_item(&parts[PART_METADATA], module_metadata(runtime, address, &metadata)));
    CLEANUP(vector_deinit) address_list types = {0};
    TRY(note_listing(&parts[PART_TYPES],
                     module_map_values(runtime, address, Module_TypeDefToMethodTableMap, &types)));
    vector_foreach (type, &types)
        TRY(note_address(runtime->target, &parts[PART_TYPES], *type));
    const struct module *module;
    struct error *error = module_read(runtime, address, &module);
    if (error || !module->base || !module->path[0])
        return note_listing(&parts[PART_ASSEMBLIES], error);
    return probe_file(runtime, module->path, module->base, &parts[PART_ASSEMBLIES], probe);
}

static struct error *probe_runtime(struct runtime *runtime, struct dump_probe *probe)
{
    struct part_tally *parts = probe->parts;
    parts[PART_RUNTIME] = (struct part_tally){1, 1};
    TRY(probe_gc_heap(runtime, &parts[PART_GC_HEAP]));
    TRY(probe_code(runtime, &parts[PART_CODE]));
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(note_listing(&parts[PART_METADATA], modules_list(runtime, &modules)));
    parts[PART_TYPES].has_unknown = parts[PART_ASSEMBLIES].has_unknown = parts[PART_METADATA].has_unknown;
    vector_foreach (module, &modules)
        TRY(probe_module(runtime, *module, probe));
    vector_foreach (module, &probe->native_modules)
        TRY(probe_file(runtime, module->path, module->base, &parts[PART_LIBRARIES], probe));
    return NULL;
}

// A library whose first page is lost is known by its name.
static struct error *list_native_modules(struct target *target, struct dump_probe *probe)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    const struct mapping *program = mapping_list_find(mappings, target_about(target)->entry_point);
    const char *previous = "";
    vector_foreach (mapping, &mappings->all) {
        if (mapping->offset || !mapping->path[0] || strcmp(mapping->path, previous) == 0)
            continue;
        CLEANUP(elf_module_deinit) struct elf_module module = {0};
        CLEANUP(error_cleanup) struct error *error = elf_module_open(target, mapping->start, &module);
        if (error && error_is_fatal(error))
            return TAKE(error);
        bool is_named_so = strstr(path_base_name(mapping->path), ".so") ||
                           (program && strcmp(program->path, mapping->path) == 0);
        if (error && (error->code != ERROR_UNREADABLE || !is_named_so))
            continue;
        previous = mapping->path;
        TRY(vector_push(&probe->native_modules,
                        (struct native_module){mapping->path, mapping->start, module.build_id}));
    }
    return NULL;
}

struct error *dump_probe_run(struct target *target, struct runtime *runtime, struct dump_probe *probe)
{
    for (size_t part = PART_RUNTIME; part < PART_COUNT; part++)
        probe->parts[part].has_unknown = !runtime;
    TRY(probe_threads(target, probe->parts));
    TRY(list_native_modules(target, probe));
    probe->parts[PART_LIBRARIES].has_unknown |= target_about(target)->core->lacks_files;
    return runtime ? probe_runtime(runtime, probe) : NULL;
}

void dump_probe_deinit(struct dump_probe *probe)
{
    vector_deinit(&probe->native_modules);
    vector_deinit(&probe->missing_files);
    arena_deinit(&probe->arena);
}

enum presence part_presence(const struct part_tally *tally)
{
    if (tally->present == tally->known && !tally->has_unknown)
        return PRESENT_ALL;
    return tally->present ? PRESENT_SOME : PRESENT_NONE;
}
