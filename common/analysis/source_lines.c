#include "analysis/source_lines.h"

#include "base/cleanup.h"
#include "contracts/code_versions.h"
#include "contracts/loader.h"
#include "contracts/method_debug_info.h"
#include "contracts/method_il.h"
#include "contracts/module_pdb.h"

struct error *body_has_original_il(struct runtime *runtime, const struct code_block *body,
                                   const struct method_desc *method, bool *is_original)
{
    struct method_il il;
    CLEANUP(error_cleanup) struct error *error = method_il_find(runtime, method, &il);
    *is_original = !error && (!body->header || (il.source == IL_FROM_IMAGE && !il.may_be_stale));
    if (error && error->code != ERROR_NOT_FOUND && error->code != ERROR_UNSUPPORTED)
        return TAKE(error);
    uint64_t versioning = 0;
    if (*is_original && body->header)
        TRY(module_look_up(runtime, method->table.module, Module_MethodDefToILCodeVersioningStateMap,
                           method->token, &versioning));
    if (!versioning)
        return NULL;
    // A profiler may have taken its change back since.
    const code_version_list *versions;
    TRY(code_versions_list(runtime, method, &versions));
    const struct code_version *version = code_version_at(versions, body->start);
    *is_original = !version || !version->il_version;
    return NULL;
}

// A prologue counts to the method's first line, or to its funclet's; an epilogue to the code before it.
static int32_t il_offset_of(const il_bound_list *bounds, size_t index, int32_t previous)
{
    int32_t offset = bounds->items[index].il_offset;
    // A debug build checks for a debugger there.
    bool follows_prolog = offset == IL_NONE && index == 1 && bounds->items->il_offset == IL_PROLOG;
    if (offset == IL_EPILOG || follows_prolog)
        return previous;
    if (offset != IL_PROLOG)
        return offset;
    if (!index)
        return 0;
    return index + 1 < bounds->count ? bounds->items[index + 1].il_offset : IL_NONE;
}

static struct error *join(struct runtime *runtime, struct module_pdb *pdb, const il_bound_list *bounds,
                          const sequence_point_list *points, source_map *map)
{
    struct source_place last = {0};
    int32_t il_offset = IL_NONE;
    for (size_t i = 0; i < bounds->count; i++) {
        il_offset = il_offset_of(bounds, i, il_offset);
        const struct sequence_point *point = il_offset < 0 ? NULL : vector_floor(points, (uint64_t)il_offset);
        struct source_place place = {bounds->items[i].native_offset, NULL, point ? point->line : 0};
        if (place.line)
            TRY(module_pdb_document(runtime, pdb, point->document, &place.file));
        if (place.file && !place.file[0])
            place = (struct source_place){place.offset};
        if (place.file != last.file || place.line != last.line)
            TRY(vector_push(map, last = place));
    }
    return NULL;
}

struct error *source_map_read(struct runtime *runtime, const struct code_block *body,
                              const struct method_desc *method, source_map *map)
{
    struct module_pdb *pdb = NULL;
    bool is_original = false;
    if (token_row(method->token))
        TRY(module_pdb_find(runtime, method->table.module, &pdb));
    if (pdb)
        TRY(body_has_original_il(runtime, body, method, &is_original));
    if (!is_original)
        return NULL;
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    TRY(module_pdb_reject(runtime, pdb, pdb_sequence_points(&pdb->tables, method->token, &points)));
    if (!pdb->is_usable || !points.count)
        return NULL;
    TRY(body_il_bounds(runtime, body, &bounds));
    TRY(module_pdb_reject(runtime, pdb, join(runtime, pdb, &bounds, &points, map)));
    if (!pdb->is_usable)
        map->count = 0;
    return NULL;
}

struct error *source_place_find(struct runtime *runtime, const struct code_block *body,
                                struct source_place *place)
{
    *place = (struct source_place){0};
    const source_map *map = map_get(&runtime->caches[CACHE_SOURCE_MAPS], body->start);
    if (!map) {
        struct method_desc method;
        CLEANUP(vector_deinit) source_map fresh = {0};
        TRY(method_desc_read(runtime, body->method_desc, &method));
        TRY(source_map_read(runtime, body, &method, &fresh));
        // Nothing is kept of a body without lines, so that each command hears of a wrong PDB.
        if (!fresh.count)
            return NULL;
        source_map kept = {0};
        TRY(runtime_keep_vector(runtime, &kept, &fresh));
        TRY(runtime_remember(runtime, CACHE_SOURCE_MAPS, body->start, &kept, sizeof kept, &map));
    }
    const struct source_place *found = vector_floor(map, body->offset);
    if (found)
        *place = *found;
    return NULL;
}
