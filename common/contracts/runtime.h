// A .NET runtime during one stop of its process. All that is read through it lasts as long as it does.
#pragma once

#include "base/map.h"
#include "contracts/runtime_image.h"
#include "descriptor/layout.h"
#include "descriptor/supplement.h"
#include "image/native_library.h"
#include "target/memory_watch.h"

// Each cache maps an address to something in the runtime's arena, and belongs to one source file.
enum runtime_cache {
    CACHE_SECTIONS,
    CACHE_MODULES,
    CACHE_MODULE_IMAGES,
    CACHE_METADATA,
    CACHE_READY_TO_RUN,
    CACHE_CALL_COUNTING,
    CACHE_STUB_HEAPS,
    CACHE_VERSIONS,
    CACHE_METHOD_NAMES,
    CACHE_OWNER_NAMES,
    CACHE_PDBS,
    CACHE_DEBUG_INFO_PARTS,
    CACHE_SOURCE_MAPS,
    CACHE_FRAME_CODE,
    CACHE_CALL_SITES,
    CACHE_PROFILE_FUNCTIONS,
    CACHE_THREADS,
    CACHE_GC_HEAP,
    CACHE_OBJECT_TYPES,
    CACHE_TYPE_NAMES,
    CACHE_GC_INFO,
    CACHE_FIELDS,
    CACHE_CONSTRUCTED_TYPES,
    CACHE_EXACT_TYPES,
    CACHE_ENUMS,
    CACHE_HEAP_GRAPH,
    CACHE_COUNT,
};

typedef VECTOR(uint64_t) address_list;

struct runtime {
    struct target *target;
    struct file_fallback *files;
    struct native_libraries *libraries;
    struct runtime_image image;
    struct descriptor *descriptor;
    struct data_model model;
    char version[32];                    // "10.0.15"; empty where unknown
    const char *architecture;            // "x64"
    const struct cpu *cpu;               // x64's for an unknown one, whose code is then not read
    const struct supplement *supplement; // NULL where there is none
    struct layout layout;
    struct feature_state {
        bool checked;
        struct error *error;
    } features[FEATURE_COUNT];
    struct arena arena;
    struct map caches[CACHE_COUNT];
    bool is_kept; // see kept_runtime.h
    VECTOR(struct cache_entry {
        enum runtime_cache cache;
        uint64_t key;
    }) new_entries;               // of this stop, while it is kept
    struct memory_watch *watch;   // while it is set, readers add to it all that they read
    VECTOR(const char *) notices; // see runtime_notice
    const char *standing_notice; // a literal that holds for all later answers, since they share what was read
    VECTOR(struct possession {
        void *object;
        void (*destroy)(void *object);
    }) possessions;
};

// The target must be stopped. It and `search` must outlive every use of the result.
MUST_CHECK struct error *runtime_open(struct target *target, const struct file_settings *search,
                                      struct runtime **result);

// The same for an image that the caller has found.
MUST_CHECK struct error *runtime_open_image(struct target *target, const struct file_settings *search,
                                            const struct runtime_image *image, struct runtime **result);

void runtime_destroy(struct runtime *runtime);

// Records something that users should hear, though the target itself was read whole: a stale PDB.
// `message` must last as long as the runtime. Whoever shows the notices empties the list.
MUST_CHECK struct error *runtime_notice(struct runtime *runtime, const char *message);

// Copies `value` into the arena and into a cache. `*stored` points to the copy.
MUST_CHECK struct error *runtime_remember(struct runtime *runtime, enum runtime_cache cache, uint64_t key,
                                          const void *value, size_t size, void *stored);

// For what is too large for the arena. On failure the caller still owns `object`.
MUST_CHECK struct error *runtime_adopt(struct runtime *runtime, void *object, void (*destroy)(void *object));

// Makes `kept` a copy of `vector` in the arena. It is read-only, and is never released.
#define runtime_keep_vector(runtime, kept, vector)                                                           \
    ((kept)->count = (vector)->count,                                                                        \
     ((kept)->items =                                                                                        \
          arena_copy(&(runtime)->arena, (vector)->items, (vector)->count * sizeof *(vector)->items))         \
         ? NULL                                                                                              \
         : error_no_memory())
