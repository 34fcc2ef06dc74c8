// Shares out the resident bytes of each of the kernel's mappings among the regions in it.
#pragma once

#include "memory/memory_map.h"

MUST_CHECK struct error *residency_count(struct target *target, pid_t thread, struct memory_map *map);
