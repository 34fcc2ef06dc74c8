#include "contracts/method_body.h"

#include "contracts/ecma_metadata.h"
#include "contracts/module_image.h"

struct error *method_body_find(struct runtime *runtime, const struct method_desc *method, uint64_t *address)
{
    *address = 0;
    const struct module *module;
    TRY(module_read(runtime, method->table.module, &module));
    if (!token_row(method->token) || !module->base)
        return NULL;
    const struct metadata *metadata;
    struct method_row row;
    TRY(module_metadata(runtime, module->address, &metadata));
    TRY(metadata_method(metadata, method->token, &row));
    return row.rva ? module_image_address(runtime, module, (struct pe_range){row.rva, 1}, address) : NULL;
}

struct error *method_header_read(struct runtime *runtime, const struct method_desc *method,
                                 struct il_header *header)
{
    *header = (struct il_header){0};
    uint64_t address;
    uint8_t first;
    struct span bytes;
    TRY(method_body_find(runtime, method, &address));
    if (!address)
        return NULL;
    TRY(fallback_read(runtime->files, address, &first, sizeof first));
    TRY(fallback_view(runtime->files, address, il_header_size(first), &bytes));
    return il_header_parse(bytes, header);
}
