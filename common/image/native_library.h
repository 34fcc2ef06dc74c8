// A native library or program that is loaded in the target: its call frame information and its symbols.
#pragma once

#include "image/file_fallback.h"

struct inferred_frames;
struct native_library;
struct native_libraries;

// Returns NULL without memory. The arguments must outlive the result.
struct native_libraries *native_libraries_create(struct target *target, struct file_fallback *files);
void native_libraries_destroy(struct native_libraries *libraries);

// Gives NULL unless `address` is in the code of an ELF image.
MUST_CHECK struct error *native_library_find(struct native_libraries *libraries, uint64_t address,
                                             struct native_library **library);

const char *native_library_path(const struct native_library *library);
const char *native_library_build_id(const struct native_library *library); // NULL if it has none
uint64_t native_library_base(const struct native_library *library);

// Gives a NULL name where no symbol covers the address.
MUST_CHECK struct error *native_library_symbol(struct native_library *library, uint64_t address,
                                               const char **name, uint64_t *start);

// libdw's Dwarf_Frame for the address. It belongs to the library.
MUST_CHECK struct error *native_library_frame(struct native_library *library, uint64_t address, void **frame);

// What stands in for the tables that musl lacks; see musl_unwind.h. It belongs to the library.
MUST_CHECK struct error *native_library_inferred_frames(struct native_library *library,
                                                        const struct inferred_frames **frames);
