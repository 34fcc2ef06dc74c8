#include "image/x64_stubs.h"

#include "base/cleanup.h"

enum { ANY = 0x100, END = 0x200 };

#define ANY4 ANY, ANY, ANY, ANY
#define ANY8 ANY4, ANY4

// The stubs that push, and how many words are pushed from each offset on.
static const struct stub_shape {
    uint16_t bytes[56];
    struct {
        uint8_t offset;
        uint8_t words;
    } changes[3];
} stub_shapes[] = {
    // A ReadyToRun thunk: push N; push [module]; jmp [helper]
    {{0x6a, ANY, 0xff, 0x35, ANY4, 0xff, 0x25, END}, {{2, 1}, {8, 2}, {9, 0}}},
    // An interface lookup: mov rax, token; push rax; mov rax, worker; jmp rax
    {{0x90, 0x48, 0xb8, ANY8, 0x50, 0x48, 0xb8, ANY8, 0xff, 0xe0, END}, {{12, 1}, {23, 0}}},
    // An interface resolver's search: push rdx; mov r10, cache; mov rdx, rax
    {{0x52, 0x49, 0xba, ANY8, 0x48, 0x8b, 0xd0, END}, {{1, 1}}},
    // Its hit: mov rax, [rax+N]; pop rdx; jmp rax
    {{0x48, 0x8b, 0x40, ANY, 0x5a, 0xff, 0xe0, END}, {{0, 1}, {5, 0}}},
    // Its slow way in, and its miss: push rdx; mov r10, token; push rax; mov rax, worker; jmp rax
    {{0x52, 0x49, 0xba, ANY8, 0x50, 0x48, 0xb8, ANY8, 0xff, 0xe0, END}, {{1, 1}, {12, 2}, {23, 0}}},
};

static bool has_shape(struct span code, size_t position, const uint16_t *shape)
{
    for (const uint16_t *byte = shape; *byte != END; byte++, position++) {
        if (position == code.size || (*byte != ANY && *byte != code.data[position]))
            return false;
    }
    return true;
}

struct error *unwind_rows_of_stubs(struct span code, unwind_row_list *rows)
{
    struct frame_rule rule = frameless_rule;
    TRY(unwind_rows_add(rows, 0, &rule));
    for (size_t position = 0; position < code.size; position++) {
        const struct stub_shape *shape = stub_shapes;
        while (shape < stub_shapes + COUNT_OF(stub_shapes) && !has_shape(code, position, shape->bytes))
            shape++;
        if (shape == stub_shapes + COUNT_OF(stub_shapes))
            continue;
        size_t start = position;
        for (size_t i = 0; i < COUNT_OF(shape->changes) && (!i || shape->changes[i].offset); i++) {
            position = start + shape->changes[i].offset;
            rule.cfa_offset = (shape->changes[i].words + 1U) * STACK_WORD;
            TRY(unwind_rows_add(rows, position, &rule));
        }
    }
    return NULL;
}

#define FAULT_WRAPPER 0x55, 0xe8, ANY4, 0x5d, 0xc3
#define FAULT_RULE(size)                                                                                     \
    {                                                                                                        \
        X64_RSP, 1 << X64_RBP, size, {[X64_RBP] = (size)}, (size)-STACK_WORD, true                           \
    }

static const struct trampoline {
    uint16_t bytes[TRAMPOLINE_REACH];
    uint8_t return_offset;
    struct frame_rule rule;
} trampolines[] = {
    // A hijacked method returns to this. It makes room for the real return address, which its own unwind
    // info takes to be there already, then saves the registers and calls on.
    {{0x50, 0x55, 0x53, 0x41, 0x57, 0x41, 0x56, 0x41, 0x55, 0x41, 0x54, 0x51,
      0x52, 0x50, 0x48, 0x89, 0xe7, 0x48, 0x8d, 0x64, 0x24, 0xe0, 0x66, 0x0f,
      0x7f, 0x04, 0x24, 0x66, 0x0f, 0x7f, 0x4c, 0x24, 0x10, 0xe8, END},
     38,
     {X64_RSP,
      X64_CALLEE_SAVED,
      112,
      {[X64_RBP] = 16, [X64_RBX] = 24, [X64_R15] = 32, [X64_R14] = 40, [X64_R13] = 48, [X64_R12] = 56},
      STACK_WORD}},
    // To leave the signal stack, the handler of SIGSEGV fakes a call from the fault, past its red zone.
    // There are two such frames, for the two alignments of the stack.
    {{FAULT_WRAPPER, 0x06, 0x00, 0x00, 0x00, ANY4, FAULT_WRAPPER, END}, 6, FAULT_RULE(144)},
    {{FAULT_WRAPPER, 0x06, 0x00, 0x00, 0x00, ANY4, FAULT_WRAPPER, END}, 22, FAULT_RULE(152)},
};

struct error *unwind_rows_of_trampolines(struct span code, unwind_row_list *rows)
{
    for (const struct trampoline *each = trampolines; each < trampolines + COUNT_OF(trampolines); each++) {
        for (size_t position = 0; position < code.size; position++) {
            const uint8_t *found = memchr(code.data + position, each->bytes[0], code.size - position);
            position = found ? (size_t)(found - code.data) : code.size;
            if (found && has_shape(code, position, each->bytes))
                TRY(unwind_rows_add(rows, position + each->return_offset, &each->rule));
        }
    }
    return NULL;
}
