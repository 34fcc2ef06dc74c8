// The parts of an answer that describe a method, shared by the commands that show one.
// What cannot be read becomes a null and a warning, so these fail only on fatal errors.
#pragma once

#include "contracts/code_versions.h"
#include "contracts/execution_manager.h"
#include "output/writer.h"

struct method_view {
    struct runtime *runtime;
    struct writer *out;
    struct method_desc method;
    bool is_readable; // if not, only `method.address` and `name` are set
    const char *name;
    const code_version_list *versions; // NULL if they cannot be read
};

MUST_CHECK struct error *method_view_open(struct runtime *runtime, struct writer *out, uint64_t method_desc,
                                          struct method_view *view);

// The version that new calls reach, or NULL.
const struct code_version *method_view_current(const struct method_view *view);

// "jit", "dynamic" and so on, and "tier0" and so on or NULL, for one of the method's bodies.
const char *method_view_kind(const struct method_view *view, const struct code_block *body);
MUST_CHECK struct error *method_view_tier(const struct method_view *view, const struct code_block *body,
                                          const char **tier);

// Tells apart the two methods of one name that runtime async makes; nothing for others.
MUST_CHECK struct error *method_view_put_async_role(const struct method_view *view);

// The name, type, token and module.
MUST_CHECK struct error *method_view_put_identity(const struct method_view *view);

// `shown` is the code that text calls "Current CodeAddr": SOS gives the body asked about, if any.
MUST_CHECK struct error *method_view_put_versions(const struct method_view *view, uint64_t shown);
