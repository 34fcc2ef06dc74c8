// Downloads through libcurl, which is loaded only for this.
#pragma once

#include "base/text.h"

enum { HTTP_MAX_BYTES = 1 << 30, HTTP_MAX_REDIRECTS = 5 };

struct http_client;

// Fails with ERROR_UNSUPPORTED without libcurl.
MUST_CHECK struct error *http_client_create(struct http_client **client);
void http_client_destroy(struct http_client *client);

struct http_request {
    const char *url;
    int descriptor; // takes the body
    uint64_t milliseconds;
    // Called at least once a second; an error ends the download. `total` is zero where it is not known.
    struct error *(*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
};

enum http_outcome {
    HTTP_RECEIVED,
    HTTP_ABSENT,
    HTTP_FILE_FAILED, // which says nothing of the server's other files
    HTTP_SERVER_FAILED,
};

// Fails only for a cause on our side. For the last two outcomes it appends to `reason`.
MUST_CHECK struct error *http_get(struct http_client *client, const struct http_request *request,
                                  enum http_outcome *outcome, struct text *reason);
