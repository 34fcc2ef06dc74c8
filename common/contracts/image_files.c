#include "contracts/image_files.h"

#include "base/cleanup.h"
#include "contracts/image_shape.h"
#include "image/bundle.h"

#include <inttypes.h>

struct image_file {
    struct loaded_image image;
    bool is_sought;
    struct error *error;
    struct pe_copy copy;
    uint8_t *unpacked;
};

struct image_files {
    struct runtime *runtime;
    bool is_listed;
    bool is_busy;
    VECTOR(struct image_file) all;
};

struct search {
    struct runtime *runtime;
    struct image_file *file;
    uint8_t page[PE_HEADERS_SIZE];
    struct pe_image pe;
    bool has_headers;
};

static bool headers_fit(const struct search *search, struct span start, size_t file_size)
{
    if (search->has_headers)
        return pe_has_headers(start, &search->pe, search->page);
    struct pe_image pe;
    CLEANUP(error_cleanup) struct error *damage = pe_parse(start, &pe);
    return !damage && image_size_fits(&search->file->image, &pe, file_size);
}

static struct error *accept_image(void *context, struct span contents, bool *is_accepted)
{
    const struct search *search = context;
    const struct loaded_image *image = &search->file->image;
    struct pe_copy *copy = &search->file->copy;
    *is_accepted = false;
    if (!headers_fit(search, (struct span){contents.data, MIN(contents.size, PE_HEADERS_SIZE)},
                     contents.size))
        return NULL;
    *copy = (struct pe_copy){
        .base = image->start, .is_mapped = image->is_mapped, .metadata_address = image->metadata};
    struct error *damage = pe_copy_parse(contents, copy);
    if (damage)
        return error_unless_fatal(damage);
    *is_accepted = true;
    return search->has_headers ? NULL : image_shape_fits(search->runtime, image, copy, is_accepted);
}

static struct error *accept_packed(struct search *search, const struct bundle_entry *entry, bool *is_accepted)
{
    uint8_t start[PE_HEADERS_SIZE];
    size_t start_size = MIN(entry->size, sizeof start);
    struct error *damage = bundle_unpack(entry, start, start_size);
    if (damage || !headers_fit(search, (struct span){start, start_size}, entry->size))
        return error_unless_fatal(damage);
    CLEANUP(free_pointer) uint8_t *unpacked = malloc(entry->size);
    damage = unpacked ? bundle_unpack(entry, unpacked, entry->size) : error_no_memory();
    if (damage)
        return error_unless_fatal(damage);
    TRY(accept_image(search, (struct span){unpacked, entry->size}, is_accepted));
    if (*is_accepted)
        search->file->unpacked = TAKE(unpacked);
    return NULL;
}

// The runtime keeps no path of a bundled image, and its name is in the part that the dump lacks.
static struct error *accept_bundle(void *context, struct span contents, bool *is_accepted)
{
    CLEANUP(vector_deinit) bundle_entry_list entries = {0};
    *is_accepted = false;
    TRY(error_unless_fatal(bundle_list_images(contents, &entries)));
    vector_foreach (entry, &entries) {
        TRY(entry->is_compressed ? accept_packed(context, entry, is_accepted)
                                 : accept_image(context, entry->stored, is_accepted));
        if (*is_accepted)
            break;
    }
    return NULL;
}

// A mapping has the path with its links resolved, as they were then.
static struct error *find_mapping(struct runtime *runtime, const struct loaded_image *image,
                                  const struct mapping **mapping)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(runtime->target, &mappings));
    *mapping = mapping_list_find(mappings, image->is_bundled ? target_about(runtime->target)->entry_point
                                                             : image->start);
    if (*mapping && ((*mapping)->path[0] != '/' || strncmp((*mapping)->path, "/memfd:", 7) == 0))
        *mapping = NULL;
    return NULL;
}

static struct error *identify(struct search *search, const char *path)
{
    const struct loaded_image *image = &search->file->image;
    struct span headers = {search->page, (size_t)MIN(image->end - image->start, sizeof search->page)};
    CLEANUP(error_cleanup)
    struct error *absent = target_read(search->runtime->target, image->start, search->page, headers.size);
    search->has_headers = !absent;
    if (absent && error_is_fatal(absent))
        return TAKE(absent);
    return error_context(absent ? image_shape_require(search->runtime, image)
                                : pe_parse(headers, &search->pe),
                         "the dump lacks part of %s, and does not say which build of it to use", path);
}

