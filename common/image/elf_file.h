// An ELF image as it is on disk.
#pragma once

#include "image/elf_module.h"

MUST_CHECK struct error *elf_file_build_id(struct span file, struct build_id *id);

// Rebuilds what the loader put at `address` in `module`, from the file that the module came from:
// the file's bytes with their relative relocations applied. Fails where that cannot be known.
MUST_CHECK struct error *elf_file_rebuild(struct span file, const struct elf_module *module, uint64_t address,
                                          uint8_t *buffer, size_t size);
