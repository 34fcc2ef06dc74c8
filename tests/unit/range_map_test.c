// The range section map against a plain list of sections, on random layouts.
#include "contracts/range_map.h"
#include "support/fake_code.h"
#include "support/random.h"
#include "support/test.h"

enum {
    CLUSTERS = 4,
    SECTIONS_PER_CLUSTER = 8,
    SECTIONS = CLUSTERS * SECTIONS_PER_CLUSTER,
    SEEDS_PER_MODEL = 10
};

// The kind of a section that is marked for deletion is SECTION_NONE.
static struct range_section add_random_section(uint64_t *random, uint64_t start, uint64_t end)
{
    static const struct {
        unsigned flags;
        enum section_kind kind;
    } kinds[] = {
        {0, SECTION_READY_TO_RUN},
        {RANGE_CODE_HEAP, SECTION_CODE_HEAP},
        {RANGE_STUB_LIST, SECTION_STUBS},
        {RANGE_CODE_HEAP | RANGE_INTERPRETER, SECTION_INTERPRETER_HEAP},
    };
    size_t choice = random_below(random, COUNT_OF(kinds));
    struct range_section section = {.kind = kinds[choice].kind, .start = start, .end = end};
    section.collectible = random_below(random, 2);
    section.jit_manager = memory_reserve();
    section.heap_node = kinds[choice].flags & RANGE_CODE_HEAP ? memory_reserve() : 0;
    section.module = kinds[choice].flags ? 0 : memory_reserve();
    section.address =
        fake_section_add(start, end, kinds[choice].flags | (section.collectible ? RANGE_COLLECTIBLE : 0));
    put_pointer(section.address, "RangeSection.JitManager", section.jit_manager);
    put_pointer(section.address, "RangeSection.HeapList", section.heap_node);
    put_pointer(section.address, "RangeSection.R2RModule", section.module);
    if (!random_below(random, 5)) {
        put_pointer(section.address, "RangeSection.NextForDelete", section.address);
        section.kind = SECTION_NONE;
    }
    return section;
}

// Small sections share chunks and large ones span them. Each cluster starts just below the edge of a
// top-level entry, so that it crosses an edge of every level.
static void build(struct range_section sections[SECTIONS], struct data_model model, int seed)
{
    fake_runtime_init(model);
    uint64_t random = (uint64_t)seed;
    for (uint64_t cluster = 0; cluster < CLUSTERS; cluster++) {
        uint64_t entry = cluster * 64 + 1 + random_below(&random, 62);
        uint64_t next = (entry << (model.pointer_size == 8 ? 49 : 24)) - random_below(&random, 0x60000);
        for (int i = 0; i < SECTIONS_PER_CLUSTER; i++) {
            uint64_t end = next + 1 + random_below(&random, random_below(&random, 3) ? 0x3000 : 0x70000);
            if (!random_below(&random, 5))
                end = (end | 0x1ffff) + 1;
            *sections++ = add_random_section(&random, next, end);
            next = end + (random_below(&random, 2) ? random_below(&random, 0x8000) : 0);
        }
    }
}

static bool is_same(const struct range_section *a, const struct range_section *b)
{
    return a->kind == b->kind && a->address == b->address && a->start == b->start && a->end == b->end &&
           a->collectible == b->collectible && a->jit_manager == b->jit_manager &&
           a->heap_node == b->heap_node && a->module == b->module;
}

static void check_address(struct runtime *runtime, const struct range_section sections[SECTIONS],
                          uint64_t address, int seed)
{
    struct range_section expected = {0};
    for (size_t i = 0; i < SECTIONS; i++) {
        if (sections[i].kind && address >= sections[i].start && address < sections[i].end)
            expected = sections[i];
    }
    struct range_section found;
    const struct error *error = range_section_find(runtime, address, &found);
    require(!error, "seed %d: %s", seed, error->message);
    require(is_same(&found, &expected),
            "seed %d: 0x%" PRIx64 " gave the section 0x%" PRIx64 ", expected 0x%" PRIx64, seed, address,
            found.address, expected.address);
}

