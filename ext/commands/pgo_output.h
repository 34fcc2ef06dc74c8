// The three forms of dumppgo's answer. Methods come in the order of the profile.
#pragma once

#include "contracts/runtime.h"
#include "output/writer.h"
#include "pgo/profile.h"

struct pgo_report {
    struct writer *out;
    struct runtime *runtime; // NULL for files
    const struct pgo_profile *profile;
    uint64_t limit; // for each source
};

const char *pgo_source_name(enum pgo_source source);

MUST_CHECK struct error *pgo_put_list(const struct pgo_report *report);
MUST_CHECK struct error *pgo_put_details(const struct pgo_report *report);
MUST_CHECK struct error *pgo_put_polymorphic(const struct pgo_report *report);
