// The objects of a type, one at a time. The session must be in a script_read for all but the destruction.
#pragma once

#include "session.h"

struct object_search;

// A NULL name takes every type; free space is never an object. `gaps` gets an answer in JSON, which says
// whether the search can be whole.
MUST_CHECK struct error *object_search_create(struct session *session, const char *type_name,
                                              bool takes_derived, struct text *gaps,
                                              struct object_search **search);
void object_search_destroy(struct object_search *search);

// Gives zero at the end. After a failure the search can only be destroyed.
MUST_CHECK struct error *object_search_next(struct object_search *search, uint64_t *address);

// At the end: an answer in JSON, which says what was left out, or what is wrong with the name.
MUST_CHECK struct error *object_search_conclude(struct object_search *search, struct text *gaps);
