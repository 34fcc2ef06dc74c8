#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/frame_output.h"
#include "commands/thread_output.h"
#include "commands/variable_output.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>

enum {
    OPTION_ALL,
    OPTION_VARIABLES,
    OPTION_PARAMETERS,
    OPTION_LOCALS,
    OPTION_FULL,
    OPTION_REGISTERS,
    OPTION_NO_LINES,
    OPTION_COUNT,
    OPTION_NO_FOLD,
};

enum { REGISTERS_PER_LINE = 3 };

struct listing {
    struct all_threads threads;
    struct frame_style style;
    bool is_full;
    bool shows_registers;
    unsigned shown_variables;
    uint64_t max_frames; // zero for all
    uint64_t os_id;      // and `stack`: of the thread being shown
    struct stack stack;
};

static void listing_deinit(struct listing *listing)
{
    all_threads_deinit(&listing->threads);
    stack_deinit(&listing->stack);
}

// Only those that are known: a call keeps few.
static struct error *put_registers(struct writer *out, const struct cpu *cpu,
                                   const struct registers *registers)
{
    static const uint8_t x64_order[X64_REGISTER_COUNT] = {
        X64_RSP, X64_RBP, X64_RIP, X64_RAX, X64_RBX, X64_RCX, X64_RDX, X64_RSI, X64_RDI,
        X64_R8,  X64_R9,  X64_R10, X64_R11, X64_R12, X64_R13, X64_R14, X64_R15,
    };
    CLEANUP(text_deinit) struct text line = {0};
    size_t left = (size_t)__builtin_popcountll(registers->known);
    out_begin_object(out, "registers");
    for (unsigned i = 0, shown = 0; i <= cpu->pc; i++) {
        unsigned which = cpu == &cpu_x64 ? x64_order[i] : i;
        if (!register_is_known(registers, which))
            continue;
        out_address(out, register_name(cpu, which), NULL, registers->values[which]);
        text_printf(&line, " %3s=%016" PRIx64, register_name(cpu, which), registers->values[which]);
        if (++shown % REGISTERS_PER_LINE == 0 || shown == left) {
            out_line(out, "   %s", text_string(&line));
            line.length = 0;
        }
    }
    out_end(out);
    return text_error(&line);
}

static struct error *print_frame(void *context, size_t index)
{
    const struct listing *listing = context;
    struct runtime *runtime = listing->threads.runtime;
    struct writer *out = listing->threads.out;
    const struct stack_frame *frame = &listing->stack.frames.items[index];
    // Text has the transitions where SOS does. Scripts get frames that they need not filter.
    if (frame->transition && out->json && !listing->is_full)
        return NULL;
    struct frame_view view;
    TRY(frame_view_open(runtime, out, frame, &view));
    out_begin_object(out, NULL);
    TRY(frame_put(out, frame, &view, listing->style));
    if (listing->shows_registers && !frame->transition)
        TRY(put_registers(out, runtime->cpu, &listing->stack.registers.items[index]));
    if (listing->shown_variables && frame_is_managed(frame)) {
        CLEANUP(variable_frame_deinit)
        struct variable_frame variables = {runtime, frame, &listing->stack.registers.items[index]};
        uint64_t newest_ip = 0;
        if (!index && frame->is_active)
            TRY(target_register(runtime->target, listing->os_id, "pc", &newest_ip));
        variables.os_id = newest_ip == frame->ip ? listing->os_id : 0;
        TRY(variables_put(out, &variables, listing->shown_variables));
    }
    out_end(out);
    return NULL;
}

// Transitions do not count towards the limit.
static size_t count_shown(const struct listing *listing)
{
    size_t count = 0;
    for (uint64_t left = listing->max_frames ? listing->max_frames : UINT64_MAX;
         left && count < listing->stack.frames.count;)
        left -= !listing->stack.frames.items[count++].transition;
    return count;
}

