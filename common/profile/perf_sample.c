#include "profile/perf_sample.h"

#include "base/cleanup.h"

#include <time.h>

// The kernel shortens it to what a record can hold.
enum { STACK_SIZE = 65528 };

// In the kernel's order, whose bits 9 to 15 are the flags and segments.
static const uint8_t sampled_registers[] = {X64_RAX, X64_RBX, X64_RCX, X64_RDX, X64_RSI, X64_RDI,
                                            X64_RBP, X64_RSP, X64_RIP, X64_R8,  X64_R9,  X64_R10,
                                            X64_R11, X64_R12, X64_R13, X64_R14, X64_R15};
enum { REGISTER_MASK = 0xff01ff };

struct perf_event_attr perf_sample_attributes(const struct event_kind *kind, bool with_kernel)
{
    return (struct perf_event_attr){
        .type = kind->type,
        .config = kind->config,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = STACK_SIZE,
        .disabled = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
        .exclude_callchain_kernel = !with_kernel,
        .exclude_callchain_user = 1,
        .mmap = 1,
        .comm = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static uint64_t next_word(struct cursor *in)
{
    return cursor_uint(in, sizeof(uint64_t));
}

bool perf_sample_parse(struct span body, uint64_t read_format, struct sample *sample, uint64_t *count)
{
    struct cursor in = {.bytes = body};
    *sample = (struct sample){0};
    cursor_uint(&in, sizeof(uint32_t)); // the process
    sample->os_id = cursor_uint(&in, sizeof(uint32_t));
    sample->time = next_word(&in);
    *count = next_word(&in);
    if (read_format & READ_LOST)
        next_word(&in);
    uint64_t frames = next_word(&in);
    // The first entry only says that the rest are the kernel's.
    if (frames) {
        next_word(&in);
        sample->kernel_frames = cursor_bytes(&in, MIN(frames - 1, body.size) * sizeof(uint64_t));
    }
    bool has_registers = next_word(&in) != PERF_SAMPLE_REGS_ABI_NONE;
    for (size_t i = 0; has_registers && i < COUNT_OF(sampled_registers); i++)
        register_set(&sample->registers, sampled_registers[i], next_word(&in));
    sample->stack = cursor_bytes(&in, next_word(&in));
    uint64_t copied = sample->stack.size ? next_word(&in) : 0;
    sample->stack.size = MIN(sample->stack.size, copied);
    return !in.overrun;
}
