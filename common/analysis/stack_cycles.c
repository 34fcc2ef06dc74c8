#include "analysis/stack_cycles.h"

enum { MAX_LENGTH = 256, MIN_REPEATS = 3, MIN_FOLDED_FRAMES = 16 };

struct stack_cycle stack_cycle_at(const struct stack_frame *frames, size_t count)
{
    struct stack_cycle best = {0};
    for (size_t length = 1; length <= MAX_LENGTH && length * MIN_REPEATS <= count; length++) {
        // Within a long cycle, a longer one can only be the same again.
        if (length * 2 <= best.length * best.repeats)
            continue;
        size_t end = length;
        while (end < count && frames[end].ip == frames[end - length].ip &&
               frames[end].transition == frames[end - length].transition)
            end++;
        size_t repeats = end / length;
        if (repeats >= MIN_REPEATS && (repeats - 1) * length >= MIN_FOLDED_FRAMES)
            best = (struct stack_cycle){length, repeats};
    }
    return best;
}
