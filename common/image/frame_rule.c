#include "image/frame_rule.h"

struct error *unwind_rows_add(unwind_row_list *rows, uint64_t offset, const struct frame_rule *rule)
{
    if (rows->count && rows->items[rows->count - 1].offset == offset)
        rows->count--;
    return vector_push(rows, (struct unwind_row){offset, *rule});
}
