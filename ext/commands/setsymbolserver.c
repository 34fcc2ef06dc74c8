#include "base/cleanup.h"
#include "commands/command.h"
#include "files/file_cache.h"
#include "files/symbol_servers.h"

enum {
    OPTION_MS,
    OPTION_DEBUGINFOD,
    OPTION_DISABLE,
    OPTION_RESET,
    OPTION_CACHE,
    OPTION_DIRECTORY,
    OPTION_TIMEOUT
};
enum { MILLISECONDS_PER_MINUTE = 60000, MAX_MINUTES = 1440 };

// Not strtod, since a debugger's locale may want a comma.
static struct error *parse_minutes(const char *word, uint64_t *milliseconds)
{
    double minutes = 0;
    const char *next = word;
    for (; *next >= '0' && *next <= '9'; next++)
        minutes = minutes * 10 + (*next - '0');
    double unit = 1;
    for (next += *next == '.'; *next >= '0' && *next <= '9'; next++) {
        unit /= 10;
        minutes += unit * (*next - '0');
    }
    *milliseconds = minutes <= MAX_MINUTES ? (uint64_t)(minutes * MILLISECONDS_PER_MINUTE + 0.5) : 0;
    return *next || !*milliseconds
               ? error_new(ERROR_USAGE,
                           "-timeout takes minutes, above 0 and up to %d, such as 4 or 0.5, not %s",
                           MAX_MINUTES, word)
               : NULL;
}

// Absolute, since a debugger's user can change folders.
static struct error *set_cache(struct file_settings *settings, const char *path)
{
    CLEANUP(free_pointer) char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    CLEANUP(text_deinit) struct text absolute = {0};
    text_printf(&absolute, "%s%s%s", here ? here : "", here ? "/" : "", path);
    char *copy = absolute.failed ? NULL : strdup(text_string(&absolute));
    if (!copy)
        return error_no_memory();
    free(settings->cache);
    settings->cache = copy;
    return NULL;
}

struct request {
    const char *url;
    const char *debuginfod;
    uint64_t milliseconds;
    directory_list directories;
};

static void request_deinit(struct request *request)
{
    directory_list_deinit(&request->directories);
}

// So that a wrong word changes nothing.
static struct error *parse(const struct invocation *call, struct request *request)
{
    const char *const *options = call->option_values;
    if (options[OPTION_MS] && call->operands.count)
        return error_new(ERROR_USAGE, "give -ms or a URL, not both. For two servers, use the command twice");
    request->url = call->operands.count ? call->operands.items[0]
                   : options[OPTION_MS] ? MICROSOFT_SYMBOL_SERVER
                                        : NULL;
    request->debuginfod = options[OPTION_DEBUGINFOD];
    if (request->url)
        TRY(symbol_server_check_url(request->url));
    if (request->debuginfod)
        TRY(symbol_server_check_url(request->debuginfod));
    if (options[OPTION_CACHE] && !options[OPTION_CACHE][0])
        return error_new(ERROR_USAGE, "-cache takes a folder, not an empty word");
    if (options[OPTION_DIRECTORY])
        TRY(directory_list_add_existing(&request->directories, options[OPTION_DIRECTORY]));
    if (!options[OPTION_TIMEOUT])
        return NULL;
    TRY(parse_minutes(options[OPTION_TIMEOUT], &request->milliseconds));
    bool has_server =
        request->url || request->debuginfod || (call->session->search.servers && !options[OPTION_DISABLE]);
    return has_server ? NULL
                      : error_new(ERROR_USAGE, "-timeout is for a server, and none is on. Name one with it");
}

