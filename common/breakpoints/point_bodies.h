// The compiled bodies of the methods that hold some points, and the addresses of a point in one.
#pragma once

#include "breakpoints/code_spec.h"
#include "contracts/code_versions.h"
#include "contracts/execution_manager.h"

struct point_body {
    struct code_point point;
    struct code_block block; // for ReadyToRun code, without a MethodDesc
    enum tier tier;
    bool is_async_variant; // it is entered again after each await
};

typedef VECTOR(struct point_body) point_body_list;

// Adds those in the code heaps, of every version and instantiation.
MUST_CHECK struct error *compiled_bodies_find(struct runtime *runtime, const code_point_list *points,
                                              point_body_list *bodies);

// Adds this one, once for each point that it holds.
MUST_CHECK struct error *compiled_body_match(struct runtime *runtime, const code_point_list *points,
                                             const struct code_block *block, const struct method_desc *method,
                                             point_body_list *bodies);

// Adds those in the ReadyToRun images of the modules, whether or not the runtime has prepared them.
MUST_CHECK struct error *precompiled_bodies_find(struct runtime *runtime, const address_list *modules,
                                                 const code_point_list *points, point_body_list *bodies);

// Adds none where a line has no code of its own.
MUST_CHECK struct error *point_body_addresses(struct runtime *runtime, const struct point_body *body,
                                              address_list *addresses);

// Adds the collectible modules that the method is made of. Its code is freed with the first of them to go.
MUST_CHECK struct error *method_collectible_modules(struct runtime *runtime, const struct method_desc *method,
                                                    address_list *modules);

// Whether a runtime-async body that was entered with this return address is going on after an await.
MUST_CHECK struct error *caller_is_resumption(struct runtime *runtime, uint64_t return_address,
                                              bool *is_resumption);
