// A method's IL from bytes, with all that is made of it.
#pragma once

#include "image/il_flow.h"
#include "image/il_header.h"

// Zero-initialise it.
struct il_input {
    struct il_header header;
    struct span code;
    clause_list clauses;
    struct il_flow flow;
};

// `bytes` begin with the header, and may go on past the body. Says whether `flow` could be built.
bool il_input_parse(struct span bytes, struct il_input *il);
void il_input_deinit(struct il_input *il);
