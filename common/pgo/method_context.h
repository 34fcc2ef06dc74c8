// What a method's IL and PDB add to its profile: all blocks and edges, what each site does, and lines.
#pragma once

#include "contracts/module_pdb.h"
#include "pgo/flow_counts.h"
#include "pgo/sites.h"

// Zero-initialised, it is that of a method from a file, of which nothing more is known.
struct method_context {
    struct runtime *runtime;
    const struct metadata *metadata;
    struct span code;
    bool has_original_il;
    bool is_stale; // the counters do not fit the IL: an image can be compiled with an older version's profile
    struct il_flow flow;
    struct flow_counts counts;
    struct module_pdb *pdb;
    sequence_point_list points;
};

struct source_line {
    const char *file; // NULL where there is no line
    uint32_t line;
};

// After a failure the context has what could be read. It has no IL if the profile is not of the current IL.
MUST_CHECK struct error *method_context_open(struct runtime *runtime, const struct pgo_method *method,
                                             struct method_context *context);
MUST_CHECK struct error *method_context_add_lines(struct method_context *context,
                                                  const struct pgo_method *method);
void method_context_deinit(struct method_context *context);

// The line of the first statement that begins in the range, or else of the one that the range is a part of.
MUST_CHECK struct error *method_context_line(const struct method_context *context, uint32_t start,
                                             uint32_t end, struct source_line *line);

// Tells casts from calls. `instruction` gets the site's IL, unless no such site can be there.
MUST_CHECK struct error *method_context_describe(const struct method_context *context, struct pgo_site *site,
                                                 struct text *instruction);

struct site_calls {
    uint64_t count;
    bool is_known;
    bool is_minimum;
    bool is_derived;
    bool is_of_block; // the count is that of the site's block, not of its own counter
};

struct site_calls method_context_site_calls(const struct method_context *context,
                                            const struct pgo_site *site);
