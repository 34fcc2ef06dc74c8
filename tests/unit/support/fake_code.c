#include "support/fake_code.h"

static size_t word_size(void)
{
    return memory_model().pointer_size;
}

static uint64_t read_link(uint64_t slot)
{
    return memory_read_uint(slot, word_size());
}

// The slot of the last level that covers `address`. Missing tables are made, and linked with `tag`.
static uint64_t chunk_slot(uint64_t address, unsigned tag)
{
    // Bits 56 to 17, or 31 to 16, eight to a level.
    unsigned shift = word_size() == 8 ? 49 : 24;
    unsigned last_shift = word_size() == 8 ? 17 : 16;
    for (uint64_t table = fake_range_map();; shift -= 8) {
        uint64_t slot = table + (address >> shift & 0xff) * word_size();
        if (shift == last_shift)
            return slot;
        if (!read_link(slot)) {
            uint64_t next = memory_reserve();
            memory_zero(next, 256 * word_size());
            memory_write_pointer(slot, next | tag);
        }
        table = read_link(slot) & ~UINT64_C(1);
    }
}

uint64_t fake_section_add(uint64_t start, uint64_t end, unsigned flags)
{
    uint64_t section = memory_reserve();
    put_pointer(section, "RangeSection.RangeBegin", start);
    put_pointer(section, "RangeSection.RangeEndOpen", end);
    put_pointer(section, "RangeSection.NextForDelete", 0);
    put_pointer(section, "RangeSection.JitManager", 0);
    put_pointer(section, "RangeSection.HeapList", 0);
    put_pointer(section, "RangeSection.R2RModule", 0);
    put_uint(section, "RangeSection.Flags", flags, 4);

    unsigned tag = flags & RANGE_COLLECTIBLE;
    uint64_t chunk_size = word_size() == 8 ? 1 << 17 : 1 << 16;
    for (uint64_t chunk = start - start % chunk_size; chunk < end; chunk += chunk_size) {
        uint64_t slot = chunk_slot(chunk, tag);
        uint64_t fragment = memory_reserve();
        put_pointer(fragment, "RangeSectionFragment.RangeBegin", start);
        put_pointer(fragment, "RangeSectionFragment.RangeEndOpen", end);
        put_pointer(fragment, "RangeSectionFragment.RangeSection", section);
        put_pointer(fragment, "RangeSectionFragment.Next", read_link(slot));
        memory_write_pointer(slot, fragment | tag);
    }
    return section;
}

uint64_t fake_first_fragment(uint64_t address)
{
    return read_link(chunk_slot(address, 0)) & ~UINT64_C(1);
}

void fake_nibbles_add(uint64_t units, uint64_t offset, uint64_t size)
{
    uint64_t first = units + offset / 256 * 4;
    uint64_t nibble = 1 + offset % 32 / 4;
    memory_write_uint(first, memory_read_uint(first, 4) | nibble << (28 - offset % 256 / 32 * 4), 4);
    for (uint64_t unit = offset / 256 + 1; (unit + 1) * 256 <= offset + size; unit++)
        memory_write_uint(units + unit * 4, (offset & ~UINT64_C(0xf)) + 9 + ((offset & 0xf) >> 2), 4);
}

size_t encode_gc_info(uint8_t into[8], uint32_t length, bool is_fat)
{
    // Every flag is set, so that a decoder that takes one for a part of the length is caught.
    uint64_t bits = is_fat ? 0x7ff : 0x2;
    size_t count = is_fat ? 11 : 2;
    do {
        bits |= (uint64_t)((length & 0xff) | (length > 0xff ? 0x100 : 0)) << count;
        count += 9;
    } while (length >>= 8);
    encode_uint(into, bits, 8, false);
    return (count + 7) / 8;
}

static void put_bookkeeping(const struct fake_heap *heap, uint8_t type)
{
    put_uint(heap->address, "CodeHeap.HeapType", type, 1);
    if (type == HEAP_TYPE_LOADER) {
        uint64_t inner = heap->address + offset_of("LoaderCodeHeap.LoaderHeap");
        put_pointer(inner, "ExplicitControlLoaderHeap.AllocPtr", heap->start + FAKE_HEAP_ALLOCATED);
        put_pointer(inner, "ExplicitControlLoaderHeap.CommittedEnd", heap->start + FAKE_HEAP_COMMITTED);
        put_pointer(inner, "ExplicitControlLoaderHeap.ReservedEnd", heap->start + FAKE_HEAP_SIZE);
    } else if (type == HEAP_TYPE_HOST) {
        put_pointer(heap->address, "HostCodeHeap.BaseAddress", heap->start);
        put_pointer(heap->address, "HostCodeHeap.CurrentAddress", heap->start + FAKE_HEAP_COMMITTED);
        put_pointer(heap->address, "HostCodeHeap.FreeList", 0);
    }
}

