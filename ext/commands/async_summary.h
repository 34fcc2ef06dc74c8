// The forms of dumpasync that count frames in place of listing them.
#pragma once

#include "commands/async_output.h"

// `statistics` and `count`, of these nodes.
MUST_CHECK struct error *async_put_statistics(struct writer *out, const async_node_list *nodes);

// `stacks`, of those that begin at these nodes, merged as far as they are alike.
MUST_CHECK struct error *async_put_coalesced(struct writer *out, const async_node_list *tops);
