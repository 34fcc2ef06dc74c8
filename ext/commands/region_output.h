// The parts of an answer that describe a region of memory.
#pragma once

#include "memory/memory_map.h"
#include "output/writer.h"

// The map's gaps and notices become warnings.
MUST_CHECK struct error *memory_map_put_warnings(struct writer *out, const struct memory_map *map);

// "gen0" and so on, "free" for the GC's memory that is in no generation, and NULL for other kinds.
const char *region_generation_name(const struct region_use *use);

// Appends what tells it from others of its kind: a generation, a thread, a file.
void region_details_append(const struct region *region, struct text *text);

// All but its sizes, in JSON alone.
void region_put_members(struct writer *out, const struct region *region);
