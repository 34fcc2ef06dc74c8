// Tells which .NET runtime, if any, a native image holds, and says what to do about those that we do not
// read.
#pragma once

#include "contracts/runtime_image.h"

enum runtime_kind { RUNTIME_NONE, RUNTIME_CORECLR, RUNTIME_NATIVE_AOT, RUNTIME_MONO };

// "coreclr", "nativeaot", "mono" or NULL.
const char *runtime_kind_name(enum runtime_kind kind);

bool path_is_runtime_library(const char *path);

// Whether an assembly from the library's own folder is the core library of the process, as it is once that
// runtime has started.
bool core_library_lies_beside(const struct mapping_list *mappings, const char *library);

enum runtime_kind runtime_kind_of_file(struct span file);

// Appends "10.0.15", from the image or else from its folder's name. Appends nothing where neither tells.
void runtime_version_append(const struct runtime_image *image, const char *path, struct text *version);

// Fails with ERROR_UNSUPPORTED for a runtime that we do not read. `*kind` is set then too.
MUST_CHECK struct error *runtime_identify(struct target *target, struct file_fallback *files,
                                          const struct mapping *header, const struct elf_module *module,
                                          struct runtime_image *image, enum runtime_kind *kind);
