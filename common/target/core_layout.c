#include "target/core_layout.h"

#include "base/cleanup.h"
#include "target/elf_headers.h"

struct file_header {
    uint64_t segments_offset;
    uint64_t segment_size;
    uint64_t segment_count;
    bool is_count_lost;
    uint64_t sections_offset;
    uint64_t section_size;
    uint64_t section_count;
};

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "its ELF headers are damaged or cut short");
}

static struct error *too_many_segments(void)
{
    return error_new(ERROR_UNSUPPORTED, "it has more than %d segments, which is the limit",
                     MAX_CORE_SEGMENTS);
}

static struct error *promise_bytes(struct core_layout *layout, uint64_t offset, uint64_t size)
{
    if (size && (offset > INT64_MAX || size > INT64_MAX - offset))
        return damaged();
    layout->whole_size = MAX(layout->whole_size, size ? offset + size : 0);
    return NULL;
}

// A count that does not fit in the file header is in the first section's, which most writers put last.
static void read_large_counts(struct cursor in, struct file_header *header)
{
    size_t word = in.model.pointer_size;
    cursor_seek(&in, header->sections_offset);
    cursor_skip(&in, 2 * sizeof(uint32_t) + 3 * word);
    uint64_t sections = cursor_pointer(&in);
    cursor_u32(&in); // the link
    uint32_t segments = cursor_u32(&in);
    bool is_there = header->sections_offset && !in.overrun;
    if (header->sections_offset && !header->section_count)
        header->section_count = is_there ? MIN(sections, UINT32_MAX) : 1;
    if (header->segment_count == PN_XNUM) {
        header->is_count_lost = !is_there;
        header->segment_count = is_there ? segments : PN_XNUM;
    }
}

