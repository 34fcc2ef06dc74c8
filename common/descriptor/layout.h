// The entries of layout.def, resolved against one runtime's descriptor.
#pragma once

#include "descriptor/descriptor.h"

// What can be on or off for a runtime. Each comes after those that it needs.
enum feature {
    FEATURE_MODULES,
    FEATURE_EDITED_METADATA,
    FEATURE_IMAGE_SHAPES,
    FEATURE_TYPES,
    FEATURE_CODE_LOOKUP,
    FEATURE_CODE_HEAPS,
    FEATURE_HEAP_USAGE,
    FEATURE_INTERPRETER,
    FEATURE_CODE_VERSIONS,
    FEATURE_CALL_COUNTING_TABLE,
    FEATURE_TIERS,
    FEATURE_PRECODES,
    FEATURE_STUB_KINDS,
    FEATURE_GC_MODE,
    FEATURE_HANDLERS,
    FEATURE_DEBUG_INFO,
    FEATURE_OBJECTS,
    FEATURE_FIELDS,
    FEATURE_THREADS,
    FEATURE_COMPILATIONS,
    FEATURE_STACKS,
    FEATURE_EXCEPTIONS,
    FEATURE_STATICS,
    FEATURE_GC_HEAP,
    FEATURE_HANDLES,
    FEATURE_FINALIZER_QUEUE,
    FEATURE_COLLECTIBLE,
    FEATURE_STACK_ROOTS,
    FEATURE_SYNC_BLOCKS,
    FEATURE_WAITS,
    FEATURE_PGO,
    FEATURE_COUNT,
};

enum layout_entry {
#define FIELD(feature, need, type, field, width) type##_##field,
#define SIZE(feature, need, type) SizeOf_##type,
#define GLOBAL(feature, need, name) Global_##name,
#include "descriptor/layout.def"
#undef FIELD
#undef SIZE
#undef GLOBAL
    LAYOUT_ENTRY_COUNT,
};

struct layout {
    struct resolved_entry {
        uint64_t value;
        uint8_t width; // of a field, in bytes
        bool present;
        bool from_supplement;
    } entries[LAYOUT_ENTRY_COUNT];
    bool is_arm64;
};

void layout_resolve(const struct descriptor *descriptor, struct layout *layout);

static inline bool layout_has(const struct layout *layout, enum layout_entry entry)
{
    return layout->entries[entry].present;
}

// Fails, naming the first required entry of the feature that is missing.
MUST_CHECK struct error *layout_require(const struct layout *layout, enum feature feature);

bool layout_uses_supplement(const struct layout *layout, enum feature feature);

NEVER_NULL MUST_CHECK struct error *layout_missing_error(enum layout_entry entry);
