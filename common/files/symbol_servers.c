#include "files/symbol_servers.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "files/candidate.h"
#include "files/file_cache.h"
#include "files/http_client.h"

#include <stdio.h>
#include <strings.h>

// Zero for a scheme that is not allowed.
static size_t scheme_length(const char *url)
{
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(url, schemes[i], strlen(schemes[i])) == 0)
            return strlen(schemes[i]);
    }
    return 0;
}

struct error *symbol_server_check_url(const char *url)
{
    const char *rest = url + scheme_length(url);
    if (rest == url || !*rest || *rest == '/')
        return error_new(
            ERROR_USAGE,
            "%s is no symbol server. Give a URL that begins with http:// or https://, and a host", url);
    for (; *rest; rest++) {
        if ((unsigned char)*rest <= ' ' || (unsigned char)*rest > '~' || strchr("?#\\'\"`", *rest))
            return error_new(ERROR_USAGE,
                             "a symbol server's URL can have no query, fragment, space or quote. "
                             "Write such a character as %%XX");
    }
    return NULL;
}

static void forget_failures(struct symbol_server *server)
{
    server->failure = NULL;
    map_deinit(&server->misses);
}

static struct error *add_server(struct symbol_servers *servers, struct symbol_server server)
{
    size_t length = strlen(server.url);
    while (server.url[length - 1] == '/')
        length--;
    CLEANUP(text_deinit) struct text url = {0};
    text_append_bytes(&url, server.url, length);
    server.url = url.failed ? NULL : arena_string(&servers->arena, text_string(&url));
    if (!server.url)
        return error_no_memory();
    const char *authority = server.url + scheme_length(server.url);
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    url.length = (size_t)(authority - server.url);
    text_append(&url, at ? at + 1 : authority);
    server.name = url.failed ? NULL : arena_string(&servers->arena, text_string(&url));
    if (!server.name)
        return error_no_memory();
    vector_foreach (known, &servers->all) {
        if (known->kind == server.kind && strcmp(known->name, server.name) == 0) {
            forget_failures(known);
            *known = server;
            return NULL;
        }
    }
    return vector_push(&servers->all, server);
}

struct error *symbol_servers_add(struct file_settings *settings, enum server_kind kind, const char *url,
                                 uint64_t milliseconds)
{
    TRY(symbol_server_check_url(url));
    if (!settings->servers)
        settings->servers = calloc(1, sizeof *settings->servers);
    struct symbol_servers *servers = settings->servers;
    if (!servers)
        return error_no_memory();
    struct error *error = servers->client ? NULL : http_client_create(&servers->client);
    if (!error)
        error = add_server(servers, (struct symbol_server){kind, url, .milliseconds = milliseconds});
    if (!servers->all.count)
        symbol_servers_destroy(TAKE(settings->servers));
    return error;
}

void symbol_servers_forget_failures(struct symbol_servers *servers)
{
    vector_foreach (server, &servers->all)
        forget_failures(server);
    servers->cache_failure = NULL;
}

void symbol_servers_destroy(struct symbol_servers *servers)
{
    if (!servers)
        return;
    symbol_servers_forget_failures(servers);
    http_client_destroy(servers->client);
    vector_deinit(&servers->all);
    vector_deinit(&servers->news);
    arena_deinit(&servers->arena);
    free(servers);
}

struct fetch {
    const struct file_settings *settings;
    struct target *target;
    const struct wanted_file *wanted;
    struct mapped_file *file;
    struct file_key key;
    char activity[64];
};

PRINTF_LIKE(3)
static struct error *keep(struct symbol_servers *servers, const char **kept, const char *format, ...)
{
    CLEANUP(text_deinit) struct text words = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&words, format, arguments);
    va_end(arguments);
    *kept = words.failed ? NULL : arena_string(&servers->arena, text_string(&words));
    return *kept ? NULL : error_no_memory();
}

static struct error *show_progress(void *context, uint64_t done, uint64_t total)
{
    struct fetch *fetch = context;
    return target_progress(fetch->target, fetch->activity, done, done < total ? total : HTTP_MAX_BYTES);
}

// Appends to `miss` unless the draft is the file.
static struct error *take_draft(struct fetch *fetch, const struct symbol_server *server,
                                struct cache_draft *draft, struct text *miss)
{
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    TRY(mapped_file_map(draft->descriptor, text_string(&draft->path), &file));
    bool is_accepted = false;
    struct error *reason = candidate_judge(fetch->wanted, file.contents, &is_accepted);
    if (reason || !is_accepted) {
        CLEANUP(text_deinit) struct text name = {0};
        text_printf(&name, "the %s from %s", fetch->key.name, server->name);
        TRY(candidate_refuse(fetch->wanted, text_string(&name), reason, miss));
        return text_error(&name);
    }
    TRY(cache_draft_commit(draft, &fetch->key, &file));
    *fetch->file = file;
    file = (struct mapped_file){0};
    return NULL;
}

