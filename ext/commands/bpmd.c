#include "base/cleanup.h"
#include "breakpoints/method_pattern.h"
#include "commands/breakpoint_output.h"

#include <strings.h>

enum { MAX_LINE = 0x1fffffff };

static struct error *wrong_place(const char *place, const char *problem)
{
    return error_new(ERROR_USAGE, "'%s' %s. Write Type.Method or File.cs:LINE", place, problem);
}

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

// Cuts `place` up, and points into it.
static struct error *parse_place(char *place, struct code_spec *spec)
{
    char *bang = strchr(place, '!');
    if (bang && !spec->module) {
        *bang = '\0';
        spec->module = place;
        place = bang + 1;
    }
    if (spec->module && (!*spec->module || strcmp(spec->module, "*") == 0))
        spec->module = NULL;
    spec->name = place;
    char *colon = strrchr(place, ':');
    if (colon && (colon == place || colon[-1] != ':')) {
        char *end;
        long line = strtol(colon + 1, &end, 10);
        if (colon == place || *end || line <= 0 || line > MAX_LINE)
            return wrong_place(place, "is not a file and a line");
        *colon = '\0';
        spec->line = (uint32_t)line;
        spec->name += strncmp(place, "./", 2) == 0 ? 2 : 0;
        return NULL;
    }
    CLEANUP(text_deinit) struct text bare = {0};
    if (!name_append_bare(place, &bare))
        return wrong_place(place, "has brackets that do not pair up");
    TRY(text_error(&bare));
    const char *dot = strrchr(text_string(&bare), '.');
    if (has_extension(place, ".dll") || has_extension(place, ".cs"))
        return wrong_place(place, "is only a file");
    if (!dot || dot == text_string(&bare) || !dot[1] || strchr(dot, ':'))
        return wrong_place(place, "is not a type and a method");
    if (place[strlen(place) - 1] == ')')
        return wrong_place(place, "has parameters, but a breakpoint covers all overloads");
    return NULL;
}

static struct error *run_bpmd(struct invocation *call)
{
    bool is_done;
    TRY(breakpoint_command_manage(call, false, &is_done));
    if (is_done)
        return NULL;
    size_t count = call->operands.count;
    if (!count || count > 2)
        return error_new(ERROR_USAGE, "give [MODULE] Type.Method, [MODULE] File.cs:LINE, -list or -clear");
    const char *module = count == 2 ? call->operands.items[0] : NULL;
    CLEANUP(free_pointer) char *place = strdup(call->operands.items[count - 1]);
    CLEANUP(text_deinit) struct text label = {0};
    text_printf(&label, "%s%s%s", module ? module : "", module ? " " : "", call->operands.items[count - 1]);
    if (!place || label.failed)
        return error_no_memory();
    struct breakpoint wanted = {.spec.module = module, .label = text_string(&label)};
    TRY(parse_place(place, &wanted.spec));
    return breakpoint_command_add(call, &wanted);
}

const struct command bpmd_command = {
    .name = "bpmd",
    .spelling = "BPMD",
    .operands = "[MODULE] [Type.Method|File.cs:LINE|NUMBER...]",
    .max_operands = ANY_NUMBER,
    .summary = "Set a breakpoint in managed code, in gdb or lldb",
    .description = "It covers every overload, instantiation and compiled version, precompiled or\n"
                   "not, now and later. It can be set before the process runs, or before its module\n"
                   "is loaded. A type's namespace may be left out, as may a file's folders.",
    .options = {[OPTION_COUNT_ONLY] = {"count", "count the hits, and do not stop"},
                [OPTION_LIST] = {"list", "show these breakpoints or all, with their hits"},
                [OPTION_CLEAR] = {"clear", "remove these breakpoints or all", "clearall"}},
    .examples = {"bpmd Shop.dll Shop.Cart.Add", "bpmd Cart.cs:42", "bpmd -count Cart.Add", "bpmd -list",
                 "bpmd -clear 2"},
    .run = run_bpmd,
};
