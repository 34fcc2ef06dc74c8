// A ReadyToRun image's sorted table of functions: each method, then its funclets, and all cold parts at the
// end.
#pragma once

#include "contracts/execution_manager.h"
#include "contracts/reader.h"

#define NO_FUNCTION UINT32_MAX

struct function_table {
    uint64_t base; // of the image
    uint64_t address;
    uint32_t count;
    struct span bytes;          // empty where the table cannot be had whole
    struct span hot_cold_pairs; // of function indexes: the cold part, then its method
};

uint64_t function_table_start(struct reader *in, const struct function_table *table, uint32_t index);
struct code_function function_table_at(struct reader *in, const struct function_table *table, uint32_t index);

// Its index is NO_FUNCTION if none holds the address. Probes the same entries as the runtime's own search,
// which are the ones that a dump keeps.
struct code_function function_table_find(struct reader *in, const struct function_table *table,
                                         uint64_t address);

size_t cold_pair_count(const struct function_table *table);
uint32_t cold_pair_member(const struct function_table *table, size_t pair, bool hot);

// The last pair whose hot or cold function is at most `index`, or SIZE_MAX. Both members ascend.
size_t cold_pair_floor(const struct function_table *table, bool hot, uint32_t index);