static struct error *put_thread(struct listing *listing, uint64_t os_id, const struct managed_thread *thread)
{
    struct writer *out = listing->threads.out;
    unsigned options = (listing->is_full ? WALK_NATIVE : 0) |
                       (listing->shows_registers || listing->shown_variables ? WALK_REGISTERS : 0);
    listing->os_id = os_id;
    stack_deinit(&listing->stack);
    TRY(stack_walk(listing->threads.runtime, os_id, thread, options, &listing->stack));
    out_begin_object(out, NULL);
    TRY(thread_put_heading(&listing->threads, os_id, thread));
    if (thread || listing->stack.frames.count)
        frames_put_heading(out);
    else
        out_line(out,
                 "This is not a managed thread. -f shows its native frames, and -all the managed threads.");
    size_t count = count_shown(listing);
    out_begin_array(out, "frames");
    TRY(frames_put_folded(out, listing->stack.frames.items, count, listing->style, print_frame, listing));
    out_end(out);
    size_t omitted = 0;
    for (size_t i = count; i < listing->stack.frames.count; i++)
        omitted += !listing->stack.frames.items[i].transition;
    out_number(out, "omitted", NULL, omitted);
    if (omitted)
        out_line(out, "... and %zu more", omitted);
    TRY(stack_put_ending(out, os_id, listing->stack.failure));
    out_end(out);
    return out_stream(out);
}

static struct error *put_all(struct listing *listing)
{
    const struct all_threads *threads = &listing->threads;
    vector_foreach (thread, &threads->managed) {
        if (thread->os_id)
            TRY(put_thread(listing, thread->os_id, thread));
    }
    vector_foreach (numbered, &threads->numbers.all) {
        if (listing->is_full && !managed_thread_find(&threads->managed, numbered->os_id))
            TRY(put_thread(listing, numbered->os_id, NULL));
    }
    return NULL;
}

static struct error *run_clrstack(struct invocation *call)
{
    const char *const *options = call->option_values;
    CLEANUP(listing_deinit)
    struct listing listing = {
        .style = {.has_modules = options[OPTION_FULL],
                  .hides_lines = options[OPTION_NO_LINES],
                  .is_unfolded = options[OPTION_NO_FOLD]},
        .is_full = options[OPTION_FULL],
        .shows_registers = options[OPTION_REGISTERS],
        .shown_variables = (options[OPTION_VARIABLES] || options[OPTION_PARAMETERS] ? SHOW_PARAMETERS : 0) |
                           (options[OPTION_VARIABLES] || options[OPTION_LOCALS] ? SHOW_LOCALS : 0),
    };
    if (options[OPTION_COUNT])
        TRY(number_parse(options[OPTION_COUNT], "a number of frames", &listing.max_frames));
    TRY(all_threads_read(call, &listing.threads));
    TRY(feature_require(listing.threads.runtime, FEATURE_STACKS));
    uint64_t current = 0;
    if (!options[OPTION_ALL])
        TRY(session_current_thread(call->session, &current));
    out_begin_array(call->out, "threads");
    TRY(options[OPTION_ALL]
            ? put_all(&listing)
            : put_thread(&listing, current, managed_thread_find(&listing.threads.managed, current)));
    out_end(call->out);
    return NULL;
}

const struct command clrstack_command = {
    .name = "clrstack",
    .spelling = "ClrStack",
    .summary = "Show the managed stack of the current thread, or of all",
    .description = "Frames are newest first, with source lines where the assembly has a portable\n"
                   "PDB. Lines in brackets are the runtime's records of where managed code called\n"
                   "out. In text, frames that repeat are shown once, with their count.",
    .options =
        {
            [OPTION_ALL] = {"all", "every managed thread; with -f, every thread"},
            [OPTION_VARIABLES] = {"a", "-p and -l"},
            [OPTION_PARAMETERS] = {"p", "parameters"},
            [OPTION_LOCALS] = {"l", "locals"},
            [OPTION_FULL] = {"f", "native frames too, and modules and offsets"},
            [OPTION_REGISTERS] = {"r", "the registers that are known in each frame"},
            [OPTION_NO_LINES] = {"n", "no source lines"},
            [OPTION_COUNT] = {"c", "at most N frames of each thread", .value_name = "N"},
            [OPTION_NO_FOLD] = {"nofold", "every frame, even those that repeat"},
        },
    .examples = {"clrstack", "clrstack -all", "clrstack -f -a -c 10"},
    .run = run_clrstack,
};
