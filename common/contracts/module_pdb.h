// Finds a module's portable PDB: handed over with its bytes, embedded, or wherever files are looked for.
#pragma once

#include "contracts/runtime.h"
#include "image/portable_pdb.h"

struct module_pdb {
    struct metadata tables;
    struct span id;         // that the assembly asks for; empty where that is unknown
    const char *name;       // for messages
    const char **documents; // the names that have been asked for, by row
    const char *notice;     // why it, or a file that should have been it, is ignored
    bool is_usable;
};

// Gives NULL if there is none whose id matches. One that is wrong or damaged also leaves a notice.
// The result belongs to the runtime.
MUST_CHECK struct error *module_pdb_find(struct runtime *runtime, uint64_t module, struct module_pdb **pdb);

// Consumes `damage`, if any, and makes it a notice. The PDB is then used no more.
MUST_CHECK struct error *module_pdb_reject(struct runtime *runtime, struct module_pdb *pdb,
                                           struct error *damage);

MUST_CHECK struct error *module_pdb_document(struct runtime *runtime, struct module_pdb *pdb, uint32_t row,
                                             const char **name);
