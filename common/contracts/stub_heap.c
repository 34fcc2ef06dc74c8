#include "contracts/stub_heap.h"

#include "base/chain.h"
#include "contracts/loader.h"
#include "contracts/reader.h"

enum {
    SIZE_MASK = 0x0fffffff,
    IS_SHUFFLE = 0x10000000,
    IS_WRAPPER = 0x20000000,
    IN_LOADER_HEAP = 0x40000000,
    STUB_ALIGNMENT = 16
};

struct heap_block {
    uint64_t start;
    uint64_t end;
};

typedef VECTOR(struct heap_block) heap_block_list;

static struct error *add_blocks(struct runtime *runtime, uint64_t allocator, heap_block_list *blocks)
{
    READER(in, runtime);
    struct chain chain = {.name = "a stub heap's list of blocks"};
    uint64_t heap = read_field(&in, allocator, LoaderAllocator_StubHeap);
    uint64_t block = heap ? read_field(&in, heap, LoaderHeap_FirstBlock) : 0;
    for (; block; block = read_field(&in, block, LoaderHeapBlock_Next)) {
        TRY(chain_step(&chain, block));
        uint64_t start = read_field(&in, block, LoaderHeapBlock_VirtualAddress);
        TRY(vector_push(
            blocks, (struct heap_block){start, start + read_field(&in, block, LoaderHeapBlock_VirtualSize)}));
    }
    return reader_finish(&in);
}

static struct error *get_blocks(struct runtime *runtime, const heap_block_list **result)
{
    *result = map_get(&runtime->caches[CACHE_STUB_HEAPS], 0);
    if (*result)
        return NULL;
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(vector_deinit) heap_block_list blocks = {0};
    CLEANUP(map_deinit) struct map allocators = {0};
    TRY(modules_list(runtime, &modules));
    vector_foreach (address, &modules) {
        const struct module *module;
        TRY(module_read(runtime, *address, &module));
        if (!map_get(&allocators, module->loader_allocator))
            TRY(add_blocks(runtime, module->loader_allocator, &blocks));
        TRY(map_put(&allocators, module->loader_allocator, address));
    }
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
        header = (start + size + STUB_ALIGNMENT - 1) / STUB_ALIGNMENT * STUB_ALIGNMENT;
    }
    return reader_finish(&in);
}
