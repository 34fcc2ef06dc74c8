#include "contracts/loaded_images.h"

#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/range_map.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run.h"
#include "contracts/runtime_identity.h"

static struct error *read_metadata_place(struct runtime *runtime, struct loaded_image *image)
{
    READER(in, runtime);
    uint64_t importer =
        read_field(&in, read_field(&in, image->module, Module_PEAssembly), PEAssembly_MDImport);
    uint64_t metadata = read_field(&in, importer, MDInternalRO_Metadata);
    uint64_t size = read_field(&in, importer, MDInternalRO_MetadataSize);
    uint64_t strings = field_address(&in, importer, MDInternalRO_StringHeap);
    uint64_t offset = read_field(&in, strings, StgPoolReadOnly_Data) - metadata;
    uint64_t strings_size = read_field(&in, strings, StgPoolReadOnly_Size);
    TRY(reader_finish(&in));
    // Metadata that was opened for editing has another kind of reader.
    if (!strings_size || offset > size || strings_size > size - offset)
        return error_new(ERROR_BAD_DATA, "a module's names lie outside its metadata");
    image->importer = importer;
    image->metadata = metadata;
    image->metadata_size = (uint32_t)size;
    return NULL;
}

struct error *image_shapes_check(struct runtime *runtime)
{
    CLEANUP(vector_deinit) address_list modules = {0};
    struct error *error = modules_list(runtime, &modules);
    if (!modules.count)
        return error;
    TRY(error_unless_fatal(error));
    return read_metadata_place(runtime, &(struct loaded_image){.module = modules.items[0]});
}

static struct error *add_composite(struct runtime *runtime, const struct loaded_image *component,
                                   loaded_image_list *images)
{
    bool is_composite;
    TRY(ready_to_run_is_composite(runtime, component->module, &is_composite));
    if (!is_composite)
        return NULL;
    READER(in, runtime);
    uint64_t info = read_field(&in, read_field(&in, component->module, Module_ReadyToRunInfo),
                               ReadyToRunInfo_CompositeInfo);
    uint64_t functions = read_field(&in, info, ReadyToRunInfo_RuntimeFunctions);
    TRY(reader_finish(&in));
    struct range_section section;
    TRY(range_section_find(runtime, functions, &section));
    if (section.kind != SECTION_READY_TO_RUN)
        return NULL;
    vector_foreach (known, images) {
        if (known->start == section.start)
            return NULL;
    }
    return vector_push(images, (struct loaded_image){.start = section.start,
                                                     .end = section.end,
                                                     .module = component->module,
                                                     .path = "",
                                                     .is_mapped = true,
                                                     .is_composite = true,
                                                     .is_bundled = component->is_bundled});
}

static struct error *add_module(struct runtime *runtime, uint64_t address, loaded_image_list *images)
{
    const struct module *module;
    TRY(module_read(runtime, address, &module));
    if (!module->base)
        return NULL;
    struct loaded_image image = {
        .start = module->base,
        .end = module->base + module->size,
        .module = address,
        .path = module->path,
        .is_mapped = module->is_mapped,
        .is_bundled = module->is_bundled,
    };
    if (!image.path[0] && !image.is_bundled)
        return NULL;
    const struct error *off;
    TRY(feature_status(runtime, FEATURE_IMAGE_SHAPES, &off));
    if (!off)
        TRY(error_unless_fatal(read_metadata_place(runtime, &image)));
    TRY(vector_push(images, image));
    return module->is_ready_to_run ? add_composite(runtime, &image, images) : NULL;
}

struct error *loaded_images_list(struct runtime *runtime, loaded_image_list *images)
{
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(error_unless_fatal(modules_list(runtime, &modules)));
    vector_foreach (module, &modules)
        TRY(error_unless_fatal(add_module(runtime, *module, images)));
    return NULL;
}

// A compressed image is mapped from no file, but only an app that has the runtime in its program has those.
struct error *bundle_path(struct runtime *runtime, uint64_t image, const char **path)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    const struct mapping *mapping = mapping_list_find(mappings, image);
    *path = !path_is_runtime_library(runtime->image.path) ? runtime->image.path
            : mapping                                     ? mapping->path
                                                          : "";
    return NULL;
}
