#include "heap/heap_window.h"

#include "base/cleanup.h"

enum { PAGE_SIZE = 4096, BORROW_SIZE = 1024 * PAGE_SIZE };

struct error *heap_window_move(struct heap_window *window, struct target *target, uint64_t address,
                               size_t least, uint64_t end)
{
    HOLD_TARGET(target);
    TRY(target_poll(target));
    struct span *bytes = &window->bytes;
    uint64_t left = MAX(end - address, least);
    window->start = address;
    bytes->size = (size_t)MIN(left, BORROW_SIZE);
    bytes->data = target_borrow(target, address, bytes->size);
    const size_t sizes[] = {WINDOW_COPY_SIZE, MAX(PAGE_SIZE - address % PAGE_SIZE, least)};
    for (size_t i = 0; i < COUNT_OF(sizes) && !bytes->data; i++) {
        bytes->size = (size_t)MIN(left, sizes[i]);
        struct error *error = target_read(target, address, window->copy, bytes->size);
        bytes->data = error ? NULL : window->copy;
        TRY(error_unless_fatal(error));
    }
    bytes->size = bytes->data ? bytes->size : 0;
    return NULL;
}
