// Layouts that a runtime does not publish. The build compiles in every file of supplements/.
#pragma once

struct supplement {
    const char *name; // "net10-x64"
    const char *json;
};

// Ends with a NULL name.
extern const struct supplement supplements[];

// Returns NULL for a runtime that has none.
const struct supplement *supplement_find(unsigned major, const char *architecture);
