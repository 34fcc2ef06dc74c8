// Names what a pending object will run. Objects that wait at the same place share one site.
#pragma once

#include "hang/await_point.h"
#include "hang/continuation.h"

enum site_form {
    FORM_STATE_MACHINE,
    FORM_RUNTIME_ASYNC,
    FORM_TASK,
    FORM_BLOCKED_THREAD,
    FORM_CALLBACK,
};

struct async_site {
    enum site_form form;
    const struct exact_type *type; // of the first object that had it
    const char *name;              // as SOS's dumpasync describes such an object
    const char *method;            // NULL if it runs none, or none that is known
    bool has_state;
    int32_t state;
    struct await_point point;
    bool is_plumbing; // a continuation of the runtime's own helpers
    uint64_t key;
    struct async_site *next;
};

// An object as a frame of a logical stack.
struct async_frame {
    struct value value;
    enum task_role role;
    struct value machine;    // null unless it has a state machine that is in use
    struct async_site *site; // belongs to the reader
    uint32_t flags;          // of a task
};

// For any object. After a failure that is not fatal the site is still set, to one that says less.
MUST_CHECK struct error *async_frame_read(struct task_reader *reader, const struct value *value,
                                          struct async_frame *frame);

// The continuations of a ROLE_RUNTIME_TASK, innermost first. It has none while it runs.
struct continuation_walk {
    struct value next;
    struct value awaited; // the task or source that the innermost waits for, once that was passed
    struct map seen;
};

MUST_CHECK struct error *continuation_walk_begin(struct task_reader *reader, const struct value *task,
                                                 struct continuation_walk *walk);
// Leaves the site NULL at the end. After a failure, a site that is set is still a frame.
MUST_CHECK struct error *continuation_walk_next(struct task_reader *reader, struct continuation_walk *walk,
                                                struct async_frame *frame);
void continuation_walk_deinit(struct continuation_walk *walk);

// The site of what a work item or a delegate will run first. It is set as by async_frame_read, but is NULL if
// the address is no object.
MUST_CHECK struct error *work_item_site(struct task_reader *reader, uint64_t item, struct async_site **site);
