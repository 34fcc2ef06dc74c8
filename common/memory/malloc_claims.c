// The memory of glibc's malloc, as of version 2.27 on 64 bits. It exports none of its state, so each part is
// taken only if several of its fields agree.
#include "base/cleanup.h"
#include "image/c_library.h"
#include "image/elf_module.h"
#include "memory/claims.h"

enum {
    HEAP_SPAN = 64 << 20, // the size and alignment of the heaps of threads' arenas
    MAX_HEAP_HEADER = 64,
    DEFAULT_MMAP_THRESHOLD = 128 << 10,
    MAX_LIBC_DATA = 1 << 20,
    CHUNK_FLAGS = 0x7,
    CHUNK_FOLLOWS_USED = 0x1,
    CHUNK_IS_MAPPED = 0x2,
    CHUNK_ALIGNMENT = 16,
    MIN_CHUNKS_IN_MAIN_HEAP = 100, // a runtime makes thousands
};

// Places in a malloc_state, in words.
enum { ARENA_TOP = 12, ARENA_NEXT = 270, ARENA_SYSTEM_BYTES = 273, ARENA_WORDS = 275 };

// In malloc_par, the total of the mapped chunks is this many words before the main heap's address.
enum { MAPPED_BYTES_BEFORE_BASE = 2 };

struct heap_header {
    uint64_t arena;
    uint64_t previous;
    uint64_t size;
    uint64_t accessible_size;
};

struct chunk_header {
    uint64_t previous_size;
    uint64_t size;
};

struct stretch {
    uint64_t start;
    uint64_t end;
};

typedef VECTOR(struct stretch) stretch_list;

struct libc_data {
    uint64_t address;
    uint64_t *words;
    size_t count;
};

static void libc_data_deinit(struct libc_data *data)
{
    free(data->words);
}

// What cannot be read is zero.
static struct error *read_or_zero(const struct claims *claims, uint64_t address, void *buffer, size_t size)
{
    struct error *error = target_read(claims->runtime->target, address, buffer, size);
    if (error)
        memset(buffer, 0, size);
    return error_unless_fatal(error);
}

static struct error *claim_part(struct claims *claims, struct stretch part, const char *name)
{
    return claim_range(claims, page_floor(claims, part.start), part.end,
                       (struct region_use){REGION_MALLOC_ARENA, .name = name});
}

static struct error *list_unclaimed(const struct claims *claims, stretch_list *stretches)
{
    vector_foreach (mapping, &claims->mappings->all) {
        if (mapping->is_inaccessible || (mapping->path[0] && strncmp(mapping->path, "[anon:", 6) != 0))
            continue;
        for (uint64_t start = mapping->start, end; start < mapping->end; start = end) {
            const struct claim *claim;
            end = claims_stretch(claims, start, mapping->end, &claim);
            struct stretch *last = stretches->count ? &stretches->items[stretches->count - 1] : NULL;
            if (!claim && last && last->end == start)
                last->end = end;
            else if (!claim)
                TRY(vector_push(stretches, (struct stretch){start, end}));
        }
    }
    return NULL;
}

// An arena lies just after the header of its first heap, and later heaps point to it.
static struct error *claim_thread_heap(struct claims *claims, uint64_t address, uint64_t limit)
{
    struct heap_header heap;
    struct heap_header first;
    TRY(read_or_zero(claims, address, &heap, sizeof heap));
    uint64_t first_address = heap.arena - heap.arena % HEAP_SPAN;
    if (!first_address || heap.arena - first_address > MAX_HEAP_HEADER || heap.previous % HEAP_SPAN ||
        !heap.size || heap.size > heap.accessible_size ||
        heap.accessible_size > MIN(limit - address, HEAP_SPAN))
        return NULL;
    TRY(read_or_zero(claims, first_address, &first, sizeof first));
    if (first.arena != heap.arena || first.previous)
        return NULL;
    return claim_part(claims, (struct stretch){address, address + HEAP_SPAN}, "thread arena");
}

static struct error *claim_thread_heaps(struct claims *claims)
{
    CLEANUP(vector_deinit) stretch_list unclaimed = {0};
    TRY(list_unclaimed(claims, &unclaimed));
    vector_foreach (stretch, &unclaimed) {
        for (uint64_t skip = -stretch->start % HEAP_SPAN; skip < stretch->end - stretch->start;
             skip += HEAP_SPAN)
            TRY(claim_thread_heap(claims, stretch->start + skip, stretch->end));
    }
    return NULL;
}

