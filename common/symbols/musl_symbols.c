#include "symbols/musl_symbols.h"

#include "base/cleanup.h"
#include "image/c_library.h"
#include "image/musl_unwind.h"
#include "symbols/dwarf_bytes.h"
#include "symbols/frame_table.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

// The symbol file is padded to it.
enum { MAX_ALIGNMENT = 4096 };

typedef VECTOR(struct function {
    uint64_t start;
    uint64_t size;
}) function_list;

static void put_place_in_context(struct text *rules, unsigned which, bool is_loaded)
{
    CLEANUP(text_deinit) struct text expression = {0};
    put_byte(&expression, DW_OP_breg0 + register_dwarf_number(&cpu_x64, X64_RSP));
    put_sleb(&expression, x64_signal_context_offset(which));
    if (is_loaded)
        put_byte(&expression, DW_OP_deref);
    put_uleb(rules, expression.length);
    text_append_bytes(rules, text_string(&expression), expression.length);
    rules->failed |= expression.failed;
}

static void put_signal_return(struct text *rules)
{
    put_byte(rules, DW_CFA_def_cfa_expression);
    put_place_in_context(rules, X64_RSP, true);
    for (unsigned which = 0; which < X64_REGISTER_COUNT; which++) {
        put_byte(rules, DW_CFA_expression);
        put_uleb(rules, register_dwarf_number(&cpu_x64, which));
        put_place_in_context(rules, which, false);
    }
}

static void put_outermost(struct text *rules)
{
    put_byte(rules, DW_CFA_def_cfa);
    put_uleb(rules, register_dwarf_number(&cpu_x64, X64_RSP));
    put_uleb(rules, STACK_WORD);
    put_byte(rules, DW_CFA_undefined);
    put_uleb(rules, register_dwarf_number(&cpu_x64, X64_RIP));
}

// A table's entry tells only where a register begins or ceases to be saved.
static bool can_follow(const struct inferred_row *row)
{
    if (row->kind != INFERRED_RULE || row->begins_function)
        return false;
    for (unsigned which = 0; which < X64_RIP; which++) {
        if ((row->rule.saved & row[-1].rule.saved) >> which & 1 &&
            row->rule.slots[which] != row[-1].rule.slots[which])
            return false;
    }
    return true;
}

// Moves `*row` past those that one entry of the table holds.
static struct error *add_entry(struct text *table, uint64_t code, const struct inferred_row **row)
{
    const struct inferred_row *first = (*row)++;
    if (first->kind == INFERRED_RULE) {
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        TRY(vector_push(&rows, (struct unwind_row){0, first->rule}));
        for (; can_follow(*row); ++*row)
            TRY(vector_push(&rows, (struct unwind_row){(*row)->offset - first->offset, (*row)->rule}));
        frame_table_add(table, &(struct table_style){&cpu_x64}, code + first->offset,
                        (*row)->offset - first->offset, &rows, NULL);
    } else if (first->kind != INFERRED_NOTHING) {
        CLEANUP(text_deinit) struct text rules = {0};
        bool is_signal = first->kind == INFERRED_SIGNAL_RETURN;
        (is_signal ? put_signal_return : put_outermost)(&rules);
        frame_table_add_rules(table, &cpu_x64, code + first->offset, (*row)->offset - first->offset,
                              is_signal, &rules);
    }
    return NULL;
}

static void close_elf(Elf **elf)
{
    elf_end(*elf);
}

static struct error *copy_symbols(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                                  struct symbol_file *file)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, header->sh_link, entry.st_name);
        if (!name || entry.st_shndx == SHN_UNDEF)
            continue;
        TRY(symbol_file_add_symbol(file, entry.st_value, entry.st_size, name));
        file->symbols.items[file->symbols.count - 1].st_info = entry.st_info;
    }
    return NULL;
}

// lldb looks for a function's rules where its symbol begins, and takes a symbol without a size to reach to
// the next, over all the functions that have none. So each gets one, which hides the library's own table.
static struct error *name_functions(struct runtime *runtime, uint64_t base, const function_list *functions,
                                    struct symbol_file *file)
{
    struct found_file found;
    TRY(fallback_find_file(runtime->files, base, &found));
    elf_version(EV_CURRENT);
    CLEANUP(close_elf)
    Elf *elf = found.path ? elf_memory((char *)found.contents.data, found.contents.size) : NULL;
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB)
            TRY(copy_symbols(elf, section, &header, file));
        if (!name || !(header.sh_flags & SHF_ALLOC))
            continue;
        struct code_section copy = {header.sh_addr, header.sh_size,
                                    .name = arena_string(&runtime->arena, name),
                                    .flags = header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR),
                                    .alignment = MIN(header.sh_addralign, MAX_ALIGNMENT)};
        TRY(copy.name ? vector_push(&file->sections, copy) : error_no_memory());
    }
    CLEANUP(map_deinit) struct map named = {0};
    vector_foreach (symbol, &file->symbols) {
        const struct function *function = vector_floor(functions, symbol->st_value);
        if (function && function->start == symbol->st_value) {
            symbol->st_size = symbol->st_size ? symbol->st_size : function->size;
            TRY(map_put(&named, function->start, file));
        }
    }
    vector_foreach (function, functions) {
        char name[32];
        snprintf(name, sizeof name, "unnamed_%" PRIx64, function->start);
        if (!map_get(&named, function->start))
            TRY(symbol_file_add_symbol(file, function->start, function->size, name));
    }
    return NULL;
}

struct error *musl_symbols_add(struct runtime *runtime, bool as_linked, struct build_id *id,
                               struct symbol_file *file)
{
    const struct mapping_list *mappings;
    const struct mapping *first;
    TRY(target_mappings(runtime->target, &mappings));
    if (c_library_find(mappings, &first) != C_LIBRARY_MUSL)
        return NULL;
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(elf_module_open(runtime->target, first->start, &module));
    if (!module.build_id.hex[0])
        return NULL;
    *id = module.build_id;
    file->build_id = id;
    file->cpu = runtime->cpu;
    CLEANUP(inferred_frames_deinit) struct inferred_frames frames = {0};
    TRY(musl_frames_infer(runtime->files, first->path, &module, &frames));
    uint64_t code = frames.start - (as_linked ? module.bias : 0);
    CLEANUP(vector_deinit) function_list functions = {0};
    for (const struct inferred_row *row = frames.rows.items;
         row && row + 1 < frames.rows.items + frames.rows.count;) {
        const struct inferred_row *start = row;
        TRY(add_entry(&file->frames, code, &row));
        if (start->kind != INFERRED_NOTHING)
            TRY(vector_push(&functions,
                            (struct function){code + start->offset, row->offset - start->offset}));
    }
    return as_linked && functions.count ? name_functions(runtime, first->start, &functions, file) : NULL;
}
