// The contract descriptor: the JSON in which a runtime publishes its layouts, globals and contracts.
// It is a stack of layers: the runtime's own, its sub-descriptors, then our supplement. The first
// layer that has a name wins.
#pragma once

#include "base/vector.h"
#include "image/file_fallback.h"

struct descriptor;

struct descriptor_value {
    bool is_number;
    bool from_supplement;
    uint64_t number;
    const char *string; // NULL unless the JSON has a string; lasts as long as the descriptor
};

struct contract {
    const char *name;
    char version[16]; // "2" in format 0, "c1" later; the two series are unrelated
};

typedef VECTOR(struct contract) contract_list;

// Reads the descriptor whose header is at `address`, and those of its sub-descriptors that exist yet.
MUST_CHECK struct error *descriptor_read(struct target *target, struct file_fallback *files, uint64_t address,
                                         struct descriptor **result);
void descriptor_destroy(struct descriptor *descriptor);

MUST_CHECK struct error *descriptor_add_supplement(struct descriptor *descriptor, const char *json);

struct data_model descriptor_data_model(const struct descriptor *descriptor);
int descriptor_format(const struct descriptor *descriptor);
const contract_list *descriptor_contracts(const struct descriptor *descriptor);

// Returns NULL if the runtime does not publish the contract.
const char *descriptor_contract_version(const struct descriptor *descriptor, const char *name);

// These return false for a name that no layer has. The field "!" is the type's size.
bool descriptor_field(const struct descriptor *descriptor, const char *type, const char *field,
                      struct descriptor_value *value);
bool descriptor_global(const struct descriptor *descriptor, const char *name, struct descriptor_value *value);

// Why a sub-descriptor that the runtime has set up could not be read, or NULL.
const struct error *descriptor_sub_descriptor_error(const struct descriptor *descriptor);
