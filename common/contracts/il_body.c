#include "contracts/il_body.h"

enum { HEADER_ZEROES_LOCALS = 0x10, MAX_CODE_SIZE = 1 << 24, MAX_SECTIONS = 8 };

struct error *il_body_read(struct runtime *runtime, uint64_t address, struct il_body *body)
{
    *body = (struct il_body){.address = address};
    uint8_t first;
    struct span header;
    TRY(fallback_read(runtime->files, address, &first, sizeof first));
    TRY(fallback_view(runtime->files, address, il_header_size(first), &header));
    TRY(il_header_parse(header, &body->header));
    if (!body->header.code_size || body->header.code_size > MAX_CODE_SIZE)
        return error_new(ERROR_BAD_DATA, "its header claims %u bytes of code", body->header.code_size);
    // The one byte of a tiny header has no flags.
    body->zeroes_locals = header.size > sizeof first && (first & HEADER_ZEROES_LOCALS);
    return fallback_view(runtime->files, address + body->header.size, body->header.code_size, &body->code);
}

struct error *il_body_clauses(struct runtime *runtime, const struct il_body *body, clause_list *clauses)
{
    if (!body->header.has_sections)
        return NULL;
    uint64_t address = body->address + body->header.size + body->header.code_size;
    for (unsigned i = 0; i < MAX_SECTIONS; i++) {
        address += -address % IL_SECTION_ALIGNMENT;
        uint8_t header[IL_SECTION_HEADER_SIZE];
        TRY(fallback_read(runtime->files, address, header, sizeof header));
        struct il_section section = il_section_parse(header);
        // The runtime uses the first section of clauses alone.
        if (section.has_clauses) {
            struct span contents;
            TRY(fallback_view(runtime->files, address + sizeof header, section.size - sizeof header,
                              &contents));
            return il_clauses_parse(contents, section.is_fat, body->header.code_size, clauses);
        }
        if (section.is_last)
            return NULL;
        address += section.size;
    }
    return error_new(ERROR_BAD_DATA, "the sections after the code have no end");
}
