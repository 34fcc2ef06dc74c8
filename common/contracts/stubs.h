// The small pieces of code that the runtime makes between callers and methods.
#pragma once

#include "contracts/execution_manager.h"

enum stub_kind {
    STUB_NONE,
    STUB_UNKNOWN,
    STUB_FIXUP_PRECODE,
    STUB_PRECODE,
    STUB_PINVOKE_PRECODE,
    STUB_RETURN_BUFFER_PRECODE,
    STUB_REVERSE_PINVOKE_PRECODE,
    STUB_INTERPRETER_PRECODE,
    STUB_JUMP,
    STUB_DYNAMIC_HELPER,
    STUB_DISPATCH,
    STUB_RESOLVE,
    STUB_LOOKUP,
    STUB_VTABLE,
    STUB_CALL_COUNTING,
    STUB_WRAPPER,
    STUB_SHUFFLE,
    STUB_CALL_THUNK,
    STUB_KIND_COUNT,
};

struct stub {
    enum stub_kind kind;
    // Zero where unknown. The runtime records only the block for stubs that it packs together.
    uint64_t start;
    uint32_t size;
    uint64_t method_desc;
};

// Names the stub at `address`, whose block is `block`; STUB_NONE if there is none. On failure the
// result still holds what is certain.
MUST_CHECK struct error *stub_find(struct runtime *runtime, const struct code_block *block, uint64_t address,
                                   struct stub *stub);

// The kind of the stubs in a SECTION_STUBS.
MUST_CHECK struct error *stub_range_kind(struct runtime *runtime, const struct range_section *section,
                                         enum stub_kind *kind);

// "fixup-precode" and so on.
const char *stub_kind_name(enum stub_kind kind);

MUST_CHECK struct error *stub_kinds_check(struct runtime *runtime);
