#include "target/elf_headers.h"

#include "base/cleanup.h"

#include <limits.h>

static void elf_cleanup(Elf **elf)
{
    elf_end(*elf);
}

bool elf_has_magic(struct span bytes)
{
    return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "its ELF headers are damaged or cut short");
}

struct error *elf_headers_parse(struct span bytes, struct elf_headers *headers)
{
    *headers = (struct elf_headers){0};
    if (!elf_has_magic(bytes))
        return error_new(ERROR_BAD_DATA, "it is not an ELF file");
    elf_version(EV_CURRENT);
    // libelf does not write to an image that is only queried.
    CLEANUP(elf_cleanup) Elf *elf = elf_memory((char *)bytes.data, bytes.size);
    GElf_Ehdr header;
    size_t count = 0;
    if (!elf || !gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) != 0 || count > INT_MAX)
        return damaged();
    // libelf quietly drops the headers that lie past the end.
    if (header.e_phnum != PN_XNUM && count != header.e_phnum)
        return damaged();
    headers->type = header.e_type;
    headers->entry = header.e_entry;
    headers->machine = header.e_machine;
    headers->model.pointer_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    headers->model.big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment))
            return damaged();
        TRY(vector_push(&headers->segments, segment));
    }
    return NULL;
}

const GElf_Phdr *elf_headers_find(const struct elf_headers *headers, unsigned type)
{
    vector_foreach (segment, &headers->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

void elf_headers_deinit(struct elf_headers *headers)
{
    vector_deinit(&headers->segments);
}

static struct span padded_bytes(struct cursor *notes, uint32_t size)
{
    struct span bytes = cursor_bytes(notes, size);
    size_t padding = -size % 4;
    cursor_skip(notes, MIN(padding, notes->bytes.size - notes->position));
    return bytes;
}

bool elf_next_note(struct cursor *notes, struct elf_note *note)
{
    uint32_t owner_size = cursor_u32(notes);
    uint32_t contents_size = cursor_u32(notes);
    note->type = cursor_u32(notes);
    struct cursor owner = {.bytes = padded_bytes(notes, owner_size)};
    note->owner = cursor_string(&owner);
    note->contents = padded_bytes(notes, contents_size);
    return !notes->overrun;
}
