#include "contracts/unwind_info.h"

#include "image/arm64_unwind.h"
#include "image/x64_unwind.h"

// The low bits of the address would make it a packed entry, which the runtime neither writes nor reads.
static struct xdata_header read_header(struct reader *in, uint64_t address)
{
    if (address % sizeof(uint32_t) && !in->error)
        in->error = error_new(ERROR_BAD_DATA, "a table of functions is damaged, or has packed unwind info");
    uint32_t first = (uint32_t)read_constant(in, address, sizeof first);
    uint32_t second = (uint32_t)read_constant(in, address + sizeof first, sizeof second);
    return xdata_header_parse(first, second);
}

uint64_t unwind_info_function_end(struct reader *in, uint64_t address, uint64_t start)
{
    return start + read_header(in, address).function_size;
}

bool unwind_info_continues(struct reader *in, uint64_t address)
{
    if (in->runtime->cpu == &cpu_x64)
        return read_constant(in, address, 1) & UNWIND_FLAG_CHAINED;
    return read_constant(in, address + read_header(in, address).codes_offset, 1) == XDATA_END_OF_PART;
}

uint64_t unwind_info_gc_info(struct reader *in, uint64_t address)
{
    if (in->runtime->cpu == &cpu_arm64)
        return address + read_header(in, address).size + sizeof(uint32_t);
    uint8_t header[UNWIND_HEADER_SIZE] = {0};
    if (!in->error)
        in->error = fallback_read(in->runtime->files, address, header, sizeof header);
    return address + prolog_size(header) + sizeof(uint32_t);
}
