#include "image/file_fallback.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"
#include "image/elf_file.h"

enum { PAGE_SIZE = 4096, MAX_UNPROBED_SIZE = 8 << 20, PROBE_STEP = 1 << 18 };

// An image that the target had mapped, and the file found for it.
struct source {
    bool is_elf;
    struct elf_module elf;
    uint8_t pe_headers[PE_HEADERS_SIZE];
    struct pe_image pe;
    struct mapped_file file; // without a path until it is found
    struct error *error;
};

struct file_fallback {
    struct target *target;
    const struct file_settings *search;
    pe_finder *find_pe;
    void *finder_context;
    struct map by_mapping;
    VECTOR(struct source *) sources;
    VECTOR(struct mapped_file) kept;
    struct arena arena;
};

struct file_fallback *file_fallback_create(struct target *target, const struct file_settings *search)
{
    struct file_fallback *files = calloc(1, sizeof *files);
    if (files)
        *files = (struct file_fallback){.target = target, .search = search};
    return files;
}

void fallback_set_pe_finder(struct file_fallback *files, pe_finder *find, void *context)
{
    files->find_pe = find;
    files->finder_context = context;
}

void file_fallback_destroy(struct file_fallback *files)
{
    if (!files)
        return;
    vector_foreach (source, &files->sources) {
        elf_module_deinit(&(*source)->elf);
        mapped_file_close(&(*source)->file);
        error_destroy((*source)->error);
    }
    vector_foreach (file, &files->kept)
        mapped_file_close(file);
    vector_deinit(&files->kept);
    vector_deinit(&files->sources);
    map_deinit(&files->by_mapping);
    arena_deinit(&files->arena);
    free(files);
}

// Learns from the headers in the dump which build of the file was mapped at `base`.
static struct error *identify(struct target *target, uint64_t base, struct source *source)
{
    struct span headers = {source->pe_headers, sizeof source->pe_headers};
    TRY(target_read(target, base, source->pe_headers, headers.size));
    source->is_elf = elf_has_magic(headers);
    if (!source->is_elf)
        return pe_parse(headers, &source->pe);
    return elf_module_open(target, base, &source->elf);
}

static struct error *is_same_build(void *context, struct span file, bool *same)
{
    const struct source *source = context;
    if (!source->is_elf) {
        *same = pe_has_headers(file, &source->pe, source->pe_headers);
        return NULL;
    }
    struct build_id id;
    TRY(error_unless_fatal(elf_file_build_id(file, &id)));
    *same = strcmp(id.hex, source->elf.build_id.hex) == 0;
    return NULL;
}

static struct error *find_file(struct file_fallback *files, const struct mapping *header,
                               struct source *source)
{
    TRY(error_context(identify(files->target, header->start, source),
                      "the dump lacks part of %s, and does not say which build of it to use", header->path));
    struct wanted_file wanted = {.kind = source->is_elf ? FILE_ELF : FILE_PE,
                                 .recorded = header->path,
                                 .mapping = header,
                                 .build_id = source->elf.build_id.hex,
                                 .time_stamp = source->pe.time_stamp,
                                 .image_size = source->pe.image_size,
                                 .accept = is_same_build,
                                 .context = source};
    return file_search(files->target, files->search, &wanted, &source->file);
}

static struct error *add_source(struct file_fallback *files, const struct mapping *header,
                                struct source **result)
{
    struct source *source = arena_alloc(&files->arena, sizeof *source);
    if (!source)
        return error_no_memory();
    TRY(vector_push(&files->sources, source));
    struct error *error = find_file(files, header, source);
    if (error && error_is_fatal(error))
        return error;
    source->error = error;
    *result = source;
    return map_put(&files->by_mapping, header->start, source);
}

// Finds the file mapped at `address`. Leaves `*source` NULL if there is none.
static struct error *find_source(struct file_fallback *files, uint64_t address,
                                 const struct mapping **mapping, struct source **source)
{
    *source = NULL;
    const struct mapping_list *mappings;
    TRY(target_mappings(files->target, &mappings));
    *mapping = mapping_list_find(mappings, address);
    const struct mapping *header = *mapping ? mapping_list_file_start(mappings, *mapping) : NULL;
    if (!header)
        return NULL;
    if (!map_get(&files->by_mapping, header->start))
        TRY(elf_module_rewind(files->target, mappings, &header));
    *source = map_get(&files->by_mapping, header->start);
    return *source ? NULL : add_source(files, header, source);
}

static struct error *find_pe(struct file_fallback *files, uint64_t address, const struct pe_copy **copy)
{
    *copy = NULL;
    return files->find_pe ? files->find_pe(files->finder_context, address, copy) : NULL;
}