TEST_EACH(an_address_finds_its_section, MODEL_COUNT)
{
    for (int seed = _i * SEEDS_PER_MODEL; seed < (_i + 1) * SEEDS_PER_MODEL; seed++) {
        struct range_section sections[SECTIONS];
        build(sections, all_models[_i], seed);
        struct runtime *runtime = fake_runtime_open();
        for (const struct range_section *section = sections; section < sections + SECTIONS; section++) {
            // The last has the same index at every level, but lies beyond what the map covers.
            const uint64_t edges[] = {section->start - 1, section->end - 1, section->end,
                                      section->start | UINT64_C(1) << 60};
            for (size_t i = 0; i < COUNT_OF(edges); i++)
                check_address(runtime, sections, edges[i], seed);
            for (uint64_t address = section->start; address < section->end; address += 0x7fff)
                check_address(runtime, sections, address, seed);
        }
        check_address(runtime, sections, 0, seed);
        check_address(runtime, sections, UINT64_MAX, seed);
    }
}

TEST_EACH(the_list_has_each_live_section_once, MODEL_COUNT)
{
    for (int seed = _i * SEEDS_PER_MODEL; seed < (_i + 1) * SEEDS_PER_MODEL; seed++) {
        struct range_section sections[SECTIONS];
        build(sections, all_models[_i], seed);
        CLEANUP(vector_deinit) range_section_list listed = {0};
        const struct error *error = range_sections_list(fake_runtime_open(), &listed);
        require(!error, "seed %d: %s", seed, error->message);
        size_t live = 0;
        for (size_t i = 0; i < SECTIONS; i++) {
            size_t times = 0;
            vector_foreach (section, &listed)
                times += is_same(section, &sections[i]);
            require(times == (sections[i].kind ? 1 : 0), "seed %d: section %zu is listed %zu times", seed, i,
                    times);
            live += times;
        }
        require(listed.count == live, "seed %d: %zu are listed, not %zu", seed, listed.count, live);
    }
}

TEST(a_section_marked_for_deletion_does_not_hide_its_successor)
{
    fake_runtime_init(x64_model);
    uint64_t live = fake_section_add(0x40000, 0x41000, RANGE_STUB_LIST);
    uint64_t dead = fake_section_add(0x40000, 0x41000, RANGE_STUB_LIST | RANGE_COLLECTIBLE);
    put_pointer(dead, "RangeSection.NextForDelete", dead);
    struct range_section found;
    assert_ok(range_section_find(fake_runtime_open(), 0x40800, &found));
    ck_assert_uint_eq(found.address, live);
}

TEST(a_cyclic_fragment_list_is_an_error)
{
    fake_runtime_init(x64_model);
    fake_section_add(0x40000, 0x41000, RANGE_STUB_LIST);
    uint64_t last = fake_first_fragment(0x40000);
    fake_section_add(0x42000, 0x43000, RANGE_STUB_LIST);
    put_pointer(last, "RangeSectionFragment.Next", fake_first_fragment(0x40000));
    struct runtime *runtime = fake_runtime_open();
    struct range_section found;
    assert_fails(range_section_find(runtime, 0x44000, &found), ERROR_BAD_DATA, "cyclic");
    CLEANUP(vector_deinit) range_section_list listed = {0};
    assert_fails(range_sections_list(runtime, &listed), ERROR_BAD_DATA, "cyclic");
}

TEST(an_absent_table_is_not_an_empty_one)
{
    fake_runtime_init(x64_model);
    memory_write_pointer(fake_range_map(), memory_reserve());
    struct runtime *runtime = fake_runtime_open();
    struct range_section found;
    assert_fails(range_section_find(runtime, 0x44000, &found), ERROR_UNREADABLE, "0x");
    CLEANUP(vector_deinit) range_section_list listed = {0};
    assert_fails(range_sections_list(runtime, &listed), ERROR_UNREADABLE, "0x");
}
