// Tries what a dump really holds of each thing that commands need.
#pragma once

#include "contracts/runtime.h"

enum dump_part {
    PART_THREADS,
    PART_STACKS,
    PART_RUNTIME,
    PART_GC_HEAP,
    PART_TYPES,
    PART_CODE,
    PART_METADATA,
    PART_ASSEMBLIES,
    PART_LIBRARIES,
    PART_COUNT,
};

enum presence { PRESENT_NONE, PRESENT_SOME, PRESENT_ALL };

// In units of the part's own: bytes of the GC heap, and otherwise threads, types, methods or files.
struct part_tally {
    uint64_t present;
    uint64_t known;
    bool has_unknown; // the list of them is incomplete itself
};

struct dump_probe {
    struct part_tally parts[PART_COUNT];
    VECTOR(struct native_module {
        const char *path;
        uint64_t base;
        struct build_id build_id;
    }) native_modules;
    VECTOR(struct missing_file {
        const char *path;
        const char *reason;
    }) missing_files;
    struct arena arena;
};

// `runtime` is NULL if it cannot be opened. The paths belong to it and to the target.
MUST_CHECK struct error *dump_probe_run(struct target *target, struct runtime *runtime,
                                        struct dump_probe *probe);
void dump_probe_deinit(struct dump_probe *probe);

enum presence part_presence(const struct part_tally *tally);