// The same words for all of a bundle's images, so that one warning names it.
static void describe_build(const struct search *search, struct text *identity)
{
    const struct loaded_image *image = &search->file->image;
    if (image->is_bundled)
        text_append(identity, "the app's bundled assemblies");
    else if (!search->has_headers)
        text_printf(identity, "%s size of %" PRIu64 " bytes (the dump has no id of it)",
                    image->is_mapped ? "an image" : "a", image->end - image->start);
}

static struct error *seek(struct runtime *runtime, struct image_file *file)
{
    const struct loaded_image *image = &file->image;
    const struct mapping *mapping;
    TRY(find_mapping(runtime, image, &mapping));
    const char *path = mapping ? mapping->path : image->path;
    if (!path[0])
        return error_new(ERROR_UNREADABLE, "the dump lacks part of the image at 0x%" PRIx64 ", and its path",
                         image->start);
    struct search search = {runtime, file};
    TRY(identify(&search, path));
    CLEANUP(mapped_file_close) struct mapped_file found = {0};
    CLEANUP(text_deinit) struct text identity = {0};
    describe_build(&search, &identity);
    TRY(text_error(&identity));
    bool has_key = search.has_headers && !image->is_bundled;
    struct wanted_file wanted = {.kind = image->is_bundled ? FILE_ELF : FILE_PE,
                                 .recorded = path,
                                 .time_stamp = has_key ? search.pe.time_stamp : 0,
                                 .image_size = has_key ? search.pe.image_size : 0,
                                 .identity = identity.length ? text_string(&identity) : NULL,
                                 .accept = image->is_bundled ? accept_bundle : accept_image,
                                 .context = &search};
    TRY(file_search(runtime->target, fallback_settings(runtime->files), &wanted, &found));
    // No time in a dump could prove that the file is older, and the dump's own changes with each copy.
    if (!search.has_headers) {
        runtime->standing_notice =
            "this dump does not record which builds of its assemblies ran, so files of the "
            "same shape are used. If one was rebuilt since, a name or a line can be wrong";
        TRY(runtime_notice(runtime, runtime->standing_notice));
    }
    file->copy.path = found.path;
    return fallback_keep_file(runtime->files, &found);
}

static struct error *list_images(struct image_files *files)
{
    CLEANUP(vector_deinit) loaded_image_list images = {0};
    files->all.count = 0;
    TRY(loaded_images_list(files->runtime, &images));
    vector_foreach (image, &images)
        TRY(vector_push(&files->all, (struct image_file){.image = *image}));
    files->is_listed = true;
    return NULL;
}

static struct error *find_copy(struct image_files *files, uint64_t address, const struct pe_copy **copy)
{
    if (!files->is_listed)
        TRY(list_images(files));
    vector_foreach (file, &files->all) {
        const struct loaded_image *image = &file->image;
        if ((address < image->start || address >= image->end) &&
            address - image->metadata >= image->metadata_size)
            continue;
        if (!file->is_sought) {
            struct error *error = seek(files->runtime, file);
            if (error && error_is_fatal(error)) {
                free(TAKE(file->unpacked));
                return error;
            }
            file->error = error;
            file->is_sought = true;
        }
        *copy = file->error ? NULL : &file->copy;
        return file->error ? error_copy(file->error) : NULL;
    }
    return NULL;
}

// Listing the images reads through the fallback too.
static struct error *find_unless_busy(void *context, uint64_t address, const struct pe_copy **copy)
{
    struct image_files *files = context;
    *copy = NULL;
    if (files->is_busy)
        return NULL;
    files->is_busy = true;
    struct error *error = find_copy(files, address, copy);
    files->is_busy = false;
    return error;
}

static void destroy(void *object)
{
    struct image_files *files = object;
    vector_foreach (file, &files->all) {
        error_destroy(file->error);
        free(file->unpacked);
    }
    vector_deinit(&files->all);
}

struct error *image_files_attach(struct runtime *runtime)
{
    struct image_files *files = arena_alloc(&runtime->arena, sizeof *files);
    if (!files)
        return error_no_memory();
    files->runtime = runtime;
    TRY(runtime_adopt(runtime, files, destroy));
    fallback_set_pe_finder(runtime->files, find_unless_busy, files);
    return NULL;
}