static struct error *give_up_on(struct symbol_servers *servers, struct symbol_server *server,
                                const char *reason)
{
    const char *news;
    TRY(keep(servers, &server->failure, "%s", reason));
    TRY(keep(servers, &news,
             "the symbol server %s failed: %s. It is not asked again until 'setsymbolserver -reset'",
             server->name, reason));
    return vector_push(&servers->news, news);
}

// Fails only for a cause on our side.
static struct error *download(struct fetch *fetch, struct symbol_server *server, const char *url,
                              struct text *miss)
{
    struct symbol_servers *servers = fetch->settings->servers;
    CLEANUP(cache_draft_deinit) struct cache_draft draft = {.descriptor = -1};
    TRY(cache_draft_open(fetch->settings, &draft));
    CLEANUP(text_deinit) struct text reason = {0};
    enum http_outcome outcome = HTTP_ABSENT;
    struct http_request request = {url, draft.descriptor, server->milliseconds, show_progress, fetch};
    CLEANUP(error_cleanup) struct error *error = http_get(servers->client, &request, &outcome, &reason);
    TRY(target_progress(fetch->target, fetch->activity, 1, 1));
    if (error)
        return TAKE(error);
    if (outcome == HTTP_RECEIVED)
        return take_draft(fetch, server, &draft, miss);
    if (outcome == HTTP_SERVER_FAILED)
        return give_up_on(servers, server, text_string(&reason));
    text_printf(miss, "; %s does not %s%s", server->name, reason.length ? "give it: " : "have it",
                text_string(&reason));
    return NULL;
}

static struct error *ask(struct fetch *fetch, struct symbol_server *server, struct text *problems)
{
    CLEANUP(text_deinit) struct text url = {0};
    text_printf(&url, "%s/", server->url);
    if (server->kind == SERVER_DEBUGINFOD)
        text_printf(&url, "buildid/%s/executable", fetch->wanted->build_id);
    else
        file_key_append_url(&fetch->key, &url);
    TRY(text_error(&url));
    uint64_t hash = hash_bytes(0, url.data, url.length);
    const char *known = map_get(&server->misses, hash);
    CLEANUP(text_deinit) struct text miss = {0};
    if (!known && !server->failure)
        TRY(download(fetch, server, text_string(&url), &miss));
    TRY(text_error(&miss));
    if (miss.length) {
        TRY(keep(fetch->settings->servers, &known, "%s", text_string(&miss)));
        TRY(map_put(&server->misses, hash, (void *)known));
    }
    if (known)
        text_append(problems, known);
    else if (server->failure)
        text_printf(problems, "; %s failed: %s", server->name, server->failure);
    return NULL;
}

// Consumes `error`. More downloads would be in vain.
static struct error *give_up_on_cache(struct symbol_servers *servers, struct error *error)
{
    if (!error || error_is_fatal(error))
        return error;
    CLEANUP(error_cleanup) struct error *cause = error;
    TRY(keep(servers, &servers->cache_failure, "nothing is downloaded: %s", cause->message));
    return vector_push(&servers->news, servers->cache_failure);
}

struct error *symbol_servers_fetch(const struct file_settings *settings, struct target *target,
                                   const struct wanted_file *wanted, struct mapped_file *file,
                                   struct text *problems)
{
    struct symbol_servers *servers = settings->servers;
    struct fetch fetch = {settings, target, wanted, file};
    if (!file_key_make(wanted, &fetch.key)) {
        text_printf(problems, "; no symbol server can be asked for a file %s",
                    wanted_file_has_key(wanted) ? "of such a name" : "without its id");
        return NULL;
    }
    // Escaped, because it goes to a terminal.
    CLEANUP(text_deinit) struct text name = {0};
    file_key_append_url(&fetch.key, &name);
    snprintf(fetch.activity, sizeof fetch.activity, "Downloading %.*s", (int)strcspn(text_string(&name), "/"),
             text_string(&name));
    vector_foreach (server, &servers->all) {
        if (!file->path && !servers->cache_failure &&
            (server->kind == SERVER_SYMBOLS || wanted->kind == FILE_ELF))
            TRY(give_up_on_cache(servers, ask(&fetch, server, problems)));
    }
    if (servers->cache_failure)
        text_printf(problems, "; %s", servers->cache_failure);
    return NULL;
}
