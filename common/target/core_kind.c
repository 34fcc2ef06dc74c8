#include "target/core_kind.h"

#include "base/cleanup.h"

#include <elf.h>

enum { UNUSED_STACK = 64 << 10 };

enum dump_writer core_writer(const struct core_layout *layout, const struct core_notes *notes)
{
    if (layout->notes.count != 1)
        return WRITER_UNKNOWN;
    const struct core_segment *segment = &layout->notes.items[0];
    // Only gdb's library adds named sections, and it aligns nothing.
    if (layout->names_sections)
        return segment->alignment == 1 ? WRITER_GCORE : WRITER_UNKNOWN;
    if (layout->os_abi == ELFOSABI_LINUX)
        return !segment->alignment && notes->first_types[0] == NT_PRPSINFO ? WRITER_CREATEDUMP
                                                                           : WRITER_UNKNOWN;
    static const unsigned kernel_order[] = {NT_PRSTATUS, NT_PRPSINFO, NT_SIGINFO};
    return memcmp(notes->first_types, kernel_order, sizeof kernel_order) == 0 ? WRITER_KERNEL
                                                                              : WRITER_UNKNOWN;
}

// Other dumps have a few pages of each file, or those that were written to.
static bool holds_files(const struct core_layout *layout, const struct core_notes *notes)
{
    const struct mapping *program = mapping_list_find(&notes->files, notes->entry_point);
    if (!program || !core_layout_promises(layout, program->start, program->end))
        return false;
    uint64_t checked = 0; // files overlap only in a damaged list
    vector_foreach (file, &notes->files.all) {
        if (file->offset || file->start < checked || !strstr(path_base_name(file->path), ".so"))
            continue;
        if (!core_layout_promises(layout, file->start, file->end))
            return false;
        checked = file->end;
    }
    return true;
}

// A heap dump has all writable memory, and so whole stacks. The smaller kinds begin each at its pointer's
// page.
static enum dump_scope scope_by_stacks(const struct core_layout *layout, const struct core_notes *notes)
{
    size_t whole = 0;
    size_t trimmed = 0;
    bool is_main_trimmed = false;
    vector_foreach (thread, &notes->threads) {
        uint64_t sp = 0;
        struct register_blocks blocks = {layout->machine, thread->registers};
        error_destroy(register_from_blocks(&blocks, "sp", &sp));
        const struct core_segment *stack = vector_floor(&layout->memory, sp);
        if (!stack || sp >= stack->end)
            continue;
        bool is_trimmed = sp - stack->start < notes->page_size;
        whole += sp - stack->start >= UNUSED_STACK;
        trimmed += is_trimmed;
        is_main_trimmed |= is_trimmed && thread->id == notes->pid;
    }
    size_t most = notes->threads.count * 3 / 4;
    return whole > most ? SCOPE_HEAP : trimmed > most && is_main_trimmed ? SCOPE_MINI : SCOPE_UNKNOWN;
}

enum dump_scope core_scope(const struct core_layout *layout, const struct core_notes *notes)
{
    if (holds_files(layout, notes))
        return SCOPE_FULL;
    return core_writer(layout, notes) == WRITER_CREATEDUMP ? scope_by_stacks(layout, notes) : SCOPE_UNKNOWN;
}

const char *dump_writer_name(enum dump_writer writer)
{
    static const char *const names[] = {"unknown", "createdump", "kernel", "gcore"};
    return names[writer];
}

const char *dump_scope_name(enum dump_scope scope)
{
    static const char *const names[] = {"unknown", "full", "heap", "mini-or-triage"};
    return names[scope];
}
