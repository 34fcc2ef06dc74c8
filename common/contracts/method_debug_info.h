// The DebugInfo contract. Dynamic methods and IL stubs have none, and give empty lists.
#pragma once

#include "contracts/execution_manager.h"
#include "image/debug_info.h"

MUST_CHECK struct error *body_il_bounds(struct runtime *runtime, const struct code_block *body,
                                        il_bound_list *bounds);
MUST_CHECK struct error *body_variable_homes(struct runtime *runtime, const struct code_block *body,
                                             variable_home_list *homes);

MUST_CHECK struct error *debug_info_check(struct runtime *runtime);
