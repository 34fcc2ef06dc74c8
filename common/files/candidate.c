#include "files/candidate.h"

#include "base/cleanup.h"
#include "target/elf_headers.h"

enum {
    DOS_MAGIC = 0x5a4d,
    DOS_NEXT_HEADER = 0x3c,
    PE_MAGIC = 0x4550,
    COFF_BEFORE_OPTIONAL_SIZE = 12,
    SECTION_BEFORE_STORED_SIZE = 16,
    SECTION_AFTER_STORED_OFFSET = 16,
};

static struct error *require_range(struct span file, uint64_t offset, uint64_t size)
{
    return !size || (offset <= file.size && size <= file.size - offset)
               ? NULL
               : error_new(ERROR_BAD_DATA, "it is cut short");
}

static struct error *require_whole_elf(struct span file)
{
    CLEANUP(elf_headers_deinit) struct elf_headers headers = {0};
    struct error *damage = elf_headers_parse(file, &headers);
    if (damage)
        return error_unless_fatal(damage);
    vector_foreach (segment, &headers.segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if ((segment->p_flags & (PF_X | PF_W)) == PF_X && segment->p_filesz < segment->p_memsz)
            return error_new(ERROR_BAD_DATA, "it has only debug info, and no code");
        TRY(require_range(file, segment->p_offset, segment->p_filesz));
    }
    Elf64_Ehdr header;
    if (headers.model.pointer_size != sizeof header.e_shoff || headers.model.big_endian ||
        file.size < sizeof header)
        return NULL;
    memcpy(&header, file.data, sizeof header);
    return require_range(file, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize);
}

static struct error *require_whole_pe(struct span file)
{
    struct cursor in = {.bytes = file};
    bool is_dos = cursor_u16(&in) == DOS_MAGIC;
    cursor_seek(&in, DOS_NEXT_HEADER);
    cursor_seek(&in, cursor_u32(&in));
    if (!is_dos || cursor_u32(&in) != PE_MAGIC)
        return NULL;
    cursor_skip(&in, sizeof(uint16_t));
    unsigned sections = cursor_u16(&in);
    cursor_skip(&in, COFF_BEFORE_OPTIONAL_SIZE);
    cursor_skip(&in, cursor_u16(&in) + sizeof(uint16_t));
    for (unsigned i = 0; i < sections && !in.overrun; i++) {
        cursor_skip(&in, SECTION_BEFORE_STORED_SIZE);
        uint32_t size = cursor_u32(&in);
        TRY(require_range(file, cursor_u32(&in), size));
        cursor_skip(&in, SECTION_AFTER_STORED_OFFSET);
    }
    return NULL;
}

struct error *candidate_judge(const struct wanted_file *wanted, struct span contents, bool *is_accepted)
{
    *is_accepted = false;
    // A PDB's id cannot be read without finding all of its streams.
    if (wanted->kind != FILE_PDB)
        TRY(wanted->kind == FILE_ELF ? require_whole_elf(contents) : require_whole_pe(contents));
    return wanted->accept(wanted->context, contents, is_accepted);
}

struct error *candidate_refuse(const struct wanted_file *wanted, const char *path, struct error *reason,
                               struct text *problems)
{
    if (reason && error_is_fatal(reason))
        return reason;
    CLEANUP(error_cleanup) struct error *owned = reason;
    if (!owned)
        text_printf(problems, "; %s is another build", path);
    else if (owned->code == ERROR_PERMISSION)
        text_printf(problems, "; %s", owned->message);
    else
        text_printf(problems, "; %s is ignored: %s", path, owned->message);
    return wanted->refused ? wanted->refused(wanted->context, path, owned) : NULL;
}
