// Finds an exported symbol of a loaded module, without the debugger's help.
#pragma once

#include "image/elf_module.h"
#include "image/file_fallback.h"

// Gives zero if the module does not export `name`.
MUST_CHECK struct error *elf_find_export(struct file_fallback *files, const struct elf_module *module,
                                         const char *name, uint64_t *address);
