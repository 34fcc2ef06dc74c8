// The Loader contract: the loaded modules.
#pragma once

#include "contracts/runtime.h"

struct module {
    uint64_t address;
    uint64_t assembly;
    uint64_t loader_allocator;
    uint64_t base; // of its image; zero for a Reflection.Emit module
    uint32_t size;
    uint32_t flags;
    const char *path; // "" if it came from no file
    bool is_mapped;   // laid out by section, as opposed to flat as in the file
    bool is_bundled;  // in the program of a single-file app
    bool is_dynamic;
    bool is_collectible;
    bool is_ready_to_run;
};

// The result belongs to the runtime.
MUST_CHECK struct error *module_read(struct runtime *runtime, uint64_t address, const struct module **module);

// The addresses of the modules, in the order of loading. On failure the list keeps those before the fault.
MUST_CHECK struct error *modules_list(struct runtime *runtime, address_list *modules);

// What one of a module's maps, such as Module_MethodDefToDescMap, holds for a token; zero for nothing.
MUST_CHECK struct error *module_look_up(struct runtime *runtime, uint64_t module, enum layout_entry map,
                                        uint32_t token, uint64_t *value);

// Adds all that a map holds. On failure the list keeps those before the fault.
MUST_CHECK struct error *module_map_values(struct runtime *runtime, uint64_t module, enum layout_entry map,
                                           address_list *values);

MUST_CHECK struct error *global_loader_allocator(struct runtime *runtime, uint64_t *allocator);
