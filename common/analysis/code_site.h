// Whatever is at an address that a program counter could hold.
#pragma once

#include "contracts/stubs.h"

enum site_kind {
    SITE_UNKNOWN, // the memory that would tell is missing or damaged
    SITE_METHOD,
    SITE_STUB,
    SITE_UNPREPARED, // see BLOCK_UNPREPARED
    SITE_GAP,        // see BLOCK_GAP
    SITE_NATIVE,     // mapped, but not by the runtime for code
    SITE_UNMAPPED,
};

struct code_site {
    enum site_kind kind;
    struct code_block block;
    struct stub stub;
    const struct mapping *mapping; // for SITE_NATIVE
};

// On failure the result still holds what is certain.
MUST_CHECK struct error *code_site_find(struct runtime *runtime, uint64_t address, struct code_site *site);

// The method whose body holds the site, or that its stub leads to; zero if there is none.
uint64_t code_site_method(const struct code_site *site);
