// A real dump, for the seeds and for parsers that look things up in a runtime.
#pragma once

#include "contracts/execution_manager.h"

typedef VECTOR(struct code_block) code_block_list;

// These end the program on failure.
struct target *dump_open(const char *path);
struct runtime *dump_open_runtime(struct target *target);

// Adds all that the JIT has compiled.
void dump_list_bodies(struct runtime *runtime, code_block_list *bodies);

// Ends the program if there is an error.
void must(struct error *error);
