#include "contracts/range_map.h"

#include "base/chain.h"
#include "base/first_error.h"
#include "contracts/reader.h"

enum {
    BITS_PER_LEVEL = 8,
    ENTRIES_PER_LEVEL = 1 << BITS_PER_LEVEL,
    MAX_TABLES = 1 << 14,
    RESERVATION_BITS = 16
};
enum { FLAG_COLLECTIBLE = 0x1, FLAG_CODE_HEAP = 0x2, FLAG_RANGE_LIST = 0x4, FLAG_INTERPRETER = 0x8 };

struct map_shape {
    unsigned levels;
    unsigned chunk_bits;
};

static struct map_shape shape_of(const struct reader *in)
{
    return pointer_size(in) == sizeof(uint64_t) ? (struct map_shape){5, 17} : (struct map_shape){2, 16};
}

// Bit 0 of every link marks what is collectible.
static uint64_t untagged(uint64_t link)
{
    return link & ~(uint64_t)1;
}

static uint64_t top_table(struct reader *in)
{
    return field_address(in, layout_value(in, Global_ExecutionManagerCodeRangeMapAddress),
                         RangeSectionMap_TopLevelData);
}

static struct range_section read_section(struct reader *in, uint64_t address)
{
    if (read_field(in, address, RangeSection_NextForDelete))
        return (struct range_section){0};
    uint64_t flags = read_field(in, address, RangeSection_Flags);
    struct range_section section = {
        .address = address,
        .collectible = flags & FLAG_COLLECTIBLE,
        .start = read_field(in, address, RangeSection_RangeBegin),
        .end = read_field(in, address, RangeSection_RangeEndOpen),
        .jit_manager = read_field(in, address, RangeSection_JitManager),
    };
    if (flags & FLAG_RANGE_LIST) {
        section.kind = SECTION_STUBS;
    } else if (flags & (FLAG_CODE_HEAP | FLAG_INTERPRETER)) {
        section.kind = flags & FLAG_INTERPRETER ? SECTION_INTERPRETER_HEAP : SECTION_CODE_HEAP;
        section.heap_node = read_field(in, address, RangeSection_HeapList);
    } else {
        section.kind = SECTION_READY_TO_RUN;
        section.module = read_field(in, address, RangeSection_R2RModule);
    }
    return section;
}

static struct error *walk_to_section(struct runtime *runtime, uint64_t address, struct range_section *section)
{
    *section = (struct range_section){0};
    READER(in, runtime);
    struct map_shape shape = shape_of(&in);
    uint64_t link = top_table(&in);
    for (unsigned level = shape.levels; level-- && link;) {
        uint64_t index = (address >> (shape.chunk_bits + level * BITS_PER_LEVEL)) % ENTRIES_PER_LEVEL;
        link = untagged(read_element(&in, link, index));
    }
    struct chain chain = {.name = "a list of code ranges"};
    for (; link && !section->kind; link = untagged(read_field(&in, link, RangeSectionFragment_Next))) {
        TRY(chain_step(&chain, link));
        if (address >= read_field(&in, link, RangeSectionFragment_RangeBegin) &&
            address < read_field(&in, link, RangeSectionFragment_RangeEndOpen))
            *section = read_section(&in, read_field(&in, link, RangeSectionFragment_RangeSection));
    }
    return reader_finish(&in);
}

struct error *range_section_find(struct runtime *runtime, uint64_t address, struct range_section *section)
{
    // The runtime reserves code in blocks of 64 KiB, so a block seldom has a second section.
    uint64_t block = address >> RESERVATION_BITS;
    const struct range_section *known = map_get(&runtime->caches[CACHE_SECTIONS], block);
    if (known && address >= known->start && address < known->end) {
        *section = *known;
        return NULL;
    }
    TRY(walk_to_section(runtime, address, section));
    if (known || !section->kind)
        return NULL;
    return runtime_remember(runtime, CACHE_SECTIONS, block, section, sizeof *section, &known);
}

struct walk {
    struct reader *in;
    struct map seen;
    unsigned tables;
    range_section_list *sections;
    struct error *gap; // a mini dump has only the parts of the map that its stacks need
};

static struct error *add_fragments(struct walk *walk, uint64_t fragment)
{
    struct chain chain = {.name = "a list of code ranges"};
    for (; fragment; fragment = untagged(read_field(walk->in, fragment, RangeSectionFragment_Next))) {
        TRY(chain_step(&chain, fragment));
        uint64_t address = read_field(walk->in, fragment, RangeSectionFragment_RangeSection);
        if (map_get(&walk->seen, address))
            continue;
        TRY(map_put(&walk->seen, address, walk));
        struct range_section section = read_section(walk->in, address);
        TRY(reader_finish(walk->in));
        if (section.kind)
            TRY(vector_push(walk->sections, section));
    }
    return NULL;
}

static struct error *add_table(struct walk *walk, uint64_t table, unsigned level)
{
    if (++walk->tables > MAX_TABLES)
        return error_new(ERROR_BAD_DATA, "the map of code ranges is damaged: it has over %d tables",
                         MAX_TABLES);
    for (unsigned index = 0; index < ENTRIES_PER_LEVEL; index++) {
        uint64_t link = untagged(read_element(walk->in, table, index));
        struct error *error = NULL;
        if (link)
            error = level > 1 ? add_table(walk, link, level - 1) : add_fragments(walk, link);
        error = error ? error : reader_finish(walk->in);
        TRY(error && error->code == ERROR_UNREADABLE ? first_error_keep(&walk->gap, error) : error);
    }
    return NULL;
}

struct error *range_sections_list(struct runtime *runtime, range_section_list *sections)
{
    READER(in, runtime);
    struct walk walk = {.in = &in, .sections = sections};
    struct error *error = add_table(&walk, top_table(&in), shape_of(&in).levels);
    map_deinit(&walk.seen);
    CLEANUP(error_cleanup) struct error *gap = walk.gap;
    return error ? error : TAKE(gap);
}
