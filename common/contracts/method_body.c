#include "contracts/method_body.h"

#include "contracts/ecma_metadata.h"
#include "contracts/module_image.h"

struct error *method_body_read(struct runtime *runtime, const struct method_desc *method,
                               struct method_body *body)
{
    *body = (struct method_body){0};
    const struct module *module;
    TRY(module_read(runtime, method->table.module, &module));
    if (!token_row(method->token) || !module->base)
        return NULL;
    const struct metadata *metadata;
    struct method_row row;
    TRY(module_metadata(runtime, module->address, &metadata));
    TRY(metadata_method(metadata, method->token, &row));
    if (!row.rva)
        return NULL;
    uint64_t address;
    uint8_t first;
    struct span header;
    TRY(module_image_address(runtime, module, (struct pe_range){row.rva, 1}, &address));
    TRY(fallback_read(runtime->files, address, &first, sizeof first));
    TRY(fallback_view(runtime->files, address, il_header_size(first), &header));
    body->address = address;
    return il_header_parse(header, &body->header);
}
