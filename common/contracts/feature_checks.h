// Decides which features are on for a runtime: it must publish their contracts in versions that we
// know, every layout that they need must resolve, and supplemented layouts must fit the target.
#pragma once

#include "contracts/runtime.h"

// Fails with the feature's name and why it is off. The verdict is kept, so this is cheap.
MUST_CHECK struct error *feature_require(struct runtime *runtime, enum feature feature);

// Gives why the feature is off, or NULL if it is on. Fails only on a fatal error.
MUST_CHECK struct error *feature_status(struct runtime *runtime, enum feature feature,
                                        const struct error **reason);

const char *feature_name(enum feature feature);
