// Instructions of the runtime's own image that it passes when a module comes or goes, and in a throw. They
// can be found as soon as the image is loaded.
#pragma once

#include "contracts/runtime.h"

// A loaded module is in the list by then, and has run no code. An unloaded one has left it, and its code is
// not yet freed.
MUST_CHECK struct error *module_events_find(struct target *target, const struct runtime_image *image,
                                            address_list *places);

// The function that adds a frame to an exception's stack trace.
MUST_CHECK struct error *throw_event_find(struct target *target, const struct runtime_image *image,
                                          uint64_t *place);

struct throw_event {
    uint64_t reference; // where the reference to the exception is
    uint64_t ip;        // in the frame that throws
};

// For a thread that stands there. Gives zeros unless the frame is the first of a throw or rethrow.
MUST_CHECK struct error *throw_event_read(struct target *target, uint64_t os_id, struct throw_event *event);
