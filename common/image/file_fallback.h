// Reads constant data: from the target, or where a dump left it out, from the file that was mapped
// there. A file is used only if it is the same build, and only callers can know that data never
// changes after loading, so target_read itself never falls back.
#pragma once

#include "files/file_search.h"
#include "image/pe_copy.h"

struct file_fallback;

// `search` must outlive the result. Returns NULL without memory.
struct file_fallback *file_fallback_create(struct target *target, const struct file_settings *search);
void file_fallback_destroy(struct file_fallback *files);

// The runtime knows its PE images better than the list of mappings does. This gives NULL for an address in
// none.
typedef struct error *pe_finder(void *context, uint64_t address, const struct pe_copy **copy);
void fallback_set_pe_finder(struct file_fallback *files, pe_finder *find, void *context);

// Fails with ERROR_MISSING_FILE, naming the file and its id, if only a file could have answered.
MUST_CHECK struct error *fallback_read(struct file_fallback *files, uint64_t address, void *buffer,
                                       size_t size);

// The same without a copy where possible. The view lasts as long as `files`.
MUST_CHECK struct error *fallback_view(struct file_fallback *files, uint64_t address, size_t size,
                                       struct span *view);

// For data of unknown length: a view of `size` bytes, or of those up to the end of the page if no more exist.
MUST_CHECK struct error *fallback_view_up_to(struct file_fallback *files, uint64_t address, size_t size,
                                             struct span *view);

struct found_file {
    const char *path; // NULL if no file was mapped there
    struct span contents;
};

// The file of the image at `address`, or its part of a bundle. It lasts as long as `files`.
MUST_CHECK struct error *fallback_find_file(struct file_fallback *files, uint64_t address,
                                            struct found_file *file);

// Takes over another file, such as a PDB, so that it lasts and is watched like the rest.
MUST_CHECK struct error *fallback_keep_file(struct file_fallback *files, struct mapped_file *file);

const struct file_settings *fallback_settings(const struct file_fallback *files);

// Whether a file in use was rewritten in place; nothing more may then be read through `files`.
bool fallback_files_changed(const struct file_fallback *files);
