#include "progress.h"

#include "base/clock.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { QUIET_MILLISECONDS = 500, INTERVAL_MILLISECONDS = 100, LINE_SIZE = 100 };

#define ERASE_LINE "\r\033[K"

// A terminal that is on hold must not keep the process stopped.
static bool show(const char *line)
{
    struct pollfd terminal = {STDERR_FILENO, POLLOUT};
    return isatty(STDERR_FILENO) && poll(&terminal, 1, 0) == 1 &&
           write(STDERR_FILENO, line, strlen(line)) > 0;
}

static void erase(struct progress *progress)
{
    if (progress->is_shown)
        progress->is_shown = !show(ERASE_LINE);
}

void progress_report(void *context, const char *activity, uint64_t done, uint64_t total)
{
    struct progress *progress = context;
    uint64_t now = monotonic_now() / MILLISECOND;
    if (!progress->next_time)
        progress->next_time = now + QUIET_MILLISECONDS;
    if (done >= total) {
        erase(progress);
    } else if (now >= progress->next_time && !progress->is_off) {
        char line[LINE_SIZE];
        snprintf(line, sizeof line, ERASE_LINE "%s: %u%% (Ctrl-C stops)", activity,
                 (unsigned)(done * 100 / total));
        progress->is_shown |= show(line);
        progress->next_time = now + INTERVAL_MILLISECONDS;
    }
}

void progress_end(struct progress *progress)
{
    erase(progress);
    *progress = (struct progress){0};
}
