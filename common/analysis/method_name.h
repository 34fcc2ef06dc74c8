// A method's full name, as SOS prints it.
#pragma once

#include "analysis/parameter_list.h"
#include "contracts/method_desc.h"

// The result belongs to the runtime. After a failure that is not fatal it is still set, to a stand-in
// such as "<Zoo.dll!0x0600002c>".
MUST_CHECK struct error *method_name(struct runtime *runtime, const struct method_desc *method,
                                     const char **name);

// The same without the parameters.
MUST_CHECK struct error *method_bare_name_append(struct runtime *runtime, const struct method_desc *method,
                                                 struct text *name);

// Without type arguments either, which depend on whether the code is shared.
MUST_CHECK struct error *method_open_name_append(struct runtime *runtime, const struct method_desc *method,
                                                 struct text *name);

// What the tokens and generic variables in the method's signatures refer to.
MUST_CHECK struct error *method_scope(struct runtime *runtime, const struct method_desc *method,
                                      struct signature_scope *scope);
