// The types whose objects a script has asked for by a name.
#pragma once

#include "contracts/type_handle.h"

// Zero-initialise it, and set the first three members.
struct type_filter {
    struct runtime *runtime;
    char *name; // its own
    bool takes_derived;
    VECTOR(struct type) definitions; // the generic ones of that name, which stand for their instantiations
    struct error *doubt;             // why there may be such a definition, though none was found
};

MUST_CHECK struct error *type_filter_prepare(struct type_filter *filter);
void type_filter_deinit(struct type_filter *filter);

MUST_CHECK struct error *type_filter_takes(const struct type_filter *filter, uint64_t method_table,
                                           bool *takes);

// For a search that found nothing. Fails with ERROR_NOT_FOUND if no loaded type has the name, and with
// ERROR_USAGE if the objects that must be meant cannot be found by it.
MUST_CHECK struct error *type_filter_check_name(const struct type_filter *filter);
