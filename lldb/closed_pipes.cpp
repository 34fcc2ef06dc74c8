#include "closed_pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace
{

void *discard_when_closed(void *stream)
{
    pollfd pipe = {*static_cast<const int *>(stream), 0, 0};
    if (poll(&pipe, 1, -1) != 1 || !(pipe.revents & POLLERR))
        return nullptr;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0) {
        dup2(nowhere, pipe.fd);
        close(nowhere);
    }
    return nullptr;
}

} // namespace

void discard_output_to_closed_pipes()
{
    static int streams[] = {STDOUT_FILENO, STDERR_FILENO};
    // The threads inherit this, and so leave all signals to lldb's.
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    for (int &stream : streams) {
        struct stat status = {};
        pthread_t thread = {};
        if (fstat(stream, &status) == 0 && S_ISFIFO(status.st_mode) &&
            pthread_create(&thread, nullptr, discard_when_closed, &stream) == 0)
            pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}
