#include "target/core_recovery.h"

#include "base/cleanup.h"
#include "target/elf_headers.h"

#include <limits.h>

enum { PAGE = 4096, MAX_IMAGES = 1 << 14, MAX_DYNAMIC_SIZE = 16 << 10, MAX_SEARCHED = 256 << 20 };

// The public part of the dynamic linker's struct link_map, in words. glibc and musl agree on it.
enum { LINK_BIAS, LINK_NAME, LINK_DYNAMIC, LINK_NEXT, LINK_PREVIOUS };

struct image {
    uint64_t dynamic; // the address of that section
    uint64_t bias;
    struct elf_headers headers;
    const char *path;
    bool is_listed;
};

struct recovery {
    const struct core_layout *layout;
    VECTOR(struct image) images; // sorted
};

static void recovery_deinit(struct recovery *recovery)
{
    vector_foreach (image, &recovery->images)
        elf_headers_deinit(&image->headers);
    vector_deinit(&recovery->images);
}

static struct cursor cursor_at(const struct core_layout *layout, uint64_t address, size_t limit)
{
    struct span stored = core_layout_stored(layout, address);
    return (struct cursor){.bytes = {stored.data, MIN(stored.size, limit)}, .model = layout->model};
}

// Zero where the dump lacks it.
static uint64_t word_at(const struct core_layout *layout, uint64_t address, unsigned index)
{
    struct cursor in = cursor_at(layout, address + (uint64_t)index * layout->model.pointer_size, PAGE);
    return cursor_pointer(&in);
}

// NULL unless there is one that is not empty.
static const char *string_at(const struct core_layout *layout, uint64_t address)
{
    struct cursor in = cursor_at(layout, address, PATH_MAX);
    const char *string = cursor_string(&in);
    return *string ? string : NULL;
}

static uint64_t dynamic_value(const struct core_layout *layout, const struct image *image, uint64_t tag)
{
    struct cursor in = cursor_at(layout, image->dynamic, MAX_DYNAMIC_SIZE);
    for (uint64_t found; (found = cursor_pointer(&in)) != DT_NULL;) {
        uint64_t value = cursor_pointer(&in);
        if (found == tag)
            return value;
    }
    return 0;
}

// A library that was only mapped as data has no writable part, and neither has the vDSO.
static bool locate(const struct core_layout *layout, uint64_t base, struct image *image)
{
    const GElf_Phdr *first = elf_headers_find(&image->headers, PT_LOAD);
    const GElf_Phdr *dynamic = elf_headers_find(&image->headers, PT_DYNAMIC);
    if (!first || !dynamic)
        return false;
    image->bias = base - (first->p_vaddr - first->p_offset);
    image->dynamic = image->bias + dynamic->p_vaddr;
    uint64_t last = 0;
    vector_foreach (part, &image->headers.segments) {
        if (part->p_type == PT_LOAD && (part->p_flags & PF_W))
            last = image->bias + part->p_vaddr + part->p_memsz - 1;
    }
    const struct core_segment *data = vector_floor(&layout->memory, last);
    return data && last < data->end && (data->flags & PF_W);
}

static struct error *find_images(struct recovery *recovery)
{
    size_t tried = 0;
    vector_foreach (segment, &recovery->layout->memory) {
        if (!elf_has_magic(segment->stored) || (segment->flags & PF_W) || tried++ >= MAX_IMAGES)
            continue;
        _Alignas(GElf_Ehdr) uint8_t page[PAGE]; // gcore does not align what it stores
        struct span start = {page, MIN(segment->stored.size, sizeof page)};
        memcpy(page, segment->stored.data, start.size);
        struct image image = {0};
        struct error *error = elf_headers_parse(start, &image.headers);
        bool is_loaded = !error && locate(recovery->layout, segment->start, &image);
        if (is_loaded)
            error = vector_push(&recovery->images, image);
        if (!is_loaded || error)
            elf_headers_deinit(&image.headers);
        TRY(error_unless_fatal(error));
    }
    vector_sort(&recovery->images);
    return NULL;
}

static struct image *image_with(const struct recovery *recovery, uint64_t bias, uint64_t dynamic)
{
    struct image *image = (struct image *)vector_floor(&recovery->images, dynamic);
    return image && image->dynamic == dynamic && image->bias == bias ? image : NULL;
}

