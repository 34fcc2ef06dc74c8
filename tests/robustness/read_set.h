// Which words of a dump the lines of a script read, in groups by the lines that read them. The words of one
// group tend to be the same fields of like structures, so a rare structure has as many groups as a common
// one.
#pragma once

#include "rig.h"

enum { WORD_SIZE = 8 };

struct word_run {
    uint64_t group; // a hash of `readers`
    uint64_t start;
    uint64_t end;
    uint8_t readers[MAX_LINES / 8];
};

struct read_set {
    VECTOR(struct word_run) runs;  // by group
    VECTOR(size_t) group_starts;   // with one more for the end
    VECTOR(struct word_run) views; // large ranges that were taken whole: regions of the GC heap, metadata
    uint64_t word_count;
};

// Runs each line on the sound dump, and ends the program if one fails.
void read_set_learn(const char *dump, const struct script *script, struct read_set *set);

static inline bool run_is_read_by(const struct word_run *run, size_t line)
{
    return run->readers[line / 8] >> line % 8 & 1;
}
