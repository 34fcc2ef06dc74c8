// Names as the runtime writes them into a profile's file. It loads types by them, so they must be exact.
#pragma once

#include "base/text.h"
#include "contracts/method_desc.h"

// With the full identity of each assembly: Shop.Cart, Shop, Version=1.0.0.0, Culture=neutral,
// PublicKeyToken=null
MUST_CHECK struct error *file_type_name_append(struct runtime *runtime, uint64_t handle, struct text *name);

// The target of a call: Add|@|Shop.Cart, Shop, Version=...
MUST_CHECK struct error *file_target_name_append(struct runtime *runtime, const struct method_desc *method,
                                                 struct text *name);

// The two lines that head a method's records, which are for people alone.
MUST_CHECK struct error *file_method_name_append(struct runtime *runtime, const struct method_desc *method,
                                                 struct text *name);
MUST_CHECK struct error *file_signature_append(struct runtime *runtime, const struct method_desc *method,
                                               struct text *text);
