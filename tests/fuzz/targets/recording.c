// What was recorded earlier: a trace of compilations, a perf.data file, and one sample of the kernel's.
#include "input.h"
#include "output/perf_recording.h"
#include "output/trace_reader.h"
#include "profile/perf_sample.h"

static bool is_never_interrupted(void *context)
{
    (void)context;
    return false;
}

static void visit_trace(struct span bytes)
{
    CLEANUP(trace_summary_deinit) struct trace_summary summary = {0};
    CLEANUP(error_cleanup) struct error *gap = NULL;
    if (!accepted(trace_read_summary(input_as_file(bytes), is_never_interrupted, NULL, &summary, &gap)))
        return;
    for (size_t i = 0; i < GROUPING_COUNT; i++) {
        vector_foreach (group, &summary.groups[i]) {
            touch_string((*group)->key.method);
            touch_string((*group)->key.file);
        }
    }
}

static void visit_perf_data(struct cursor *input)
{
    uint32_t pid = cursor_u32(input);
    CLEANUP(perf_recording_deinit) struct perf_recording recording = {0};
    // A sound one fails too, last of all, since a file in memory cannot be replaced.
    CLEANUP(error_cleanup)
    struct error *error = perf_recording_open(&recording, input_as_file(input_rest(input)));
    if (error && error->code == ERROR_BAD_DATA)
        return;
    struct code_area everything = {.end = UINT64_MAX, .section.kind = SECTION_READY_TO_RUN};
    struct code_survey survey = {.areas = {&everything, 1}};
    uint64_t renamed;
    if (!accepted(perf_recording_rename(&recording, pid, &survey, &renamed)))
        return;
    promise(accepted(perf_recording_rename(&recording, pid, &survey, &renamed)) && !renamed);
}

static void visit_sample(struct span bytes, uint64_t read_format)
{
    struct sample sample;
    uint64_t count;
    if (!perf_sample_parse(bytes, read_format, &sample, &count))
        return;
    touch(sample.stack);
    touch(sample.kernel_frames);
}

void fuzz_one_input(struct cursor *input)
{
    uint8_t kind = cursor_u8(input);
    if (kind == 'T')
        visit_trace(input_rest(input));
    else if (kind == 'P')
        visit_perf_data(input);
    else
        visit_sample(input_rest(input), kind & READ_LOST);
}
