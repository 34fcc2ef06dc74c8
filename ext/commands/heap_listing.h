// The lists and statistics of dumpheap, for any choice of objects.
#pragma once

#include "commands/heap_output.h"

enum listing_form { LIST_OBJECTS, LIST_STRINGS, LIST_DUPLICATES, LIST_THIN_LOCKS };

// Zero-initialise it.
struct heap_listing {
    struct heap_view view;
    struct object_filter filter;
    const char *type_part; // of the name
    uint64_t method_table;
    enum listing_form form;
    bool is_short;
    bool is_stat;
    type_total_list totals;
};

// Takes the values of the flags -stat and -short.
MUST_CHECK struct error *heap_listing_set_length(struct heap_listing *listing, bool is_stat, bool is_short);

// The view must be open. This ends the answer.
MUST_CHECK struct error *heap_listing_put(struct heap_listing *listing);

void heap_listing_deinit(struct heap_listing *listing);
