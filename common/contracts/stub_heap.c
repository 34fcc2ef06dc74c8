#include "contracts/stub_heap.h"

#include "contracts/loader_heaps.h"
#include "contracts/reader.h"

enum {
    SIZE_MASK = 0x0fffffff,
    IS_SHUFFLE = 0x10000000,
    IS_WRAPPER = 0x20000000,
    IN_LOADER_HEAP = 0x40000000,
    X64_STUB_ALIGNMENT = 16,
    ARM64_STUB_ALIGNMENT = 8
};

static struct error *get_blocks(struct runtime *runtime, const heap_block_list **result)
{
    *result = map_get(&runtime->caches[CACHE_STUB_HEAPS], 0);
    if (*result)
        return NULL;
    CLEANUP(vector_deinit) address_list allocators = {0};
    CLEANUP(vector_deinit) heap_block_list blocks = {0};
    TRY(loader_allocators_list(runtime, &allocators));
    vector_foreach (allocator, &allocators)
        TRY(loader_heap_blocks(runtime, *allocator, LoaderAllocator_StubHeap, &blocks));
    vector_sort(&blocks);
    heap_block_list kept = {0};
    TRY(runtime_keep_vector(runtime, &kept, &blocks));
    return runtime_remember(runtime, CACHE_STUB_HEAPS, 0, &kept, sizeof kept, result);
}

struct error *stub_heap_find(struct runtime *runtime, uint64_t address, struct stub *stub)
{
    const heap_block_list *blocks;
    TRY(get_blocks(runtime, &blocks));
    const struct heap_block *block = vector_floor(blocks, address);
    if (!block || address >= block->end)
        return NULL;
    // Stubs follow one another, each after a header. A header that does not fit ends the walk.
    READER(in, runtime);
    uint64_t alignment = runtime->cpu == &cpu_x64 ? X64_STUB_ALIGNMENT : ARM64_STUB_ALIGNMENT;
    for (uint64_t header = block->start; header <= address;) {
        uint64_t word = read_field(&in, header, Stub_SizeAndFlags);
        uint64_t start = header + layout_value(&in, SizeOf_Stub);
        uint32_t size = word & SIZE_MASK;
        if (!(word & IN_LOADER_HEAP) || size > block->end - start)
            break;
        if (address - start < size) {
            *stub = (struct stub){.start = start, .size = size};
            stub->kind = word & IS_SHUFFLE ? STUB_SHUFFLE : word & IS_WRAPPER ? STUB_WRAPPER : STUB_UNKNOWN;
            stub->method_desc = stub->kind == STUB_WRAPPER ? read_field(&in, header, Stub_MethodDesc) : 0;
            break;
        }
        header = (start + size + alignment - 1) / alignment * alignment;
    }
    return reader_finish(&in);
}