// Leaves `data` empty if the process has no glibc.
static struct error *read_libc_data(const struct claims *claims, struct libc_data *data)
{
    uint64_t base = 0;
    vector_foreach (claim, &claims->all) {
        if (claim->use.kind == REGION_NATIVE_IMAGE && c_library_at_path(claim->use.name) == C_LIBRARY_GLIBC)
            base = claim->use.base;
    }
    if (!base)
        return NULL;
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(elf_module_open(claims->runtime->target, base, &module));
    // A dump can leave out what is constant after relocation.
    const GElf_Phdr *constant = elf_headers_find(&module.headers, PT_GNU_RELRO);
    uint64_t start = 0;
    uint64_t end = 0;
    vector_foreach (segment, &module.headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            start = MAX(segment->p_vaddr,
                        constant ? page_floor(claims, constant->p_vaddr + constant->p_memsz) : 0);
            end = segment->p_vaddr + segment->p_filesz;
        }
    }
    if (start >= end || end - start > MAX_LIBC_DATA)
        return error_new(ERROR_BAD_DATA, "libc has no plausible data segment");
    *data = (struct libc_data){module.bias + start, malloc(end - start), (end - start) / sizeof(uint64_t)};
    if (!data->words)
        return error_no_memory();
    return target_read(claims->runtime->target, data->address, data->words, end - start);
}

// The main arena is on a ring with the others, and its heap ends with its top chunk.
static struct error *find_main_heap(const struct claims *claims, const struct libc_data *data,
                                    struct stretch *heap)
{
    for (size_t i = 0; i + ARENA_WORDS <= data->count; i++) {
        const uint64_t *arena = &data->words[i];
        uint64_t next = arena[ARENA_NEXT];
        uint64_t size = arena[ARENA_SYSTEM_BYTES];
        const struct claim *claim;
        claims_stretch(claims, next, next, &claim);
        bool is_on_ring =
            next == data->address + i * sizeof *arena ||
            (claim && claim->use.kind == REGION_MALLOC_ARENA && next % HEAP_SPAN <= MAX_HEAP_HEADER);
        if (!is_on_ring || !size)
            continue;
        struct chunk_header top;
        TRY(read_or_zero(claims, arena[ARENA_TOP], &top, sizeof top));
        uint64_t top_size = top.size & ~(uint64_t)CHUNK_FLAGS;
        uint64_t end = arena[ARENA_TOP] + top_size;
        if (top_size && top_size <= size && size < end && end % claims->page_size == 0)
            *heap = (struct stretch){end - size, end};
    }
    return NULL;
}

// Large blocks have mappings of their own, which the kernel joins with their neighbours.
static struct error *find_mapped_chunks(struct claims *claims, struct stretch within, stretch_list *chunks)
{
    for (uint64_t page = page_ceiling(claims, within.start); page >= within.start && page < within.end;) {
        struct chunk_header chunk = {0};
        if (page_may_have_contents(&claims->pages, page))
            TRY(read_or_zero(claims, page, &chunk, sizeof chunk));
        else if (page % HEAP_SPAN == 0)
            TRY(target_poll(claims->runtime->target));
        uint64_t size = page_floor(claims, chunk.size);
        bool is_chunk =
            !chunk.previous_size && chunk.size - size == CHUNK_IS_MAPPED && size && size <= within.end - page;
        if (is_chunk)
            TRY(vector_push(chunks, (struct stretch){page, page + size}));
        page += is_chunk ? size : claims->page_size;
    }
    return NULL;
}

static struct error *claim_mapped_chunks(struct claims *claims, uint64_t counted_bytes)
{
    CLEANUP(vector_deinit) stretch_list unclaimed = {0};
    CLEANUP(vector_deinit) stretch_list chunks = {0};
    TRY(list_unclaimed(claims, &unclaimed));
    vector_foreach (stretch, &unclaimed)
        TRY(find_mapped_chunks(claims, *stretch, &chunks));
    uint64_t found_bytes = 0;
    vector_foreach (chunk, &chunks)
        found_bytes += chunk->end - chunk->start;
    if (found_bytes > counted_bytes)
        return error_new(ERROR_BAD_DATA, "more looks like its large blocks than it has counted");
    vector_foreach (chunk, &chunks)
        TRY(claim_part(claims, *chunk, "large block"));
    return found_bytes < counted_bytes
               ? error_new(ERROR_NOT_FOUND, "some of its large blocks cannot be found")
               : NULL;
}

