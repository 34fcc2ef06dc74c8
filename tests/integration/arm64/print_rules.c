// Reads pairs of lines, an .xdata record and its function's code, both in hexadecimal. For each it prints the
// rows of rules on one line: offset, base, CFA, and a register and its slot for each that is saved.
#include "base/cleanup.h"
#include "image/arm64_unwind.h"

#include <stdio.h>

static struct span read_hex(char **line)
{
    size_t capacity = 0;
    ssize_t length = getline(line, &capacity, stdin);
    uint8_t *bytes = (uint8_t *)*line;
    for (ssize_t i = 0; i < length / 2; i++)
        bytes[i] = (uint8_t)strtoul((char[]){(*line)[2 * i], (*line)[2 * i + 1], 0}, NULL, 16);
    return (struct span){bytes, length > 0 ? (size_t)length / 2 : 0};
}

static void print_row(const struct unwind_row *row)
{
    printf("%u %u %u", (unsigned)row->offset, row->rule.base, row->rule.cfa_offset);
    for (unsigned which = 0; which < ARM64_LR; which++) {
        if (row->rule.saved >> which & 1)
            printf(" %u %u", which, row->rule.slots[which]);
    }
    if (row->rule.return_slot)
        printf(" %u %u", ARM64_LR, row->rule.return_slot);
    putchar(';');
}

int main(void)
{
    for (;;) {
        CLEANUP(free_pointer) char *first = NULL;
        CLEANUP(free_pointer) char *second = NULL;
        CLEANUP(vector_deinit) unwind_row_list rows = {0};
        struct span info = read_hex(&first);
        struct code_window code = {read_hex(&second)};
        if (!info.size)
            return 0;
        code.function_size = (uint32_t)code.bytes.size;
        CLEANUP(error_cleanup) struct error *error = xdata_rows(info, &code, &rows);
        for (size_t i = 0; !error && i < rows.count; i++)
            print_row(&rows.items[i]);
        putchar('\n');
    }
}
