#include "breakpoints/point_bodies.h"

#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/ready_to_run_entry_points.h"

#include <strings.h>

// What a signature must have in common with the method that it refers to: its kind, and how many parameters.
static bool have_same_shape(struct span first, struct span second)
{
    enum { IS_GENERIC = 0x10 };
    struct cursor one = {.bytes = first};
    struct cursor other = {.bytes = second};
    uint8_t kind = cursor_u8(&one);
    return kind == cursor_u8(&other) &&
           (!(kind & IS_GENERIC) || cursor_compressed(&one) == cursor_compressed(&other)) &&
           cursor_compressed(&one) == cursor_compressed(&other);
}

// Code from outside the image's version bubble is named in its manifest, since tokens may change.
static struct error *is_same_member(const struct metadata *manifest, uint32_t reference,
                                    const struct metadata *metadata, uint32_t definition, bool *is_same)
{
    struct member_row theirs;
    struct member_row ours;
    TRY(metadata_member(manifest, reference, &theirs));
    TRY(metadata_member(metadata, definition, &ours));
    *is_same = strcmp(theirs.name, ours.name) == 0 && have_same_shape(theirs.signature, ours.signature);
    if (!*is_same)
        return NULL;
    struct type_row their_type;
    struct type_row our_type;
    TRY(metadata_type(manifest, theirs.owner, &their_type));
    TRY(metadata_type(metadata, ours.owner, &our_type));
    *is_same = strcmp(their_type.name, our_type.name) == 0 &&
               strcmp(their_type.name_space, our_type.name_space) == 0;
    return NULL;
}

static struct error *holds_point(const struct precompiled_image *image, const struct instance_entry *entry,
                                 const struct code_point *point, bool *holds)
{
    *holds = false;
    if (entry->is_async_variant ? !point->is_in_async_variant : point->is_runtime_async)
        return NULL;
    if (token_table(entry->token) == TABLE_MEMBER_REF) {
        const struct metadata *metadata;
        TRY(module_metadata(image->runtime, point->module, &metadata));
        return is_same_member(&image->manifest, entry->token, metadata, point->token, holds);
    }
    if (entry->token != point->token)
        return NULL;
    if (!entry->assembly) {
        *holds = point->module == image->section.module;
        return NULL;
    }
    const char *assembly;
    TRY(module_assembly_name(image->runtime, point->module, &assembly));
    *holds = strcasecmp(assembly, entry->assembly) == 0;
    return NULL;
}

static struct error *add_body(const struct precompiled_image *image, uint32_t function,
                              struct point_body body, point_body_list *bodies)
{
    body.tier = TIER_READY_TO_RUN;
    TRY(precompiled_body(image, function, &body.block));
    return vector_push(bodies, body);
}

static struct error *add_instances(const struct precompiled_image *image, const code_point_list *points,
                                   point_body_list *bodies)
{
    CLEANUP(vector_deinit) instance_entry_list entries = {0};
    TRY(precompiled_instances(image, &entries));
    vector_foreach (entry, &entries) {
        vector_foreach (point, points) {
            bool holds;
            TRY(holds_point(image, entry, point, &holds));
            if (holds)
                TRY(add_body(image, entry->function,
                             (struct point_body){*point, .is_async_variant = entry->is_async_variant},
                             bodies));
        }
    }
    return NULL;
}

static struct error *add_module(struct runtime *runtime, uint64_t module, const code_point_list *points,
                                struct map *seen, point_body_list *bodies)
{
    struct precompiled_image image;
    TRY(precompiled_image_open(runtime, module, &image));
    if (image.section.kind != SECTION_READY_TO_RUN)
        return NULL;
    vector_foreach (point, points) {
        uint32_t function = NO_ENTRY_POINT;
        if (point->module == module && !point->is_runtime_async)
            TRY(precompiled_method(&image, module, point->token, &function));
        if (function != NO_ENTRY_POINT)
            TRY(add_body(&image, function, (struct point_body){*point}, bodies));
    }
    // The modules of a composite image share its table of instantiations.
    if (map_get(seen, image.section.address))
        return NULL;
    TRY(map_put(seen, image.section.address, seen));
    return add_instances(&image, points, bodies);
}

struct error *precompiled_bodies_find(struct runtime *runtime, const address_list *modules,
                                      const code_point_list *points, point_body_list *bodies)
{
    CLEANUP(map_deinit) struct map seen = {0};
    vector_foreach (module, modules) {
        struct error *error = add_module(runtime, *module, points, &seen, bodies);
        const char *name = "a module";
        if (error)
            error_destroy(module_name(runtime, *module, &name));
        TRY(error_context(error, "cannot read the precompiled methods of %s", name));
    }
    return NULL;
}
