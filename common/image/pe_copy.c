#include "image/pe_copy.h"

#include "base/cleanup.h"

static struct error *stored_range(const struct pe_copy *copy, struct pe_range range, struct span *bytes)
{
    uint64_t offset;
    TRY(pe_file_offset(&copy->pe, range, &offset));
    *bytes = span_part(copy->contents, offset, range.size);
    return bytes->data ? NULL : error_new(ERROR_BAD_DATA, "it is cut short");
}

struct error *pe_copy_parse(struct span contents, struct pe_copy *copy)
{
    copy->contents = contents;
    copy->metadata = (struct span){0};
    TRY(pe_parse((struct span){contents.data, MIN(contents.size, PE_HEADERS_SIZE)}, &copy->pe));
    if (!copy->pe.cli_header.size)
        return NULL;
    struct span header;
    TRY(stored_range(copy, (struct pe_range){copy->pe.cli_header.rva, PE_CLI_HEADER_SIZE}, &header));
    struct pe_range metadata = pe_metadata_range(header.data);
    return metadata.size ? stored_range(copy, metadata, &copy->metadata) : NULL;
}

struct span pe_copy_bytes(const struct pe_copy *copy, uint64_t address, size_t size)
{
    if (copy->metadata_address && address - copy->metadata_address < copy->metadata.size) {
        struct span bytes = span_part(copy->metadata, address - copy->metadata_address, size);
        if (bytes.data)
            return bytes;
    }
    uint64_t offset = address - copy->base;
    if (copy->is_mapped && !pe_mapped_offset(&copy->pe, address - copy->base, size, &offset))
        return (struct span){0};
    return span_part(copy->contents, offset, size);
}
