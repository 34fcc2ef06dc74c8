#include "target/registers.h"

#include "base/cleanup.h"

#include <elf.h>
#include <strings.h>

static const char *const x64_names[] = {
    "r15", "r14", "r13", "r12",      "rbp", "rbx", "r11",    "r10", "r9", "r8",      "rax",     "rcx",
    "rdx", "rsi", "rdi", "orig_rax", "rip", "cs",  "eflags", "rsp", "ss", "fs_base", "gs_base",
};

struct error *register_from_block(unsigned machine, struct span block, const char *name, uint64_t *value)
{
    if (machine != EM_X86_64)
        return error_new(ERROR_UNSUPPORTED, "clrlens reads the registers of x64 processes only");
    if (strcasecmp(name, "pc") == 0)
        name = "rip";
    else if (strcasecmp(name, "sp") == 0)
        name = "rsp";
    for (size_t i = 0; i < COUNT_OF(x64_names); i++) {
        if (strcasecmp(name, x64_names[i]) != 0)
            continue;
        struct cursor cursor = {.bytes = block};
        cursor_seek(&cursor, i * sizeof *value);
        *value = cursor_uint(&cursor, sizeof *value);
        return cursor.overrun ? error_new(ERROR_BAD_DATA, "the thread's registers were not recorded") : NULL;
    }
    return error_new(ERROR_USAGE, "x64 has no general register named %s", name);
}
