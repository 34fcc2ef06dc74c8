#include "base/memory_shortage.h"

#include <stdatomic.h>

static atomic_uint shortages;

void memory_shortage_note(void)
{
    shortages++;
}

unsigned memory_shortage_count(void)
{
    return shortages;
}
