// A tiny Linux core file, with the kernel's layout for each class and byte order.
#pragma once

#include "support/bytes.h"

enum { CORE_PID = 4321, CORE_CURRENT_THREAD = 4330, CORE_OTHER_THREAD = 4322, CORE_ENTRY = 0x10040 };
enum { CORE_PC = 0x11223344, CORE_SP = 0x55667788 }; // of the current thread, in a 64-bit core

// The file has the segments in this order. Each stored byte is core_byte_at its address.
enum {
    CORE_SEGMENT_SIZE = 0x1000,
    CORE_SECOND = 0x11000,  // stored
    CORE_FIRST = 0x10000,   // stored, and mapped from page 2 of /app/first.so
    CORE_OMITTED = 0x12000, // not stored, and mapped from a deleted /app/omitted.dll
    CORE_HALF = 0x20000,    // only its first half is stored
};

uint8_t core_byte_at(uint64_t address);

// Adds the contents of the note segment. The list of files is the last note.
void fake_core_notes(struct bytes *notes);

// These use the data model that `bytes` has.
void fake_core_add_note(struct bytes *notes, const char *owner, unsigned type, const struct bytes *contents);
void fake_core_build(struct bytes *core);