static void follow_links(const struct recovery *recovery, uint64_t link, unsigned direction)
{
    const struct core_layout *layout = recovery->layout;
    for (size_t i = 0; link && i < MAX_IMAGES; i++, link = word_at(layout, link, direction)) {
        struct image *image =
            image_with(recovery, word_at(layout, link, LINK_BIAS), word_at(layout, link, LINK_DYNAMIC));
        if (image && !image->is_listed) {
            image->is_listed = true;
            image->path = string_at(layout, word_at(layout, link, LINK_NAME));
        }
    }
}

// The list's head is in the linker's data, which is among the first things that a cut takes. But the entries
// of what was loaded later, such as the runtime, are in the malloc heap, which is among the last.
static uint64_t search_for_link(const struct recovery *recovery)
{
    struct data_model model = recovery->layout->model;
    size_t word = model.pointer_size;
    size_t searched = 0;
    vector_foreach (segment, &recovery->layout->memory) {
        const struct span *bytes = &segment->stored;
        for (size_t at = 0; (segment->flags & PF_W) && at + LINK_NEXT * word <= bytes->size; at += word) {
            if ((searched += word) > MAX_SEARCHED)
                return 0;
            uint64_t dynamic = decode_uint(bytes->data + at + LINK_DYNAMIC * word, word, model.big_endian);
            if (dynamic &&
                image_with(recovery, decode_uint(bytes->data + at, word, model.big_endian), dynamic))
                return segment->start + at;
        }
    }
    return 0;
}

// The kernel puts the name that was executed at the very top of the main stack, before one null word.
static const char *executed_name(const struct core_layout *layout)
{
    const struct core_segment *stack = NULL;
    vector_foreach (segment, &layout->memory)
        stack = segment->flags & PF_W ? segment : stack;
    size_t tail = layout->model.pointer_size + 1U;
    if (!stack || stack->stored.size != stack->end - stack->start || stack->stored.size < PAGE)
        return NULL;
    const uint8_t *top = stack->stored.data + stack->stored.size - PAGE;
    const uint8_t *before = memrchr(top, 0, PAGE - tail);
    bool is_name =
        before && before[1] && !top[PAGE - tail] && !decode_uint(top + PAGE - tail + 1, tail - 1, false);
    return is_name ? (const char *)before + 1 : NULL;
}

static const char *own_name(const struct core_layout *layout, const struct image *image)
{
    uint64_t name = dynamic_value(layout, image, DT_SONAME);
    uint64_t strings = dynamic_value(layout, image, DT_STRTAB);
    // glibc relocates the section in place, and musl does not.
    return name ? string_at(layout, (strings < image->bias ? image->bias : 0) + strings + name) : NULL;
}

// The C library also names an interpreter, but is mapped above the program.
static struct image *find_program(const struct recovery *recovery)
{
    struct image *lowest = recovery->images.items;
    return lowest && elf_headers_find(&lowest->headers, PT_INTERP) && !own_name(recovery->layout, lowest)
               ? lowest
               : NULL;
}

static struct error *add_mappings(const struct image *image, struct mapping_list *files)
{
    uint64_t done = 0;
    vector_foreach (part, &image->headers.segments) {
        uint64_t address = image->bias + part->p_vaddr;
        struct mapping mapping = {
            .start = MAX(done, address - address % PAGE),
            .end = (address + part->p_filesz + PAGE - 1) / PAGE * PAGE,
            .path = image->path,
            .is_executable = part->p_flags & PF_X,
        };
        mapping.offset = part->p_offset + (mapping.start - address);
        if (part->p_type != PT_LOAD || mapping.start >= mapping.end)
            continue;
        TRY(mapping_list_add(files, mapping));
        done = mapping.end;
    }
    return NULL;
}

struct error *core_recover_modules(const struct core_layout *layout, struct core_notes *notes)
{
    CLEANUP(recovery_deinit) struct recovery recovery = {layout};
    TRY(find_images(&recovery));
    if (!recovery.images.count)
        return NULL;
    struct image *program = find_program(&recovery);
    // struct r_debug has the first link after its version.
    uint64_t link = program ? word_at(layout, dynamic_value(layout, program, DT_DEBUG), 1) : 0;
    link = link ? link : search_for_link(&recovery);
    follow_links(&recovery, link, LINK_NEXT);
    follow_links(&recovery, link, LINK_PREVIOUS);
    if (program) {
        program->path = program->path ? program->path : executed_name(layout);
        program->path = program->path ? program->path : "(the program)";
        notes->entry_point = notes->entry_point ? notes->entry_point : program->bias + program->headers.entry;
    }
    vector_foreach (image, &recovery.images) {
        image->path = image->path ? image->path : own_name(layout, image);
        if (image->path)
            TRY(add_mappings(image, &notes->files));
    }
    vector_sort(&notes->files.all);
    return NULL;
}
