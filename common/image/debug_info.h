// What the JIT records of a compiled body: where its IL offsets and its variables went.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "target/registers.h"

// .NET 11 changed the header, the width of a bound's flags, and the order of a variable's fields.
enum debug_info_format { DEBUG_INFO_NET10, DEBUG_INFO_NET11 };

enum { MAX_DEBUG_HEADER_SIZE = 40 };

// Offsets from the start of the header.
struct debug_info_parts {
    struct debug_info_part {
        uint64_t offset;
        uint32_t size;
    } bounds, variables;
};

// Where a profiler changed the IL, the bounds are those that refer to the original.
MUST_CHECK struct error *debug_info_parse_header(struct span header, enum debug_info_format format,
                                                 struct debug_info_parts *parts);

enum { IL_NONE = -1, IL_PROLOG = -2, IL_EPILOG = -3 };

struct il_bound {
    uint64_t native_offset;
    int32_t il_offset;
};

typedef VECTOR(struct il_bound) il_bound_list;

// Adds one bound for each native offset that has any, in order.
MUST_CHECK struct error *debug_info_parse_bounds(struct span bytes, enum debug_info_format format,
                                                 il_bound_list *bounds);

struct variable_home {
    uint32_t number; // parameters from zero, with `this`; then locals. Hidden ones are very large.
    uint32_t start;  // the native offsets for which it holds
    uint32_t end;
    enum { HOME_REGISTER, HOME_VECTOR, HOME_STACK, HOME_SPLIT } kind;
    bool is_indirect; // the place holds the variable's address
    uint32_t which;   // the register, or for HOME_STACK the one that `offset` counts from
    int32_t offset;
};

typedef VECTOR(struct variable_home) variable_home_list;

MUST_CHECK struct error *debug_info_parse_variables(const struct cpu *cpu, struct span bytes,
                                                    enum debug_info_format format, variable_home_list *homes);
