#include "contracts/ready_to_run_sections.h"

#include "contracts/reader.h"

// These belong to the file format, not to the runtime's structures.
enum { MAGIC = 0x525452, HEADER_PART_COUNT = 12, HEADER_SIZE = 16, PART_SIZE = 12, MAX_PARTS = 256 };

struct error *ready_to_run_part(struct runtime *runtime, const struct range_section *image,
                                enum image_part part, struct pe_range *range)
{
    *range = (struct pe_range){0};
    READER(in, runtime);
    uint64_t info =
        read_field(&in, read_field(&in, image->module, Module_ReadyToRunInfo), ReadyToRunInfo_CompositeInfo);
    uint64_t header = read_field(&in, info, ReadyToRunInfo_ReadyToRunHeader);
    uint64_t magic = read_constant(&in, header, sizeof(uint32_t));
    uint64_t count = read_constant(&in, header + HEADER_PART_COUNT, sizeof(uint32_t));
    TRY(reader_finish(&in));
    if (magic != MAGIC || count > MAX_PARTS)
        return error_new(ERROR_BAD_DATA, "the header of a ReadyToRun image is damaged");
    for (uint64_t entry = header + HEADER_SIZE; count--; entry += PART_SIZE) {
        if (read_constant(&in, entry, sizeof(uint32_t)) != part)
            continue;
        range->rva = (uint32_t)read_constant(&in, entry + sizeof(uint32_t), sizeof(uint32_t));
        range->size = (uint32_t)read_constant(&in, entry + 2 * sizeof(uint32_t), sizeof(uint32_t));
        break;
    }
    return reader_finish(&in);
}
