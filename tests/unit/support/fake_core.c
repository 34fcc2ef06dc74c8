#include "support/fake_core.h"

#include "base/cleanup.h"

#include <elf.h>

enum { NOTES_OFFSET = 0x200, LOADS_OFFSET = 0x1000, X64_RIP = 16, X64_RSP = 19 };

static bool is_64_bit(const struct bytes *bytes)
{
    return bytes->model.pointer_size == 8;
}

uint8_t core_byte_at(uint64_t address)
{
    return (uint8_t)(1 + address % 251);
}

void fake_core_add_note(struct bytes *notes, const char *owner, unsigned type, const struct bytes *contents)
{
    bytes_add_uint(notes, strlen(owner) + 1, 4);
    bytes_add_uint(notes, contents->size, 4);
    bytes_add_uint(notes, type, 4);
    bytes_add_string(notes, owner);
    bytes_align(notes, 4);
    bytes_add(notes, contents->data, contents->size);
    bytes_align(notes, 4);
}

// struct elf_prstatus of x86-64 and i386.
static void add_thread(struct bytes *notes, const char *owner, unsigned id)
{
    struct bytes status = {.model = notes->model};
    bytes_pad_to(&status, is_64_bit(notes) ? 32 : 24);
    bytes_add_uint(&status, id, 4);
    if (is_64_bit(notes) && id == CORE_CURRENT_THREAD) {
        bytes_pad_to(&status, 112 + X64_RIP * 8);
        bytes_add_pointer(&status, CORE_PC);
        bytes_pad_to(&status, 112 + X64_RSP * 8);
        bytes_add_pointer(&status, CORE_SP);
    }
    bytes_pad_to(&status, is_64_bit(notes) ? 336 : 144);
    fake_core_add_note(notes, owner, NT_PRSTATUS, &status);
}

// struct elf_prpsinfo of x86-64 and i386.
static void add_process(struct bytes *notes)
{
    struct bytes info = {.model = notes->model};
    bytes_pad_to(&info, is_64_bit(notes) ? 24 : 12);
    bytes_add_uint(&info, CORE_PID, 4);
    bytes_pad_to(&info, is_64_bit(notes) ? 136 : 124);
    fake_core_add_note(notes, "CORE", NT_PRPSINFO, &info);
}

void fake_core_notes(struct bytes *notes)
{
    add_thread(notes, "CORE", CORE_CURRENT_THREAD);
    add_process(notes);
    add_thread(notes, "LINUX", 1); // another owner's numbers mean something else
    add_thread(notes, "CORE", CORE_OTHER_THREAD);

    static const uint64_t auxiliary[] = {AT_PAGESZ, AT_ENTRY, AT_ENTRY, CORE_ENTRY, AT_NULL, 0};
    struct bytes contents = {.model = notes->model};
    for (size_t i = 0; i < COUNT_OF(auxiliary); i++)
        bytes_add_pointer(&contents, auxiliary[i]);
    fake_core_add_note(notes, "CORE", NT_AUXV, &contents);

    // The count and the page size, then each file's start, end and page.
    static const uint64_t files[] = {2, 0x1000,     CORE_OMITTED, CORE_OMITTED + CORE_SEGMENT_SIZE,
                                     0, CORE_FIRST, CORE_SECOND,  2};
    contents.size = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        bytes_add_pointer(&contents, files[i]);
    bytes_add_string(&contents, "/app/omitted.dll (deleted)");
    bytes_add_string(&contents, "/app/first.so");
    fake_core_add_note(notes, "CORE", NT_FILE, &contents);
}

static void add_file_header(struct bytes *core, unsigned segment_count)
{
    bool wide = is_64_bit(core);
    size_t size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    bytes_add(core, ELFMAG, SELFMAG);
    bytes_add_uint(core, wide ? ELFCLASS64 : ELFCLASS32, 1);
    bytes_add_uint(core, core->model.big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
    bytes_add_uint(core, EV_CURRENT, 1);
    bytes_pad_to(core, EI_NIDENT);
    bytes_add_uint(core, ET_CORE, 2);
    bytes_add_uint(core, core->model.big_endian ? EM_S390 : wide ? EM_X86_64 : EM_386, 2);
    bytes_add_uint(core, EV_CURRENT, 4);
    bytes_add_pointer(core, 0);    // e_entry
    bytes_add_pointer(core, size); // e_phoff
    bytes_add_pointer(core, 0);    // e_shoff
    bytes_add_uint(core, 0, 4);    // e_flags
    bytes_add_uint(core, size, 2);
    bytes_add_uint(core, wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2);
    bytes_add_uint(core, segment_count, 2);
    bytes_pad_to(core, size);
}

static void add_segment_header(struct bytes *core, unsigned type, uint64_t offset, uint64_t address,
                               uint64_t stored)
{
    bytes_add_uint(core, type, 4);
    if (is_64_bit(core))
        bytes_add_uint(core, PF_R, 4);
    bytes_add_pointer(core, offset);
    bytes_add_pointer(core, address);
    bytes_add_pointer(core, 0); // p_paddr
    bytes_add_pointer(core, stored);
    bytes_add_pointer(core, type == PT_LOAD ? CORE_SEGMENT_SIZE : 0);
    if (!is_64_bit(core))
        bytes_add_uint(core, PF_R, 4);
    bytes_add_pointer(core, 4); // p_align
}

void fake_core_build(struct bytes *core)
{
    static const struct {
        uint64_t address;
        uint64_t stored;
    } loads[] = {{CORE_SECOND, CORE_SEGMENT_SIZE},
                 {CORE_FIRST, CORE_SEGMENT_SIZE},
                 {CORE_OMITTED, 0},
                 {CORE_HALF, CORE_SEGMENT_SIZE / 2}};
    struct bytes notes = {.model = core->model};
    fake_core_notes(&notes);
    add_file_header(core, 1 + COUNT_OF(loads));
    add_segment_header(core, PT_NOTE, NOTES_OFFSET, 0, notes.size);
    for (size_t i = 0, offset = LOADS_OFFSET; i < COUNT_OF(loads); offset += loads[i++].stored)
        add_segment_header(core, PT_LOAD, offset, loads[i].address, loads[i].stored);
    bytes_pad_to(core, NOTES_OFFSET);
    bytes_add(core, notes.data, notes.size);
    bytes_pad_to(core, LOADS_OFFSET);
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        for (uint64_t at = 0; at < loads[i].stored; at++)
            bytes_add_uint(core, core_byte_at(loads[i].address + at), 1);
    }
}
