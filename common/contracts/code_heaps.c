#include "contracts/code_heaps.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/nibble_map.h"

#include <inttypes.h>

enum { TYPE_LOADER = 0, TYPE_HOST = 1, CODE_TYPE_IL = 0, CODE_TYPE_INTERPRETED = 2, MAX_HEAPS = 1 << 20 };

// .NET 10 does not publish the manager, but each code heap's section points to it.
static struct error *find_manager_by_section(struct runtime *runtime, uint64_t *manager)
{
    CLEANUP(vector_deinit) range_section_list sections = {0};
    TRY(range_sections_list(runtime, &sections));
    vector_foreach (section, &sections) {
        if (section->kind == SECTION_CODE_HEAP)
            *manager = section->jit_manager;
    }
    return NULL;
}

static struct error *read_manager(struct runtime *runtime, enum manager_kind kind,
                                  struct jit_manager *manager)
{
    *manager = (struct jit_manager){.code_type = kind == MANAGER_JIT ? CODE_TYPE_IL : CODE_TYPE_INTERPRETED};
    READER(in, runtime);
    enum layout_entry variable =
        kind == MANAGER_JIT ? Global_EEJitManagerAddress : Global_InterpreterJitManagerAddress;
    if (reader_has(&in, variable))
        manager->address = read_variable(&in, variable);
    else if (kind == MANAGER_JIT)
        TRY(find_manager_by_section(runtime, &manager->address));
    if (manager->address)
        manager->heap_list = read_field(&in, manager->address, EEJitManager_AllCodeHeaps);
    return reader_finish(&in);
}

struct error *jit_manager_read(struct runtime *runtime, enum manager_kind kind, struct jit_manager *manager)
{
    TRY(feature_require(runtime, FEATURE_CODE_HEAPS));
    return read_manager(runtime, kind, manager);
}

struct error *code_heap_nodes(struct runtime *runtime, const struct jit_manager *manager, address_list *nodes)
{
    // A set, not a chain, so that no heap is listed twice before a cycle shows.
    CLEANUP(map_deinit) struct map seen = {0};
    READER(in, runtime);
    for (uint64_t node = manager->heap_list; node && seen.count < MAX_HEAPS;) {
        if (map_get(&seen, node))
            return chain_cycle_error("the list of code heaps", node);
        TRY(map_put(&seen, node, nodes));
        uint64_t next = read_field(&in, node, CodeHeapListNode_Next);
        TRY(error_context(reader_finish(&in), "the list of code heaps is cut short"));
        TRY(vector_push(nodes, node));
        node = next;
    }
    return seen.count < MAX_HEAPS ? NULL : error_new(ERROR_BAD_DATA, "the list of code heaps has no end");
}

static enum heap_kind read_kind(struct reader *in, const struct code_heap *heap)
{
    if (reader_has(in, CodeHeap_HeapType)) {
        uint64_t type = read_field(in, heap->address, CodeHeap_HeapType);
        return type == TYPE_LOADER ? HEAP_LOADER : type == TYPE_HOST ? HEAP_HOST : HEAP_UNKNOWN;
    }
    // Without a type byte, each kind is known by what it points back to.
    if (read_field(in, heap->address, HostCodeHeap_Node) == heap->node &&
        read_field(in, heap->address, HostCodeHeap_JitManager) == heap->section.jit_manager)
        return HEAP_HOST;
    uint64_t loader_heap = field_address(in, heap->address, LoaderCodeHeap_LoaderHeap);
    return read_field(in, loader_heap, ExplicitControlLoaderHeap_ReservedEnd) == heap->end ? HEAP_LOADER
                                                                                           : HEAP_UNKNOWN;
}

struct error *code_heap_read(struct runtime *runtime, uint64_t node, struct code_heap *heap)
{
    READER(in, runtime);
    struct nibble_map map = nibble_map_of(&in, node);
    *heap = (struct code_heap){.node = node, .address = read_field(&in, node, CodeHeapListNode_Heap)};
    TRY(reader_finish(&in));
    TRY(range_section_find(runtime, map.start, &heap->section));
    if (heap->section.heap_node != node || map.end > heap->section.end)
        return error_new(ERROR_BAD_DATA,
                         "the list node at 0x%" PRIx64 " does not describe a registered code heap", node);
    heap->start = heap->section.start;
    heap->end = heap->section.end;
    heap->kind = read_kind(&in, heap);
    if (heap->kind == HEAP_LOADER) {
        heap->loader_heap = field_address(&in, heap->address, LoaderCodeHeap_LoaderHeap);
    } else if (heap->kind == HEAP_HOST) {
        heap->base_address = read_field(&in, heap->address, HostCodeHeap_BaseAddress);
        heap->current_address = read_field(&in, heap->address, HostCodeHeap_CurrentAddress);
        // The section leaves out the header of the heap's first block.
        if (heap->base_address >= map.base && heap->base_address < heap->start)
            heap->start = heap->base_address;
    }
    return reader_finish(&in);
}

static struct error *misfit(const struct code_heap *heap)
{
    return error_new(ERROR_BAD_DATA,
                     "the bookkeeping of the code heap at 0x%" PRIx64 " does not match its range",
                     heap->address);
}

