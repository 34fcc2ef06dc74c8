// The frames of logical stacks, as dumpasync shows them. What cannot be read becomes a warning.
#pragma once

#include "hang/async_graph.h"
#include "output/writer.h"

// `kind`, `mt`, `type`, `name`, `method`, `state`, `file` and `line`, in JSON alone.
void async_site_put(struct writer *out, const struct async_site *site);

// Its name, and its source line if it has one.
void async_site_append(const struct async_site *site, struct text *line);

// Begins the line afresh. Past some depth the number takes the place of more spaces.
void async_indent(size_t depth, struct text *line);

// `awaiting`, and SOS's line for it. Gives whether there is one.
MUST_CHECK struct error *async_put_awaiting(struct task_reader *reader, struct writer *out,
                                            const struct async_node *node, bool *is_put);

// `fields`, and their lines.
MUST_CHECK struct error *async_put_fields(struct task_reader *reader, struct writer *out,
                                          const struct async_node *node, size_t depth);
