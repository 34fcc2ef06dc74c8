#include "contracts/dac_table.h"

#include "contracts/reader.h"
#include "image/elf_symbols.h"

enum { MAX_DAC_SLOTS = 256 };

struct error *dac_table_find(struct runtime *runtime, enum layout_entry global, uint64_t *slot)
{
    READER(in, runtime);
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    uint64_t table;
    TRY(elf_module_open(runtime->target, runtime->image.base, &module));
    TRY(elf_find_export(runtime->files, &module, "g_dacTable", &table));
    for (uint64_t i = 0; table && i < MAX_DAC_SLOTS; i++) {
        *slot = table + i * pointer_size(&in);
        if (read_pointer(&in, *slot) == layout_value(&in, global) || in.error)
            return reader_finish(&in);
    }
    return error_new(ERROR_BAD_DATA, "the runtime's table for the DAC was not found");
}