static struct error *apply(const struct invocation *call, const struct request *request)
{
    const char *const *options = call->option_values;
    struct file_settings *settings = &call->session->search;
    if (options[OPTION_DISABLE]) {
        symbol_servers_destroy(TAKE(settings->servers));
        directory_list_deinit(&settings->stores);
        free(TAKE(settings->cache));
    }
    if (settings->servers && (options[OPTION_RESET] || options[OPTION_CACHE] || options[OPTION_TIMEOUT]))
        symbol_servers_forget_failures(settings->servers);
    if (request->url)
        TRY(symbol_servers_add(settings, SERVER_SYMBOLS, request->url, request->milliseconds));
    if (request->debuginfod)
        TRY(symbol_servers_add(settings, SERVER_DEBUGINFOD, request->debuginfod, request->milliseconds));
    if (settings->servers && options[OPTION_TIMEOUT] && !request->url && !request->debuginfod) {
        vector_foreach (server, &settings->servers->all)
            server->milliseconds = request->milliseconds;
    }
    vector_foreach (directory, &request->directories)
        TRY(directory_list_add(&settings->stores, *directory, strlen(*directory)));
    return options[OPTION_CACHE] ? set_cache(settings, options[OPTION_CACHE]) : NULL;
}

static void put_server(const struct symbol_server *server, struct writer *out)
{
    bool is_debuginfod = server->kind == SERVER_DEBUGINFOD;
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, is_debuginfod ? "debuginfod" : "symbols");
    out_string(out, "url", is_debuginfod ? "Debuginfod" : "Server", server->name);
    out_number(out, "timeout_ms", "  Timeout (ms)", server->milliseconds);
    out_string(out, "failure", "  Failed", server->failure);
    out_end(out);
}

static struct error *put_settings(const struct file_settings *settings, struct writer *out)
{
    out_begin_array(out, "servers");
    if (settings->servers) {
        vector_foreach (server, &settings->servers->all)
            put_server(server, out);
    } else {
        out_line(out, "Symbol servers are off.");
    }
    out_end(out);
    CLEANUP(text_deinit) struct text cache = {0};
    file_cache_folder(settings, &cache);
    out_string(out, "cache", "Cache", cache.length ? text_string(&cache) : NULL);
    out_begin_array(out, "directories");
    vector_foreach (directory, &settings->stores)
        out_string(out, NULL, "Directory", *directory);
    out_end(out);
    return text_error(&cache);
}

static struct error *run_setsymbolserver(struct invocation *call)
{
    CLEANUP(request_deinit) struct request request = {.milliseconds = DEFAULT_SERVER_MILLISECONDS};
    TRY(parse(call, &request));
    bool changes = call->operands.count;
    for (size_t i = 0; i < COUNT_OF(call->option_values); i++)
        changes |= call->option_values[i] != NULL;
    if (changes)
        session_forget_runtime(call->session);
    TRY(apply(call, &request));
    return put_settings(&call->session->search, call->out);
}

const struct command setsymbolserver_command = {
    .name = "setsymbolserver",
    .spelling = "SetSymbolServer",
    .operands = "[URL]",
    .max_operands = 1,
    .summary = "Turn symbol servers on or off, and show them",
    .description = "Adds a server to ask for the libraries, assemblies and PDBs that are not found\n"
                   "on this machine. It learns their names and ids. No server is on by default. For\n"
                   "a live process, only clrfiles asks them.",
    .options =
        {
            [OPTION_MS] = {"ms", "add Microsoft's public server"},
            [OPTION_DEBUGINFOD] = {"debuginfod", "add a debuginfod server", .value_name = "URL"},
            [OPTION_DISABLE] = {"disable", "first undo all that this command has set", "clear"},
            [OPTION_RESET] = {"reset", "ask again where a server failed or lacked a file"},
            [OPTION_CACHE] = {"cache", "keep downloads in this folder", .value_name = "DIR"},
            [OPTION_DIRECTORY] = {"directory", "add a folder to search", .value_name = "DIR"},
            [OPTION_TIMEOUT] = {"timeout", "the time for one file (default 4)", .value_name = "MINUTES"},
        },
    .examples = {"setsymbolserver -ms", "setsymbolserver -timeout 0.5 https://symbols.example.com",
                 "setsymbolserver -disable"},
    .run = run_setsymbolserver,
};
