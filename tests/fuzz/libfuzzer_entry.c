// What libFuzzer calls. FUZZ_CPU_SECONDS ends the run after that much CPU time.
#include "input.h"

#include <signal.h>
#include <time.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    const char *seconds = getenv("FUZZ_CPU_SECONDS");
    if (!seconds)
        return 0;
    // libFuzzer takes this signal as a request to finish and print its statistics.
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec limit = {.it_value.tv_sec = strtol(seconds, NULL, 10)};
    timer_t timer;
    promise(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    promise(timer_settime(timer, 0, &limit, NULL) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one_input(&(struct cursor){.bytes = {data, size}});
    return 0;
}
