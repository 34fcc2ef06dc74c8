#include "base/chain.h"

#include <inttypes.h>

enum { MAX_STEPS = 1 << 22 };

struct error *chain_cycle_error(const char *name, uint64_t node)
{
    return error_new(ERROR_BAD_DATA,
                     "%s is cyclic: it returns to 0x%" PRIx64
                     ". The runtime's memory is damaged; look for native code that writes out of bounds",
                     name, node);
}

struct error *chain_step(struct chain *chain, uint64_t node)
{
    if (chain->steps && node == chain->checkpoint)
        return chain_cycle_error(chain->name, node);
    if (++chain->steps > MAX_STEPS)
        return error_new(ERROR_BAD_DATA, "%s is damaged: it has over %d nodes", chain->name, MAX_STEPS);
    if ((chain->steps & (chain->steps - 1)) == 0)
        chain->checkpoint = node;
    return NULL;
}