// Whether chunks of the main arena fill it from end to end.
static struct error *is_main_heap(const struct claims *claims, struct stretch stretch, bool *is_heap)
{
    uint64_t address = stretch.start;
    uint64_t count = 0;
    for (; address < stretch.end; count++) {
        struct chunk_header chunk;
        TRY(read_or_zero(claims, address, &chunk, sizeof chunk));
        uint64_t size = chunk.size & ~(uint64_t)CHUNK_FOLLOWS_USED;
        if (!size || size % CHUNK_ALIGNMENT || size > stretch.end - address)
            break;
        address += size;
    }
    *is_heap = address == stretch.end && count >= MIN_CHUNKS_IN_MAIN_HEAP;
    return NULL;
}

// Whether more than its header speaks for a chunk: it meets another, or an end of the unclaimed memory.
static bool has_known_edge(const stretch_list *chunks, size_t index, struct stretch within)
{
    const struct stretch *chunk = &chunks->items[index];
    if (chunk->end == (index + 1 < chunks->count ? chunk[1].start : within.end))
        return true;
    if (index)
        return chunk[-1].end == chunk->start;
    return chunk->start == within.start && chunk->end - chunk->start >= DEFAULT_MMAP_THRESHOLD;
}

// createdump's heap dumps lack libc's variables.
static struct error *claim_by_chunks_alone(struct claims *claims)
{
    CLEANUP(vector_deinit) stretch_list unclaimed = {0};
    CLEANUP(vector_deinit) stretch_list chunks = {0};
    bool has_main_heap = false;
    TRY(list_unclaimed(claims, &unclaimed));
    vector_foreach (stretch, &unclaimed) {
        bool is_heap;
        TRY(is_main_heap(claims, *stretch, &is_heap));
        has_main_heap |= is_heap;
        chunks.count = 0;
        TRY(is_heap ? claim_part(claims, *stretch, "main arena")
                    : find_mapped_chunks(claims, *stretch, &chunks));
        for (size_t i = 0; i < chunks.count; i++) {
            if (has_known_edge(&chunks, i, *stretch))
                TRY(claim_part(claims, chunks.items[i], "large block"));
        }
    }
    return has_main_heap
               ? NULL
               : error_new(ERROR_UNREADABLE, "the dump has neither its variables nor its main heap");
}

static struct error *claim_for_musl(struct claims *claims)
{
    CLEANUP(vector_deinit) stretch_list unclaimed = {0};
    TRY(list_unclaimed(claims, &unclaimed));
    vector_foreach (stretch, &unclaimed)
        TRY(claim_musl_malloc(claims, stretch->start, stretch->end));
    return NULL;
}

struct error *claim_malloc(struct claims *claims)
{
    if (c_library_find(claims->mappings, NULL) == C_LIBRARY_MUSL)
        return claim_for_musl(claims);
    CLEANUP(libc_data_deinit) struct libc_data data = {0};
    struct stretch heap = {0};
    TRY(claim_thread_heaps(claims));
    CLEANUP(error_cleanup) struct error *error = read_libc_data(claims, &data);
    if (error)
        return error->code == ERROR_UNREADABLE ? claim_by_chunks_alone(claims) : TAKE(error);
    TRY(find_main_heap(claims, &data, &heap));
    // Without a main heap, the process uses another allocator.
    if (!heap.start)
        return NULL;
    for (size_t i = MAPPED_BYTES_BEFORE_BASE; i < data.count; i++) {
        if (data.words[i] != heap.start)
            continue;
        TRY(claim_part(claims, heap, "main arena"));
        uint64_t mapped_bytes = data.words[i - MAPPED_BYTES_BEFORE_BASE];
        return mapped_bytes ? claim_mapped_chunks(claims, mapped_bytes) : NULL;
    }
    return error_new(ERROR_UNSUPPORTED, "its main arena is not in one piece");
}
