#include "image/file_fallback.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"
#include "image/elf_file.h"
#include "image/pe.h"
#include "target/process_files.h"
#include "target/procfs.h"

enum { PAGE_SIZE = 4096 };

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
    const directory_list *search;
    struct map by_mapping;
    VECTOR(struct source *) sources;
    VECTOR(struct mapped_file) kept;
    struct arena arena;
};

struct file_fallback *file_fallback_create(struct target *target, const directory_list *search)
{
    struct file_fallback *files = calloc(1, sizeof *files);
    if (files)
        *files = (struct file_fallback){.target = target, .search = search};
    return files;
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

static struct error *is_same_build(const struct source *source, struct span file, bool *same)
{
    if (!source->is_elf) {
        *same = file.size >= source->pe.headers_size &&
                memcmp(file.data, source->pe_headers, source->pe.headers_size) == 0;
        return NULL;
    }
    struct build_id id;
    TRY(error_unless_fatal(elf_file_build_id(file, &id)));
    *same = strcmp(id.hex, source->elf.build_id.hex) == 0;
    return NULL;
}

static struct error *try_candidate(struct source *source, const char *directory, const char *name,
                                   struct text *rejected)
{
    if (source->file.path)
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s%s%s", directory, *directory && *name != '/' ? "/" : "", name);
    TRY(text_error(&path));
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *error = mapped_file_open(text_string(&path), &file);
    if (error) {
        if (error->code == ERROR_PERMISSION)
            text_printf(rejected, "; %s", error->message);
        return error_unless_fatal(error);
    }
    bool same = false;
    TRY(is_same_build(source, file.contents, &same));
    if (!same) {
        text_printf(rejected, "; %s is another build", text_string(&path));
        return NULL;
    }
    source->file = file;
    file = (struct mapped_file){0};
    return NULL;
}

static bool has_identity(const struct source *source)
{
    return !source->is_elf || source->elf.build_id.hex[0];
}

// The process may have other mounts than we do, and its file may have been deleted or replaced.
static struct error *try_own_files(pid_t process, const struct mapping *header, struct source *source,
                                   struct text *rejected)
{
    pid_t thread = proc_living_thread(process);
    CLEANUP(text_deinit) struct text named = {0};
    CLEANUP(text_deinit) struct text mapped = {0};
    TRY(process_file_by_mapping_path(thread, header->path, &named));
    if (has_identity(source))
        TRY(try_candidate(source, "", text_string(&named), rejected));
    process_file_mapped(thread, header, &mapped);
    TRY(text_error(&mapped));
    return try_candidate(source, "", text_string(&mapped), rejected);
}

static struct error *unidentified(struct error *cause, const struct mapping *header)
{
    return error_context(cause, "the dump lacks part of %s, and does not say which build of it to use",
                         header->path);
}

static struct error *find_file(struct file_fallback *files, const struct mapping *header,
                               struct source *source)
{
    const struct target_info *info = target_about(files->target);
    const char *recorded = header->path;
    CLEANUP(text_deinit) struct text rejected = {0};
    if (info->is_local)
        TRY(try_own_files((pid_t)info->pid, header, source, &rejected));
    if (!source->file.path && !has_identity(source))
        return unidentified(error_new(ERROR_BAD_DATA, "it has no build id"), header);
    TRY(try_candidate(source, "", recorded, &rejected));
    vector_foreach (directory, files->search) {
        TRY(try_candidate(source, *directory, path_base_name(recorded), &rejected));
        TRY(try_candidate(source, *directory, recorded, &rejected));
    }
    if (source->file.path)
        return NULL;
    CLEANUP(text_deinit) struct text id = {0};
    if (source->is_elf)
        text_printf(&id, "build id %s", source->elf.build_id.hex);
    else
        text_printf(&id, "time stamp %08x and image size %x", source->pe.time_stamp, source->pe.image_size);
    if (!info->core_path)
        return error_new(ERROR_MISSING_FILE,
                         "the process's file %s with %s was not found%s. Name a folder that has a copy with "
                         "--search DIR (in a debugger: clr setclrpath DIR)",
                         recorded, text_string(&id), text_string(&rejected));
    return error_new(
        ERROR_MISSING_FILE,
        "the dump needs the file %s with %s, which was not found%s. Copy it from the machine that "
        "made the dump, and name its folder with --search DIR (in a debugger: clr setclrpath DIR)",
        recorded, text_string(&id), text_string(&rejected));
}

// The mapping of the start of the same file, at or before `mapping`.
static const struct mapping *header_mapping(const struct mapping_list *mappings,
                                            const struct mapping *mapping)
{
    for (size_t i = (size_t)(mapping - mappings->all.items) + 1; i--;) {
        const struct mapping *candidate = &mappings->all.items[i];
        if (candidate->offset == 0 && strcmp(candidate->path, mapping->path) == 0)
            return candidate;
    }
    return NULL;
}

static struct error *add_source(struct file_fallback *files, const struct mapping *header,
                                struct source **result)
{
    struct source *source = arena_alloc(&files->arena, sizeof *source);
    if (!source)
        return error_no_memory();
    TRY(vector_push(&files->sources, source));
    struct error *error = unidentified(identify(files->target, header->start, source), header);
    if (!error)
        error = find_file(files, header, source);
    if (error && error_is_fatal(error))
        return error;
    source->error = error;
    *result = source;
    return map_put(&files->by_mapping, header->start, source);
}

// Finds the file mapped at `address`. Leaves `*source` NULL if there is none.
static struct error *find_source(struct file_fallback *files, uint64_t address, bool open,
                                 const struct mapping **mapping, struct source **source)
{
    *source = NULL;
    const struct mapping_list *mappings;
    TRY(target_mappings(files->target, &mappings));
    *mapping = mapping_list_find(mappings, address);
    const struct mapping *header =
        *mapping && (*mapping)->path[0] ? header_mapping(mappings, *mapping) : NULL;
    if (!header)
        return NULL;
    *source = map_get(&files->by_mapping, header->start);
    return *source || !open ? NULL : add_source(files, header, source);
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
    const struct mapping *mapping;
    struct source *source;
    TRY(find_source(files, address, true, &mapping, &source));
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
    const struct mapping *mapping;
    struct source *source;
    TRY(find_source(files, address, true, &mapping, &source));
    if (source)
        *file = (struct found_file){source->file.path, source->file.contents};
    return source && source->error ? error_copy(source->error) : NULL;
}

const char *fallback_file_used(struct file_fallback *files, uint64_t address)
{
    const struct mapping *mapping;
    struct source *source;
    error_destroy(find_source(files, address, false, &mapping, &source));
    return source ? source->file.path : NULL;
}

struct error *fallback_keep_file(struct file_fallback *files, struct mapped_file *file)
{
    TRY(vector_push(&files->kept, *file));
    *file = (struct mapped_file){0};
    return NULL;
}

const directory_list *fallback_search_directories(const struct file_fallback *files)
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
