#include "files/http_client.h"

#include "base/cleanup.h"

// The options that newer headers prefer are unknown to older libraries.
#define CURL_DISABLE_DEPRECATION
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <strings.h>

enum { CONNECT_SECONDS = 20, SILENCE_SECONDS = 60 };
enum { STATUS_OK = 200, STATUS_FORBIDDEN = 403, STATUS_NOT_FOUND = 404, STATUS_GONE = 410 };

struct http_client {
    CURL *handle; // keeps connections from one file to the next
    CURL *(*init)(void);
    CURLcode (*setopt)(CURL *, CURLoption, ...);
    CURLcode (*perform)(CURL *);
    CURLcode (*getinfo)(CURL *, CURLINFO, ...);
    void (*reset)(CURL *);
    void (*cleanup)(CURL *);
    const char *(*describe)(CURLcode);
};

// It is never unloaded, since its TLS library does not allow for that.
static void *load_library(void)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    void *library = NULL;
    // A debugger may have one already.
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_NODELETE);
    return library;
}

#define BIND(client, library, member, name)                                                                  \
    ((client)->member = (__typeof__((client)->member))dlsym(library, name))

struct error *http_client_create(struct http_client **result)
{
    CLEANUP(free_pointer) struct http_client *client = calloc(1, sizeof *client);
    if (!client)
        return error_no_memory();
    void *library = load_library();
    if (!library || !BIND(client, library, init, "curl_easy_init") ||
        !BIND(client, library, setopt, "curl_easy_setopt") ||
        !BIND(client, library, perform, "curl_easy_perform") ||
        !BIND(client, library, getinfo, "curl_easy_getinfo") ||
        !BIND(client, library, reset, "curl_easy_reset") ||
        !BIND(client, library, cleanup, "curl_easy_cleanup") ||
        !BIND(client, library, describe, "curl_easy_strerror"))
        return error_new(ERROR_UNSUPPORTED,
                         "a symbol server needs libcurl.so.4, which cannot be loaded. Install it (on Debian: "
                         "libcurl4), or copy the files by hand and name their folder with --search DIR");
    client->handle = client->init();
    if (!client->handle)
        return error_new(ERROR_SYSTEM, "libcurl failed to start, so no symbol server can be used");
    *result = TAKE(client);
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    if (client)
        client->cleanup(client->handle);
    free(client);
}

struct transfer {
    const struct http_request *request;
    uint64_t received;
    struct error *error;
    char detail[CURL_ERROR_SIZE];
};

static size_t take_body(const char *bytes, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t size = unit * count;
    transfer->received += size;
    for (size_t done = 0; done < size;) {
        if (transfer->received > HTTP_MAX_BYTES || transfer->error)
            return 0;
        ssize_t written = write(transfer->request->descriptor, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            transfer->error = error_new(
                ERROR_SYSTEM, "cannot write in the cache: %s. Name another with setsymbolserver -cache",
                strerror(errno));
        done += (size_t)MAX(written, 0);
    }
    return size;
}

static int take_progress(void *context, curl_off_t total, curl_off_t done, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_send;
    (void)sent;
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    if (!transfer->error)
        transfer->error = request->progress(request->context, (uint64_t)done, (uint64_t)total);
    return transfer->error != NULL;
}

// A program that the debugger starts must not inherit a connection.
static int prepare_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static bool configure(struct http_client *client, struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    // An id is no signature, so what was asked for over TLS must come over it.
    bool is_secure = strncasecmp(request->url, "https:", strlen("https:")) == 0;
    long protocols = is_secure ? CURLPROTO_HTTPS : CURLPROTO_HTTP | CURLPROTO_HTTPS;
    const char *authorities = getenv("SSL_CERT_FILE");
#define SET(option, value) (client->setopt(client->handle, CURLOPT_##option, value) == CURLE_OK)
    return SET(URL, request->url) && SET(PROTOCOLS, protocols) && SET(REDIR_PROTOCOLS, protocols) &&
           SET(FOLLOWLOCATION, 1L) && SET(MAXREDIRS, (long)HTTP_MAX_REDIRECTS) && SET(FAILONERROR, 1L) &&
           SET(MAXFILESIZE_LARGE, (curl_off_t)HTTP_MAX_BYTES) &&
           SET(TIMEOUT_MS, (long)request->milliseconds) && SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS) &&
           SET(LOW_SPEED_LIMIT, 1L) && SET(LOW_SPEED_TIME, (long)SILENCE_SECONDS) && SET(NOSIGNAL, 1L) &&
           SET(USERAGENT, "clrlens/" CLRLENS_VERSION) && SET(ERRORBUFFER, transfer->detail) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, transfer) &&
           SET(XFERINFOFUNCTION, take_progress) && SET(XFERINFODATA, transfer) && SET(NOPROGRESS, 0L) &&
           SET(SOCKOPTFUNCTION, prepare_socket) &&
           (!authorities || !authorities[0] || SET(CAINFO, authorities));
#undef SET
}

// A TLS library raises SIGPIPE when its peer has gone.
static CURLcode perform_without_signal(struct http_client *client)
{
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    CURLcode code = client->perform(client->handle);
    sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static enum http_outcome judge_status(long status, struct text *reason)
{
    if (status == STATUS_OK)
        return HTTP_RECEIVED;
    if (status == STATUS_NOT_FOUND || status == STATUS_GONE)
        return HTTP_ABSENT;
    text_printf(reason, "it answered with HTTP status %ld", status);
    // Stores of objects say this of a key that they lack.
    return status == STATUS_FORBIDDEN ? HTTP_FILE_FAILED : HTTP_SERVER_FAILED;
}

static enum http_outcome judge_failure(const struct http_client *client, const struct transfer *transfer,
                                       CURLcode code, struct text *reason)
{
    if (code == CURLE_FILESIZE_EXCEEDED || transfer->received > HTTP_MAX_BYTES) {
        text_printf(reason, "its file has more than the limit of %d bytes", HTTP_MAX_BYTES);
        return HTTP_FILE_FAILED;
    }
    if (code == CURLE_OPERATION_TIMEDOUT)
        text_append(reason, "it timed out");
    else if (code == CURLE_TOO_MANY_REDIRECTS)
        text_printf(reason, "it redirected more than %d times", HTTP_MAX_REDIRECTS);
    else if (code == CURLE_UNSUPPORTED_PROTOCOL)
        text_append(reason, "it answered in, or redirected to, a protocol that is not allowed");
    else if (code == CURLE_PARTIAL_FILE)
        text_append(reason, "its answer was cut short");
    else
        text_append(reason, transfer->detail[0] ? transfer->detail : client->describe(code));
    return HTTP_SERVER_FAILED;
}

struct error *http_get(struct http_client *client, const struct http_request *request,
                       enum http_outcome *outcome, struct text *reason)
{
    struct transfer transfer = {request};
    CURLcode code = configure(client, &transfer) ? perform_without_signal(client) : CURLE_FAILED_INIT;
    long status = 0;
    client->getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    client->reset(client->handle);
    if (transfer.error)
        return transfer.error;
    *outcome = code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR
                   ? judge_status(status, reason)
                   : judge_failure(client, &transfer, code, reason);
    return text_error(reason);
}
