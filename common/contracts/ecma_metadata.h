// The EcmaMetadata contract: a module's metadata, wherever the runtime keeps it.
#pragma once

#include "contracts/runtime.h"
#include "image/metadata_rows.h"

// The results belong to the runtime.
MUST_CHECK struct error *module_metadata(struct runtime *runtime, uint64_t module,
                                         const struct metadata **metadata);
MUST_CHECK struct error *module_assembly_name(struct runtime *runtime, uint64_t module, const char **name);

// The name of its file, or of its assembly if it has no file.
MUST_CHECK struct error *module_name(struct runtime *runtime, uint64_t module, const char **name);
