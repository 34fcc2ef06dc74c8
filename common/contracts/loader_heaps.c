#include "contracts/loader_heaps.h"

#include "base/chain.h"
#include "contracts/loader.h"
#include "contracts/reader.h"

#include <inttypes.h>

struct error *loader_allocators_list(struct runtime *runtime, address_list *allocators)
{
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    TRY(modules_list(runtime, &modules));
    vector_foreach (address, &modules) {
        const struct module *module;
        TRY(module_read(runtime, *address, &module));
        if (!map_get(&seen, module->loader_allocator))
            TRY(vector_push(allocators, module->loader_allocator));
        TRY(map_put(&seen, module->loader_allocator, &seen));
    }
    return NULL;
}

struct error *loader_heap_blocks(struct runtime *runtime, uint64_t allocator, enum layout_entry heap,
                                 heap_block_list *blocks)
{
    READER(in, runtime);
    struct chain chain = {.name = "a loader heap's list of blocks"};
    uint64_t address = read_field(&in, allocator, heap);
    uint64_t block = address ? read_field(&in, address, LoaderHeap_FirstBlock) : 0;
    for (; block; block = read_field(&in, block, LoaderHeapBlock_Next)) {
        TRY(chain_step(&chain, block));
        uint64_t start = read_field(&in, block, LoaderHeapBlock_VirtualAddress);
        uint64_t size = read_field(&in, block, LoaderHeapBlock_VirtualSize);
        TRY(reader_finish(&in));
        if (!start || size > UINT32_MAX)
            return error_new(ERROR_BAD_DATA, "the loader heap's block at 0x%" PRIx64 " is damaged", block);
        TRY(vector_push(blocks, (struct heap_block){start, start + size}));
    }
    return reader_finish(&in);
}