static struct error *read_loader_usage(struct reader *in, const struct code_heap *heap,
                                       struct heap_usage *usage)
{
    usage->used = read_field(in, heap->loader_heap, ExplicitControlLoaderHeap_AllocPtr) - heap->start;
    usage->committed =
        read_field(in, heap->loader_heap, ExplicitControlLoaderHeap_CommittedEnd) - heap->start;
    uint64_t end = read_field(in, heap->loader_heap, ExplicitControlLoaderHeap_ReservedEnd);
    TRY(reader_finish(in));
    return end == heap->end ? NULL : misfit(heap);
}

static struct error *read_host_usage(struct reader *in, const struct code_heap *heap,
                                     struct heap_usage *usage)
{
    usage->used = usage->committed = heap->current_address - heap->start;
    // Free blocks are listed in the order of their addresses, which also rules out a cycle.
    uint64_t previous_end = heap->start;
    uint64_t block = read_field(in, heap->address, HostCodeHeap_FreeList);
    for (; block; block = read_field(in, block, HostCodeHeapBlock_Next)) {
        if (block < previous_end || block >= heap->current_address)
            return misfit(heap);
        uint64_t size = read_field(in, block, HostCodeHeapBlock_Size);
        TRY(reader_finish(in));
        if (!size || size > heap->current_address - block)
            return misfit(heap);
        usage->used -= size;
        usage->free_blocks++;
        usage->largest_free = MAX(usage->largest_free, size);
        previous_end = block + size;
    }
    TRY(reader_finish(in));
    return heap->base_address == heap->start ? NULL : misfit(heap);
}

static struct error *read_usage(struct runtime *runtime, const struct code_heap *heap,
                                struct heap_usage *usage)
{
    *usage = (struct heap_usage){0};
    READER(in, runtime);
    if (heap->kind == HEAP_UNKNOWN)
        return error_new(ERROR_UNSUPPORTED,
                         "the code heap at 0x%" PRIx64 " is of an unknown kind, so its usage is not counted",
                         heap->address);
    TRY(heap->kind == HEAP_LOADER ? read_loader_usage(&in, heap, usage) : read_host_usage(&in, heap, usage));
    return usage->used <= usage->committed && usage->committed <= heap->end - heap->start ? NULL
                                                                                          : misfit(heap);
}

struct error *code_heap_usage(struct runtime *runtime, const struct code_heap *heap, struct heap_usage *usage)
{
    TRY(feature_require(runtime, FEATURE_HEAP_USAGE));
    return read_usage(runtime, heap, usage);
}

struct error *code_heap_methods(struct runtime *runtime, const struct code_heap *heap, address_list *starts)
{
    READER(in, runtime);
    struct nibble_map map = nibble_map_of(&in, heap->node);
    for (uint64_t start = map.start; (start = nibble_map_next(&in, &map, start)); start++) {
        if (read_pointer(&in, start - pointer_size(&in)) > layout_value(&in, Global_StubCodeBlockLast))
            TRY(vector_push(starts, start));
    }
    return reader_finish(&in);
}

struct error *code_heap_of_section(struct runtime *runtime, const struct range_section *section,
                                   uint64_t *heap)
{
    TRY(feature_require(runtime, FEATURE_CODE_HEAPS));
    READER(in, runtime);
    *heap = read_field(&in, section->heap_node, CodeHeapListNode_Heap);
    return reader_finish(&in);
}

typedef struct error *heap_test(struct runtime *runtime, const struct code_heap *heap);

// One sound heap proves a layout. Faults in the others are then damage, and are reported as such.
static struct error *test_until_one_fits(struct runtime *runtime, heap_test *test)
{
    struct jit_manager manager;
    TRY(read_manager(runtime, MANAGER_JIT, &manager));
    CLEANUP(vector_deinit) address_list nodes = {0};
    CLEANUP(error_cleanup) struct error *failure = code_heap_nodes(runtime, &manager, &nodes);
    vector_foreach (node, &nodes) {
        if (failure && error_is_fatal(failure))
            break;
        error_destroy(failure);
        struct code_heap heap;
        failure = code_heap_read(runtime, *node, &heap);
        if (!failure)
            failure = test(runtime, &heap);
        if (!failure)
            break;
    }
    return TAKE(failure);
}

static struct error *test_kind(struct runtime *runtime, const struct code_heap *heap)
{
    (void)runtime;
    return heap->kind == HEAP_UNKNOWN ? misfit(heap) : NULL;
}

static struct error *test_usage(struct runtime *runtime, const struct code_heap *heap)
{
    struct heap_usage usage;
    return read_usage(runtime, heap, &usage);
}

struct error *code_heaps_check(struct runtime *runtime)
{
    if (!layout_uses_supplement(&runtime->layout, FEATURE_CODE_HEAPS))
        return NULL;
    struct jit_manager manager;
    TRY(read_manager(runtime, MANAGER_JIT, &manager));
    // The manager was found through a heap, so its list cannot be empty.
    if (manager.address && !manager.heap_list)
        return error_new(ERROR_BAD_DATA, "the JIT manager at 0x%" PRIx64 " lists none of its heaps",
                         manager.address);
    return test_until_one_fits(runtime, test_kind);
}

struct error *code_heap_usage_check(struct runtime *runtime)
{
    return test_until_one_fits(runtime, test_usage);
}
