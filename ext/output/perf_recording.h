// A perf.data file. perf looks in perf-PID.map only for anonymous memory, and the runtime's code is in
// mappings of files: /memfd:doublemapper under W^X, and assemblies. So those are renamed in the recording.
#pragma once

#include "symbols/code_survey.h"

// Zero-initialise it.
struct perf_recording {
    const char *path;
    uint8_t *bytes; // a private copy
    size_t size;
    size_t records_start;
    size_t records_end;
};

// Also checks every record, and that the file can be replaced. `path` must outlast the recording.
MUST_CHECK struct error *perf_recording_open(struct perf_recording *recording, const char *path);

// Makes the process's mappings of managed code anonymous, and counts those that were not yet. Fails with
// ERROR_NOT_FOUND if the recording has no mapping of that process.
MUST_CHECK struct error *perf_recording_rename(struct perf_recording *recording, uint64_t pid,
                                               const struct code_survey *survey, uint64_t *renamed);

MUST_CHECK struct error *perf_recording_save(const struct perf_recording *recording);
void perf_recording_deinit(struct perf_recording *recording);
