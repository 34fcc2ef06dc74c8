#include "scripting/script_core.h"

#define ENTRY(function) function,
const struct script_core script_core = {SCRIPT_FUNCTIONS(ENTRY)};
