#include "contracts/module_image.h"

#include "base/cleanup.h"

struct error *module_image_headers(struct runtime *runtime, const struct module *module,
                                   const struct pe_image **image)
{
    *image = map_get(&runtime->caches[CACHE_MODULE_IMAGES], module->address);
    if (*image)
        return NULL;
    struct span headers;
    struct pe_image parsed;
    TRY(fallback_view(runtime->files, module->base, MIN(PE_HEADERS_SIZE, module->size), &headers));
    TRY(pe_parse(headers, &parsed));
    return runtime_remember(runtime, CACHE_MODULE_IMAGES, module->address, &parsed, sizeof parsed, image);
}

struct error *module_image_address(struct runtime *runtime, const struct module *module,
                                   struct pe_range range, uint64_t *address)
{
    uint64_t offset = range.rva;
    if (!module->is_mapped) {
        const struct pe_image *image;
        TRY(module_image_headers(runtime, module, &image));
        TRY(pe_file_offset(image, range, &offset));
    }
    *address = module->base + offset;
    return NULL;
}

struct error *module_image_view(struct runtime *runtime, const struct module *module, struct pe_range range,
                                struct span *bytes)
{
    uint64_t address;
    TRY(module_image_address(runtime, module, range, &address));
    return fallback_view(runtime->files, address, range.size, bytes);
}
