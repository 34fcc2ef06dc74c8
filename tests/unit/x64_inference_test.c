#include "image/x64_inference.h"
#include "image/x64_instruction.h"
#include "support/random.h"
#include "support/test.h"
#include "target/mapped_file.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <link.h>

// The rules are held to what the compiler itself wrote, in libraries that do have tables.
struct comparison {
    Dwarf_CFI *tables;
    unsigned agreed;
    unsigned unknown;
};

static bool has_slot(Dwarf_Frame *frame, unsigned which, int64_t *slot)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    dwarf_frame_register(frame, (int)register_dwarf_number(&cpu_x64, which), room, &operations, &count);
    *slot = count == 2 ? -(int64_t)operations[1].number : 0;
    return count == 2;
}

static void compare_at(struct comparison *comparison, uint64_t address, const struct inferred_row *row)
{
    CLEANUP(free_pointer) Dwarf_Frame *frame = NULL;
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_cfi_addrframe(comparison->tables, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1)
        return;
    comparison->unknown += row->kind != INFERRED_RULE;
    if (row->kind != INFERRED_RULE)
        return;
    const struct frame_rule *rule = &row->rule;
    require(cfa->number == register_dwarf_number(&cpu_x64, rule->base) && cfa->number2 == rule->cfa_offset,
            "at 0x%" PRIx64 " the CFA is r%" PRIu64 "+%" PRIu64 ", not %s+%u", address, cfa->number,
            cfa->number2, register_name(&cpu_x64, rule->base), rule->cfa_offset);
    for (unsigned which = 0; which < X64_RIP; which++) {
        int64_t slot;
        bool is_saved = X64_CALLEE_SAVED >> which & 1 && has_slot(frame, which, &slot);
        require(!is_saved || (rule->saved >> which & 1 && rule->slots[which] == slot),
                "at 0x%" PRIx64 " %s is misplaced", address, register_name(&cpu_x64, which));
    }
    comparison->agreed++;
}

static bool is_call(const struct x64_instruction *it)
{
    return it->map == MAP_PLAIN && (it->opcode == 0xe8 || (it->opcode == 0xff && (it->reg & 7) == 2));
}

// Like musl, these call nothing outside themselves that never returns.
static const char *const libraries[] = {"libc.so.6", "ld-linux-x86-64.so.2"};

TEST_EACH(agrees_with_the_compiler_at_each_call, COUNT_OF(libraries))
{
    struct link_map *library;
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    void *handle = dlopen(libraries[_i], RTLD_NOW | RTLD_NOLOAD);
    require(handle && dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0, "%s is not loaded", libraries[_i]);
    assert_ok(mapped_file_open(library->l_name, &file));
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file.contents.data, file.contents.size);
    GElf_Phdr segment = {0};
    for (int i = 0; !(segment.p_flags & PF_X); i++)
        require(gelf_getphdr(elf, i, &segment), "it has no code");
    struct span code = {file.contents.data + segment.p_offset, segment.p_filesz};
    CLEANUP(vector_deinit) inferred_row_list rows = {0};
    assert_ok(x64_infer_rows(code, &rows));

    struct comparison comparison = {dwarf_getcfi_elf(elf)};
    struct x64_instruction it;
    for (uint64_t offset = 0; offset < code.size; offset += it.size) {
        if (!x64_instruction_decode(code, offset, &it))
            it.size = 1;
        else if (is_call(&it))
            compare_at(&comparison, segment.p_vaddr + offset, vector_floor(&rows, offset));
    }
    dwarf_cfi_end(comparison.tables);
    elf_end(elf);
    require(comparison.agreed > 400 && comparison.unknown < comparison.agreed / 10, "%u agreed, %u unknown",
            comparison.agreed, comparison.unknown);
}

static struct inferred_row row_at(const uint8_t *code, size_t size, uint64_t offset)
{
    CLEANUP(vector_deinit) inferred_row_list rows = {0};
    assert_ok(x64_infer_rows((struct span){code, size}, &rows));
    return *vector_floor(&rows, offset);
}

TEST(does_not_run_on_after_a_call_that_never_returns)
{
    // push rbx; call 9; (another function:) push rbp; pop rbp; ret; (9:) hlt
    static const uint8_t code[] = {0x53, 0xe8, 3, 0, 0, 0, 0x55, 0x5d, 0xc3, 0xf4};
    ck_assert_uint_eq(row_at(code, sizeof code, 1).rule.saved, 1 << X64_RBX);
    ck_assert_uint_eq(row_at(code, sizeof code, 7).rule.saved, 1 << X64_RBP);
    ck_assert_uint_eq(row_at(code, sizeof code, 7).rule.cfa_offset, 16);
}

TEST(gives_no_rule_where_paths_disagree)
{
    // je 3; push rbx; (3:) cld; ret
    static const uint8_t code[] = {0x74, 1, 0x53, 0xfc, 0xc3};
    ck_assert_int_eq(row_at(code, sizeof code, 3).kind, INFERRED_NOTHING);
}

TEST(knows_the_first_frame_of_a_thread)
{
    // xor ebp, ebp; pop rdi; call r9; hlt
    static const uint8_t code[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1, 0xf4};
    ck_assert_int_eq(row_at(code, sizeof code, 5).kind, INFERRED_OUTERMOST);
}

TEST_EACH(takes_any_bytes, 20)
{
    uint64_t seed = (uint64_t)_i + 1;
    uint8_t code[20000];
    for (size_t i = 0; i < sizeof code; i++)
        code[i] = (uint8_t)random_below(&seed, 256);
    CLEANUP(vector_deinit) inferred_row_list rows = {0};
    assert_ok(x64_infer_rows((struct span){code, sizeof code}, &rows));
    for (size_t i = 1; i < rows.count; i++)
        require(rows.items[i - 1].offset < rows.items[i].offset, "row %zu is out of order", i);
    ck_assert_uint_eq(rows.items[rows.count - 1].offset, sizeof code);
}