// What stands in for absent memory: an ELF file to rebuild it from, or the bytes in a PE file.
struct stand_in {
    const struct source *elf;
    struct span stored;
};

// Consumes `absent`, and returns it if nothing stands in.
static struct error *find_stand_in(struct file_fallback *files, uint64_t address, size_t size,
                                   struct error *absent, struct stand_in *stand_in)
{
    CLEANUP(error_cleanup) struct error *error = absent;
    if (error->code != ERROR_UNREADABLE || !target_about(files->target)->core_path)
        return TAKE(error);
    const struct pe_copy *copy;
    TRY(find_pe(files, address, &copy));
    if (copy) {
        *stand_in = (struct stand_in){.stored = pe_copy_bytes(copy, address, size)};
        return stand_in->stored.data ? NULL : TAKE(error);
    }
    const struct mapping *mapping;
    struct source *source;
    TRY(find_source(files, address, &mapping, &source));
    if (!source)
        return TAKE(error);
    if (source->error)
        return error_copy(source->error);
    *stand_in = (struct stand_in){.elf = source->is_elf ? source : NULL};
    if (source->is_elf)
        return NULL;
    struct cursor in = {.bytes = source->file.contents};
    cursor_seek(&in, mapping->offset + (address - mapping->start));
    stand_in->stored = cursor_bytes(&in, size);
    return stand_in->stored.data && size <= mapping->end - address ? NULL : TAKE(error);
}

struct error *fallback_read(struct file_fallback *files, uint64_t address, void *buffer, size_t size)
{
    struct error *absent = target_read_code(files->target, address, buffer, size);
    if (!absent)
        return NULL;
    struct stand_in stand_in = {0};
    TRY(find_stand_in(files, address, size, absent, &stand_in));
    if (stand_in.elf)
        return elf_file_rebuild(stand_in.elf->file.contents, &stand_in.elf->elf, address, buffer, size);
    if (stand_in.stored.size)
        memcpy(buffer, stand_in.stored.data, size);
    return NULL;
}

struct error *fallback_view(struct file_fallback *files, uint64_t address, size_t size, struct span *view)
{
    *view = (struct span){target_borrow(files->target, address, size), size};
    if (view->data)
        return NULL;
    // The size is untrusted: see that the last byte exists before allocating.
    uint8_t last;
    struct error *absent = size ? target_read(files->target, address + size - 1, &last, 1) : NULL;
    if (absent) {
        struct stand_in stand_in = {0};
        TRY(find_stand_in(files, address, size, absent, &stand_in));
        view->data = stand_in.stored.data;
        if (view->data)
            return NULL;
        TRY(fallback_read(files, address + size - 1, &last, 1));
    }
    // The last byte can be in another mapping, gigabytes away.
    for (size_t offset = 0; size > MAX_UNPROBED_SIZE && offset < size; offset += PROBE_STEP)
        TRY(fallback_read(files, address + offset, &last, 1));
    uint8_t *copy = arena_alloc(&files->arena, size);
    if (!copy)
        return error_no_memory();
    view->data = copy;
    return fallback_read(files, address, copy, size);
}

struct error *fallback_view_up_to(struct file_fallback *files, uint64_t address, size_t size,
                                  struct span *view)
{
    size_t in_page = PAGE_SIZE - address % PAGE_SIZE;
    struct error *error = fallback_view(files, address, size, view);
    if (!error || size <= in_page)
        return error;
    TRY(error_unless_fatal(error));
    return fallback_view(files, address, in_page, view);
}

struct error *fallback_find_file(struct file_fallback *files, uint64_t address, struct found_file *file)
{
    *file = (struct found_file){0};
    const struct pe_copy *copy;
    TRY(find_pe(files, address, &copy));
    if (copy) {
        *file = (struct found_file){copy->path, copy->contents};
        return NULL;
    }
    const struct mapping *mapping;
    struct source *source;
    TRY(find_source(files, address, &mapping, &source));
    if (source)
        *file = (struct found_file){source->file.path, source->file.contents};
    return source && source->error ? error_copy(source->error) : NULL;
}

struct error *fallback_keep_file(struct file_fallback *files, struct mapped_file *file)
{
    TRY(vector_push(&files->kept, *file));
    *file = (struct mapped_file){0};
    return NULL;
}

const struct file_settings *fallback_settings(const struct file_fallback *files)
{
    return files->search;
}

bool fallback_files_changed(const struct file_fallback *files)
{
    vector_foreach (source, &files->sources) {
        if (mapped_file_changed(&(*source)->file))
            return true;
    }
    vector_foreach (file, &files->kept) {
        if (mapped_file_changed(file))
            return true;
    }
    return false;
}
