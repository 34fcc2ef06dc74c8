#include "image/musl_unwind.h"

#include "base/cleanup.h"
#include "image/c_library.h"
#include "image/x64_flow.h"

enum { START_UP_SIZE = 64 };

void inferred_frames_deinit(struct inferred_frames *frames)
{
    vector_deinit(&frames->rows);
}

struct error *musl_frames_infer(struct file_fallback *files, const char *path,
                                const struct elf_module *module, struct inferred_frames *frames)
{
    if (module->headers.machine != EM_X86_64 || c_library_at_path(path) != C_LIBRARY_MUSL)
        return NULL;
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct span code;
        frames->start = module->bias + segment->p_vaddr;
        TRY(fallback_view(files, frames->start, MIN(segment->p_filesz, MAX_FLOW_CODE_SIZE + 1), &code));
        struct error *error = x64_infer_rows(code, &frames->rows);
        if (error)
            vector_deinit(&frames->rows);
        return error_context(error, "cannot work out the frames of %s", path_base_name(path));
    }
    return NULL;
}

static struct error *recover(struct target *target, uint64_t slot, unsigned which, struct registers *caller)
{
    uint8_t word[STACK_WORD];
    TRY(target_read(target, slot, word, sizeof word));
    register_set(caller, which, decode_uint(word, sizeof word, false));
    return NULL;
}

static struct error *apply_rule(struct target *target, const struct frame_rule *rule,
                                const struct registers *callee, struct registers *caller)
{
    if (!register_is_known(callee, rule->base))
        return error_new(ERROR_NOT_FOUND, "a native frame's place depends on a register that is not known");
    uint64_t cfa = callee->values[rule->base] + rule->cfa_offset;
    *caller = *callee;
    caller->known &= X64_CALLEE_SAVED;
    register_set(caller, X64_RSP, cfa);
    for (unsigned which = 0; which < X64_RIP; which++) {
        // In an epilogue, a slot below the stack pointer has been popped.
        if (rule->saved >> which & 1 && cfa - rule->slots[which] >= callee->values[X64_RSP])
            TRY(recover(target, cfa - rule->slots[which], which, caller));
    }
    return recover(target, cfa - STACK_WORD, X64_RIP, caller);
}

static struct error *leave_signal_frame(struct target *target, const struct registers *callee,
                                        struct registers *caller)
{
    *caller = (struct registers){0};
    for (unsigned which = 0; which < X64_REGISTER_COUNT; which++)
        TRY(recover(target, callee->values[X64_RSP] + x64_signal_context_offset(which), which, caller));
    return NULL;
}

// Just after clone, only its result tells the new thread from the old.
static bool is_new_thread(const struct inferred_frames *frames, const struct inferred_row *row,
                          const struct registers *callee)
{
    enum { TEST_BRANCH_AND_CLEAR_SIZE = 6 };
    return row[1].kind == INFERRED_OUTERMOST && register_is_known(callee, X64_RAX) &&
           !callee->values[X64_RAX] &&
           frames->start + row[1].offset - callee->values[X64_RIP] <= TEST_BRANCH_AND_CLEAR_SIZE;
}

static struct error *is_start_up(struct target *target, struct native_library *library, uint64_t address,
                                 bool *result)
{
    Elf64_Ehdr header;
    uint64_t base = native_library_base(library);
    TRY(target_read(target, base, &header, sizeof header));
    uint64_t entry = header.e_entry + (header.e_type == ET_DYN ? base : 0);
    *result = header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_entry && address - entry < START_UP_SIZE;
    return NULL;
}

struct error *musl_unwind(struct target *target, struct native_library *library, uint64_t address,
                          struct error *no_table, const struct registers *callee, struct registers *caller,
                          enum native_step *step)
{
    CLEANUP(error_cleanup) struct error *refusal = no_table;
    if (error_is_fatal(refusal))
        return TAKE(refusal);
    const struct inferred_frames *frames;
    TRY(native_library_inferred_frames(library, &frames));
    const struct inferred_row *row = vector_floor(&frames->rows, address - frames->start);
    *step = NATIVE_OUTERMOST;
    if (!row || row->kind == INFERRED_NOTHING) {
        bool is_first = false;
        TRY(error_unless_fatal(is_start_up(target, library, address, &is_first)));
        return is_first ? NULL : TAKE(refusal);
    }
    if (row->kind == INFERRED_OUTERMOST || is_new_thread(frames, row, callee))
        return NULL;
    *step = row->kind == INFERRED_RULE ? NATIVE_RETURNS : NATIVE_INTERRUPTED;
    return row->kind == INFERRED_RULE ? apply_rule(target, &row->rule, callee, caller)
                                      : leave_signal_frame(target, callee, caller);
}
