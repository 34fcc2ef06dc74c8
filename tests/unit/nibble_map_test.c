// The nibble map against a plain list of blocks, on random layouts.
#include "contracts/nibble_map.h"
#include "support/fake_code.h"
#include "support/random.h"
#include "support/test.h"

enum { HEAP_SIZE = 8192, MAX_BLOCKS = HEAP_SIZE / 32, SEEDS_PER_MODEL = 40 };

struct model {
    uint64_t node;
    uint64_t start;
    uint64_t end;
    size_t count;
    struct block {
        uint64_t start;
        uint64_t end;
    } blocks[MAX_BLOCKS];
};

// Small and large amounts, and those that end on or next to the edge of a unit.
static uint64_t random_distance(uint64_t *random, uint64_t from)
{
    switch (random_below(random, 4)) {
    case 0:
        return 1 + random_below(random, 1200);
    case 1:
        return 256 * (2 + random_below(random, 2)) - from % 256 - 1 + random_below(random, 3);
    default:
        return 1 + random_below(random, 48);
    }
}

static void build(struct model *model, uint64_t seed)
{
    uint64_t random = seed;
    uint64_t units = memory_reserve();
    uint64_t base = memory_reserve();
    *model = (struct model){.node = memory_reserve(), .start = base + random_below(&random, 2) * 40};
    memory_zero(units, (size_t)HEAP_SIZE / 256 * 4);
    for (uint64_t offset = model->start - base;;) {
        uint64_t size = random_distance(&random, offset);
        if (offset + size > HEAP_SIZE)
            break;
        fake_nibbles_add(units, offset, size);
        model->end = base + offset + size;
        model->blocks[model->count++] = (struct block){base + offset, model->end};
        // Code is aligned to four bytes, and a bucket holds at most one start.
        uint64_t gap = random_below(&random, 2) ? random_distance(&random, offset + size) : 0;
        offset = MAX((offset + size + gap + 3) / 4 * 4, offset / 32 * 32 + 32);
    }
    put_pointer(model->node, "CodeHeapListNode.HeaderMap", units);
    put_pointer(model->node, "CodeHeapListNode.MapBase", base);
    put_pointer(model->node, "CodeHeapListNode.StartAddress", model->start);
    put_pointer(model->node, "CodeHeapListNode.EndAddress", model->end);
}

static struct block last_block_from(const struct model *model, uint64_t address)
{
    struct block last = {0};
    for (size_t i = 0; i < model->count && model->blocks[i].start <= address; i++)
        last = model->blocks[i];
    return last;
}

TEST_EACH(every_byte_finds_its_block, MODEL_COUNT)
{
    fake_runtime_init(all_models[_i]);
    READER(in, fake_runtime_open());
    for (int seed = _i * SEEDS_PER_MODEL; seed < (_i + 1) * SEEDS_PER_MODEL; seed++) {
        struct model model;
        build(&model, (uint64_t)seed);
        struct nibble_map map = nibble_map_of(&in, model.node);
        for (uint64_t address = model.start - 64; address < model.end + 64; address++) {
            struct block block = last_block_from(&model, address);
            uint64_t found = nibble_map_find(&in, &map, address);
            // The map records no ends, so in a gap it may give the block before.
            bool is_right =
                address >= model.end ? !found : found == block.start || (address >= block.end && !found);
            require(is_right && !in.error, "seed %d: 0x%" PRIx64 " gave 0x%" PRIx64 ", not 0x%" PRIx64, seed,
                    address, found, block.start);
        }
    }
}

TEST_EACH(enumeration_gives_every_start_in_order, MODEL_COUNT)
{
    fake_runtime_init(all_models[_i]);
    READER(in, fake_runtime_open());
    for (int seed = _i * SEEDS_PER_MODEL; seed < (_i + 1) * SEEDS_PER_MODEL; seed++) {
        struct model model;
        build(&model, (uint64_t)seed);
        struct nibble_map map = nibble_map_of(&in, model.node);
        uint64_t from = model.start;
        for (size_t i = 0; i <= model.count; i++) {
            uint64_t expected = i < model.count ? model.blocks[i].start : 0;
            uint64_t found = nibble_map_next(&in, &map, from);
            require(found == expected && !in.error, "seed %d: block %zu is 0x%" PRIx64 ", not 0x%" PRIx64,
                    seed, i, found, expected);
            from = found + 1;
        }
    }
}

// Worked out from the format, so that the builder and the decoder cannot share a mistake.
TEST(literal_units_decode_as_the_format_says)
{
    fake_runtime_init(x64_model);
    struct nibble_map map = {.units = memory_reserve(), .base = 0x10000, .start = 0x10000, .end = 0x10400};
    memory_write_uint(map.units, 0x30000008, 4);     // starts at 0x08 and 0xfc
    memory_write_uint(map.units + 4, 0x000000fc, 4); // 0xf0 + 9 + 3
    memory_write_uint(map.units + 8, 0x00100000, 4); // a start at 0x240
    READER(in, fake_runtime_open());
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x10007), 0);
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x100fb), 0x10008);
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x10180), 0x100fc);
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x1023f), 0x100fc);
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x10240), 0x10240);
    assert_ok(reader_finish(&in));

    // The fourth unit is absent, which is not the same as empty.
    ck_assert_uint_eq(nibble_map_find(&in, &map, 0x10300), 0);
    assert_fails(reader_finish(&in), ERROR_UNREADABLE, "0x");
    ck_assert_uint_eq(nibble_map_next(&in, &map, 0x10241), 0);
    assert_fails(reader_finish(&in), ERROR_UNREADABLE, "0x");
}