struct fake_heap fake_heap_add(uint64_t manager, uint8_t type, unsigned flags)
{
    struct fake_heap heap = {.is_interpreted = flags & RANGE_INTERPRETER};
    heap.address = memory_reserve();
    heap.node = memory_reserve();
    heap.start = memory_reserve();
    heap.units = memory_reserve();
    memory_zero(heap.units, (size_t)FAKE_HEAP_SIZE / 256 * 4);
    // The head of the object is readable, as it is in a process, so a wrong supplement finds wrong values.
    memory_zero(heap.address, 128);
    put_bookkeeping(&heap, type);

    put_pointer(heap.node, "CodeHeapListNode.Heap", heap.address);
    put_pointer(heap.node, "CodeHeapListNode.StartAddress", heap.start);
    put_pointer(heap.node, "CodeHeapListNode.EndAddress", heap.start + FAKE_HEAP_ALLOCATED);
    put_pointer(heap.node, "CodeHeapListNode.MapBase", heap.start);
    put_pointer(heap.node, "CodeHeapListNode.HeaderMap", heap.units);
    put_pointer(heap.node, "CodeHeapListNode.Next", get_pointer(manager, "EEJitManager.AllCodeHeaps"));
    put_pointer(manager, "EEJitManager.AllCodeHeaps", heap.node);

    uint64_t section = fake_section_add(heap.start, heap.start + FAKE_HEAP_SIZE, flags | RANGE_CODE_HEAP);
    put_pointer(section, "RangeSection.JitManager", manager);
    put_pointer(section, "RangeSection.HeapList", heap.node);
    return heap;
}

static uint64_t add_block(const struct fake_heap *heap, uint64_t offset, uint32_t size, uint64_t header)
{
    fake_nibbles_add(heap->units, offset, size);
    memory_write_pointer(heap->start + offset - word_size(), header);
    return heap->start + offset;
}

uint64_t fake_body_add(const struct fake_heap *heap, uint64_t offset, uint32_t size, uint64_t method_desc)
{
    uint8_t encoded[8];
    uint64_t gc_info = memory_add(encoded, encode_gc_info(encoded, size, false));
    uint64_t header = memory_reserve();
    if (heap->is_interpreted) {
        put_pointer(header, "InterpreterRealCodeHeader.MethodDesc", method_desc);
        put_pointer(header, "InterpreterRealCodeHeader.GCInfo", gc_info);
    } else {
        put_pointer(header, "RealCodeHeader.MethodDesc", method_desc);
        put_pointer(header, "RealCodeHeader.GCInfo", gc_info);
        put_uint(header, "RealCodeHeader.NumUnwindInfos", 1, 4);
    }
    return add_block(heap, offset, size, header);
}

uint64_t fake_stub_block_add(const struct fake_heap *heap, uint64_t offset, uint32_t size, unsigned code)
{
    return add_block(heap, offset, size, code);
}

uint64_t fake_function_add(const struct fake_heap *heap, uint64_t offset, uint64_t method_desc)
{
    static const uint8_t code[FAKE_FUNCTION_SIZE] = {0x55, 0xe8, 0, 0, 0, 0, 0x5d, 0xc3};
    static const uint8_t unwind_info[] = {1, 1, 1, 0, 1, 0x50, 0, 0};
    uint64_t start = fake_body_add(heap, offset, sizeof code, method_desc);
    memory_write(start, code, sizeof code);
    memory_write(start + sizeof code, unwind_info, sizeof unwind_info);
    uint64_t entry = read_link(start - word_size()) + offset_of("RealCodeHeader.UnwindInfos");
    put_uint(entry, "RuntimeFunction.BeginAddress", offset, 4);
    put_uint(entry, "RuntimeFunction.EndAddress", offset + sizeof code, 4);
    put_uint(entry, "RuntimeFunction.UnwindData", offset + sizeof code, 4);
    return start;
}
