// The PrecodeStubs contract. Precodes come in pages of identical code, each followed by a page of data.
#pragma once

#include "contracts/stubs.h"

// Finds the precode that holds `address` in a range of stubs; STUB_NONE if there is none.
MUST_CHECK struct error *precode_find(struct runtime *runtime, const struct range_section *section,
                                      uint64_t address, struct stub *stub);

struct stub_slot {
    uint64_t code; // zero if `address` is in a page of data, or past a page's last stub
    uint64_t data;
};

// Where the stub that holds `address` lies, in a range of stubs of this size.
MUST_CHECK struct error *stub_slot_at(struct runtime *runtime, const struct range_section *section,
                                      uint64_t address, uint64_t size, struct stub_slot *slot);
