#include "target/registers.h"

#include "base/cleanup.h"

#include <elf.h>
#include <strings.h>

enum { FIRST_VECTOR_OFFSET = 160, VECTOR_SIZE = 16 };

// The general registers come first, in the order of their enum.
static const struct {
    const char *name;
    uint8_t slot; // in the kernel's block
    uint8_t dwarf;
} x64[] = {
    {"rax", 10, 0}, {"rcx", 11, 2},  {"rdx", 12, 1}, {"rbx", 5, 3},   {"rsp", 19, 7},
    {"rbp", 4, 6},  {"rsi", 13, 4},  {"rdi", 14, 5}, {"r8", 9, 8},    {"r9", 8, 9},
    {"r10", 7, 10}, {"r11", 6, 11},  {"r12", 3, 12}, {"r13", 2, 13},  {"r14", 1, 14},
    {"r15", 0, 15}, {"rip", 16, 16}, {"pc", 16},     {"sp", 19},      {"orig_rax", 15},
    {"cs", 17},     {"eflags", 18},  {"ss", 20},     {"fs_base", 21}, {"gs_base", 22},
};

const char *register_name(unsigned which)
{
    return x64[which].name;
}

unsigned register_dwarf_number(unsigned which)
{
    return x64[which].dwarf;
}

unsigned register_from_dwarf(uint64_t number)
{
    unsigned which = 0;
    while (which < X64_REGISTER_COUNT && x64[which].dwarf != number)
        which++;
    return which;
}

static struct error *check_machine(const struct register_blocks *blocks)
{
    return blocks->machine == EM_X86_64
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "clrlens reads the registers of x64 processes only");
}

static struct error *read_word(struct span block, size_t offset, uint64_t *value)
{
    struct cursor cursor = {.bytes = block};
    cursor_seek(&cursor, offset);
    *value = cursor_uint(&cursor, X64_WORD);
    return cursor.overrun ? error_new(ERROR_BAD_DATA, "the thread's registers were not recorded") : NULL;
}

struct error *register_from_blocks(const struct register_blocks *blocks, const char *name, uint64_t *value)
{
    TRY(check_machine(blocks));
    for (size_t i = 0; i < COUNT_OF(x64); i++) {
        if (strcasecmp(name, x64[i].name) == 0)
            return read_word(blocks->general, (size_t)x64[i].slot * X64_WORD, value);
    }
    if (strncasecmp(name, "xmm", strlen("xmm")) == 0 && name[strlen("xmm")]) {
        char *end;
        size_t vector = strtoul(name + strlen("xmm"), &end, 10);
        if (!*end && vector < X64_VECTOR_COUNT)
            return read_word(blocks->floating, FIRST_VECTOR_OFFSET + vector * VECTOR_SIZE, value);
    }
    return error_new(ERROR_USAGE, "x64 has no general register named %s", name);
}

struct error *registers_from_blocks(const struct register_blocks *blocks, struct registers *registers)
{
    TRY(check_machine(blocks));
    for (size_t i = 0; i < X64_REGISTER_COUNT; i++)
        TRY(read_word(blocks->general, (size_t)x64[i].slot * X64_WORD, &registers->values[i]));
    registers->known = X64_ALL;
    return NULL;
}