static struct error *read_file_header(struct span file, struct core_layout *layout,
                                      struct file_header *header)
{
    if (!elf_has_magic(file))
        return error_new(ERROR_BAD_DATA, "it is not an ELF file");
    struct cursor in = {.bytes = file};
    const uint8_t *identity = cursor_bytes(&in, EI_NIDENT).data;
    if (!identity || (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64))
        return damaged();
    bool is_wide = identity[EI_CLASS] == ELFCLASS64;
    in.model = layout->model = (struct data_model){is_wide ? 8 : 4, identity[EI_DATA] == ELFDATA2MSB};
    layout->os_abi = identity[EI_OSABI];
    unsigned type = cursor_u16(&in);
    layout->machine = cursor_u16(&in);
    cursor_skip(&in, sizeof(uint32_t) + in.model.pointer_size); // the version and the entry point
    header->segments_offset = cursor_pointer(&in);
    header->sections_offset = cursor_pointer(&in);
    cursor_skip(&in, sizeof(uint32_t) + sizeof(uint16_t)); // the flags and this header's size
    header->segment_size = cursor_u16(&in);
    header->segment_count = cursor_u16(&in);
    header->section_size = cursor_u16(&in);
    header->section_count = cursor_u16(&in);
    layout->names_sections = cursor_u16(&in) != SHN_UNDEF;
    if (in.overrun)
        return damaged();
    if (type != ET_CORE)
        return error_new(ERROR_BAD_DATA, "it is a program or a library");
    read_large_counts(in, header);
    if (!header->segment_count || header->segment_size != (is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
        return damaged();
    return header->segment_count > MAX_CORE_SEGMENTS ? too_many_segments() : NULL;
}

static unsigned read_segment(struct cursor *in, struct core_segment *segment)
{
    bool is_wide = in->model.pointer_size == 8;
    unsigned type = cursor_u32(in);
    segment->flags = is_wide ? cursor_u32(in) : 0;
    segment->offset = cursor_pointer(in);
    segment->start = cursor_pointer(in);
    cursor_pointer(in); // the physical address
    segment->promised = cursor_pointer(in);
    segment->end = segment->start + cursor_pointer(in);
    if (!is_wide)
        segment->flags = cursor_u32(in);
    segment->alignment = (uint32_t)cursor_pointer(in);
    size_t offset = (size_t)MIN(segment->offset, in->bytes.size);
    segment->stored =
        (struct span){in->bytes.data + offset, (size_t)MIN(segment->promised, in->bytes.size - offset)};
    return type;
}

static void clip(struct core_segment *segment, uint64_t end)
{
    segment->end = MIN(segment->end, end);
    segment->promised = MIN(segment->promised, segment->end - segment->start);
    segment->stored.size = (size_t)MIN(segment->stored.size, segment->promised);
}

static struct error *read_segments(struct span file, const struct file_header *header,
                                   struct core_layout *layout)
{
    struct cursor in = {.bytes = file, .model = layout->model};
    cursor_seek(&in, header->segments_offset);
    // Where their count is lost, the headers end where the first contents begin.
    uint64_t contents = UINT64_MAX;
    for (uint64_t i = 0;
         header->is_count_lost ? in.position + header->segment_size <= contents : i < header->segment_count;
         i++) {
        struct core_segment segment;
        unsigned type = read_segment(&in, &segment);
        layout->lacks_headers = in.overrun;
        if (in.overrun)
            return promise_bytes(layout, file.size, 1);
        if (i == MAX_CORE_SEGMENTS)
            return too_many_segments();
        if (type != PT_NOTE && type != PT_LOAD)
            continue;
        TRY(promise_bytes(layout, segment.offset, segment.promised));
        contents = segment.promised ? MIN(contents, segment.offset) : contents;
        if (type == PT_NOTE)
            TRY(vector_push(&layout->notes, segment));
        else if (segment.start < segment.end)
            TRY(vector_push(&layout->memory, segment));
    }
    return NULL;
}

struct error *core_layout_parse(struct span file, struct core_layout *layout)
{
    *layout = (struct core_layout){0};
    struct file_header header = {0};
    TRY(read_file_header(file, layout, &header));
    TRY(promise_bytes(layout, header.segments_offset, header.segment_count * header.segment_size));
    TRY(promise_bytes(layout, header.sections_offset, header.section_count * header.section_size));
    TRY(read_segments(file, &header, layout));
    vector_sort(&layout->memory);
    for (size_t i = 0; i < layout->memory.count; i++) {
        struct core_segment *segment = &layout->memory.items[i];
        clip(segment, i + 1 < layout->memory.count ? segment[1].start : UINT64_MAX);
    }
    return NULL;
}

void core_layout_deinit(struct core_layout *layout)
{
    vector_deinit(&layout->memory);
    vector_deinit(&layout->notes);
}

struct span core_layout_stored(const struct core_layout *layout, uint64_t address)
{
    const struct core_segment *segment = vector_floor(&layout->memory, address);
    if (!segment || address - segment->start >= segment->stored.size)
        return (struct span){0};
    size_t offset = (size_t)(address - segment->start);
    return (struct span){segment->stored.data + offset, segment->stored.size - offset};
}

uint64_t core_layout_count_stored(const struct core_layout *layout, uint64_t start, uint64_t end)
{
    const struct core_segment *first = vector_floor(&layout->memory, start);
    uint64_t count = 0;
    for (size_t i = first ? (size_t)(first - layout->memory.items) : 0;
         i < layout->memory.count && layout->memory.items[i].start < end; i++) {
        const struct core_segment *segment = &layout->memory.items[i];
        uint64_t from = MAX(start, segment->start);
        count += MAX(from, MIN(end, segment->start + segment->stored.size)) - from;
    }
    return count;
}

bool core_layout_promises(const struct core_layout *layout, uint64_t start, uint64_t end)
{
    while (start < end) {
        const struct core_segment *segment = vector_floor(&layout->memory, start);
        if (!segment || start - segment->start >= segment->promised)
            return false;
        start = segment->start + segment->promised;
    }
    return true;
}
