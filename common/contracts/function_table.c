#include "contracts/function_table.h"

#include "contracts/unwind_info.h"

static uint64_t function_address(struct reader *in, const struct function_table *table, uint32_t index,
                                 enum layout_entry field)
{
    uint64_t offset = field_address(in, index * layout_value(in, SizeOf_RuntimeFunction), field);
    if (offset + sizeof(uint32_t) <= table->bytes.size)
        return table->base + decode_uint(table->bytes.data + offset, sizeof(uint32_t), false);
    if (index >= table->count && !in->error)
        in->error = error_new(ERROR_BAD_DATA, "a ReadyToRun image's map of cold code is damaged");
    return table->base + (uint32_t)read_constant(in, table->address + offset, sizeof(uint32_t));
}

uint64_t function_table_start(struct reader *in, const struct function_table *table, uint32_t index)
{
    return function_address(in, table, index, RuntimeFunction_BeginAddress);
}

struct code_function function_table_at(struct reader *in, const struct function_table *table, uint32_t index)
{
    struct code_function function = {
        .index = index,
        .start = function_address(in, table, index, RuntimeFunction_BeginAddress),
        .unwind_info = function_address(in, table, index, RuntimeFunction_UnwindData),
    };
    function.end = reader_has(in, RuntimeFunction_EndAddress)
                       ? function_address(in, table, index, RuntimeFunction_EndAddress)
                       : unwind_info_function_end(in, function.unwind_info, function.start);
    return function;
}

struct code_function function_table_find(struct reader *in, const struct function_table *table,
                                         uint64_t address)
{
    if (!table->count)
        return (struct code_function){.index = NO_FUNCTION};
    uint32_t low = 0;
    uint32_t high = table->count - 1;
    while (low < high) {
        uint32_t middle = low + MAX((high - low) / 2, 1);
        if (address < function_address(in, table, middle, RuntimeFunction_BeginAddress))
            high = middle - 1;
        else
            low = middle;
    }
    struct code_function function = function_table_at(in, table, low);
    return address >= function.start && address < function.end ? function
                                                               : (struct code_function){.index = NO_FUNCTION};
}

size_t cold_pair_count(const struct function_table *table)
{
    return table->hot_cold_pairs.size / (2 * sizeof(uint32_t));
}

uint32_t cold_pair_member(const struct function_table *table, size_t pair, bool hot)
{
    return (uint32_t)decode_uint(table->hot_cold_pairs.data + (2 * pair + hot) * sizeof(uint32_t),
                                 sizeof(uint32_t), false);
}

size_t cold_pair_floor(const struct function_table *table, bool hot, uint32_t index)
{
    size_t low = 0;
    size_t high = cold_pair_count(table);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cold_pair_member(table, middle, hot) <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}
