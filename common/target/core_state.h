// What state a core's file is in, beyond what struct target_info says.
#pragma once

#include "target/target.h"

struct core_layout;

struct core_state {
    const struct core_layout *layout;
    int descriptor;          // of the unpacked copy, or -1
    const char *compression; // NULL if there was none
    bool is_in_doubt;        // the compressed stream was damaged, somewhere before that showed
    bool lacks_notes;        // it is cut inside or before them
    bool lacks_threads;      // some or all were cut off
    bool lacks_files;        // so the mappings are what could be recovered
    _Atomic bool was_missed; // something that was cut off has been asked for
};
