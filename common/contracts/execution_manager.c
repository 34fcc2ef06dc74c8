#include "contracts/execution_manager.h"

#include "contracts/feature_checks.h"
#include "contracts/nibble_map.h"
#include "contracts/ready_to_run.h"
#include "contracts/unwind_info.h"
#include "image/gc_info.h"

enum { OLDEST_GC_INFO = 4, NEWEST_GC_INFO = 5, MAX_FUNCLETS = 1 << 16 };

struct error *execution_manager_check(struct runtime *runtime)
{
    if (!cpu_named(runtime->architecture)) {
        return error_new(
            ERROR_UNSUPPORTED,
            "this runtime's CPU is %s, and this clrlens reads x64 and arm64 code only. Use dotnet-dump",
            runtime->architecture);
    }
    const struct target_info *about = target_about(runtime->target);
    if (!about->core_path && runtime->cpu != &cpu_x64)
        return error_new(
            ERROR_UNSUPPORTED,
            "clrlens reads the code and stacks of %s processes from dumps only, and cannot trace or "
            "profile them. Take a dump with createdump or gcore",
            runtime->architecture);
    if (about->core_path && about->machine != runtime->cpu->machine)
        return error_new(ERROR_BAD_DATA, "the dump's header names another CPU than its %s runtime",
                         runtime->architecture);
    READER(in, runtime);
    unsigned version = (unsigned)layout_value(&in, Global_GCInfoVersion);
    if (version < OLDEST_GC_INFO || version > NEWEST_GC_INFO)
        return error_new(ERROR_UNSUPPORTED,
                         "this runtime has the unknown GC info format %u. Get a newer clrlens", version);
    return reader_finish(&in);
}

struct error *code_length_from_gc_info(struct runtime *runtime, uint64_t address, uint32_t *length)
{
    uint8_t bytes[GC_INFO_LENGTH_BYTES];
    CLEANUP(error_cleanup) struct error *error = fallback_read(runtime->files, address, bytes, sizeof bytes);
    if (!error)
        return gc_info_code_length(runtime->cpu, (struct span){bytes, sizeof bytes}, length);
    if (error_is_fatal(error))
        return TAKE(error);
    // A short GC info can lie at the very end of what is readable.
    for (size_t size = sizeof bytes - 1; size; size--) {
        struct error *shorter = target_read(runtime->target, address, bytes, size);
        if (!shorter)
            shorter = gc_info_code_length(runtime->cpu, (struct span){bytes, size}, length);
        if (!shorter)
            return NULL;
        TRY(error_unless_fatal(shorter));
    }
    return TAKE(error);
}

static uint64_t real_code_header(struct reader *in, uint64_t start)
{
    return read_pointer(in, start - pointer_size(in));
}

struct error *code_block_at(struct runtime *runtime, const struct range_section *section, uint64_t start,
                            struct code_block *block)
{
    *block = (struct code_block){.kind = BLOCK_METHOD, .section = *section, .start = start};
    READER(in, runtime);
    uint64_t header = real_code_header(&in, start);
    if (header <= layout_value(&in, Global_StubCodeBlockLast)) {
        block->kind = BLOCK_HEAP_STUBS;
        block->stub_code = header;
        return reader_finish(&in);
    }
    block->header = header;
    bool interpreted = section->kind == SECTION_INTERPRETER_HEAP;
    block->method_desc = read_field(
        &in, header, interpreted ? InterpreterRealCodeHeader_MethodDesc : RealCodeHeader_MethodDesc);
    block->gc_info =
        read_field(&in, header, interpreted ? InterpreterRealCodeHeader_GCInfo : RealCodeHeader_GCInfo);
    TRY(reader_finish(&in));
    return code_length_from_gc_info(runtime, block->gc_info, &block->size);
}

// The first unwind info is the method's own; each later one begins a funclet, or goes on with a very long
// function.
static uint64_t find_funclet(struct reader *in, const struct code_block *block)
{
    uint64_t count = MIN(read_field(in, block->header, RealCodeHeader_NumUnwindInfos), MAX_FUNCLETS);
    if (count < 2)
        return 0;
    uint64_t functions = field_address(in, block->header, RealCodeHeader_UnwindInfos);
    uint64_t first = read_field(in, functions, RuntimeFunction_BeginAddress);
    for (uint64_t i = count - 1; i; i--) {
        uint64_t function = functions + i * layout_value(in, SizeOf_RuntimeFunction);
        uint64_t offset = read_field(in, function, RuntimeFunction_BeginAddress) - first;
        if (offset > block->offset)
            continue;
        if (in->runtime->cpu == &cpu_x64 ||
            !unwind_info_continues(in, block->start - first +
                                           read_field(in, function, RuntimeFunction_UnwindData)))
            return block->start + offset;
    }
    return 0;
}

// Stubs have no recorded size, so theirs includes the padding before the next block's header.
static uint64_t end_of_block(struct reader *in, const struct nibble_map *map, const struct code_block *block)
{
    if (block->kind == BLOCK_METHOD)
        return block->start + block->size;
    uint64_t next = nibble_map_next(in, map, block->start + 1);
    return next ? next - pointer_size(in) : map->end;
}

static struct error *find_in_heap(struct runtime *runtime, uint64_t address, struct code_block *block)
{
    READER(in, runtime);
    struct range_section section = block->section;
    struct nibble_map map = nibble_map_of(&in, section.heap_node);
    uint64_t start = nibble_map_find(&in, &map, address);
    if (!start || in.error)
        return reader_finish(&in);
    TRY(code_block_at(runtime, &section, start, block));
    if (address >= end_of_block(&in, &map, block)) {
        *block = (struct code_block){.kind = BLOCK_GAP, .section = section};
        return reader_finish(&in);
    }
    if (block->kind != BLOCK_METHOD)
        return reader_finish(&in);
    block->offset = (uint32_t)(address - start);
    if (section.kind == SECTION_CODE_HEAP)
        block->funclet_start = find_funclet(&in, block);
    return reader_finish(&in);
}

struct error *code_block_find(struct runtime *runtime, uint64_t address, struct code_block *block)
{
    *block = (struct code_block){.kind = BLOCK_GAP};
    TRY(feature_require(runtime, FEATURE_CODE_LOOKUP));
    TRY(range_section_find(runtime, address, &block->section));
    switch (block->section.kind) {
    case SECTION_CODE_HEAP:
    case SECTION_INTERPRETER_HEAP:
        return find_in_heap(runtime, address, block);
    case SECTION_READY_TO_RUN:
        return ready_to_run_find(runtime, address, block);
    case SECTION_STUBS:
        block->kind = BLOCK_RANGE_STUBS;
        return NULL;
    case SECTION_NONE:
        block->kind = BLOCK_OUTSIDE;
    }
    return NULL;
}
