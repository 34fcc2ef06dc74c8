#include "base/cleanup.h"
#include "base/replacement_file.h"
#include "commands/address.h"
#include "commands/pgo_output.h"
#include "commands/pgo_selection.h"
#include "pgo/sites.h"
#include "pgo/text_format.h"

#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    OPTION_POLYMORPHIC,
    OPTION_DETAILS,
    OPTION_SOURCE,
    OPTION_LIMIT,
    OPTION_WRITE,
    OPTION_READ,
    OPTION_METHOD
};

static struct error *check_combination(const struct invocation *call)
{
    const char *const *values = call->option_values;
    if (values[OPTION_READ] && !call->operands.count)
        return error_new(ERROR_USAGE, "-read needs at least one file");
    if (!values[OPTION_READ] && call->operands.count + (values[OPTION_METHOD] != NULL) > 1)
        return error_new(ERROR_USAGE, "give one METHOD, or -read before files");
    if (values[OPTION_READ] && values[OPTION_SOURCE])
        return error_new(ERROR_USAGE,
                         "-source chooses among a target's profiles, so it does not go with -read");
    if (values[OPTION_POLYMORPHIC] && values[OPTION_DETAILS])
        return error_new(ERROR_USAGE, "give either -polymorphic or -details");
    if (values[OPTION_WRITE] &&
        (values[OPTION_POLYMORPHIC] || values[OPTION_DETAILS] || values[OPTION_LIMIT]))
        return error_new(ERROR_USAGE,
                         "-write shows no methods, so it does not go with -polymorphic, -details or -limit");
    return NULL;
}

static struct error *parse_selection(const struct invocation *call, struct pgo_selection *selection)
{
    const char *const *values = call->option_values;
    const char *source = values[OPTION_SOURCE];
    TRY(check_combination(call));
    *selection = (struct pgo_selection){
        .method =
            call->operands.count && !values[OPTION_READ] ? call->operands.items[0] : values[OPTION_METHOD],
        .with_dynamic = !source || strcasecmp(source, pgo_source_name(SOURCE_DYNAMIC)) == 0,
        .with_static =
            source ? strcasecmp(source, pgo_source_name(SOURCE_STATIC)) == 0 : !values[OPTION_WRITE],
        .for_file = values[OPTION_WRITE] != NULL};
    if (!selection->with_dynamic && !selection->with_static)
        return error_new(ERROR_USAGE, "-source is dynamic or static, not '%s'", source);
    if (selection->for_file && selection->with_static)
        return error_new(ERROR_USAGE,
                         "-write takes only dynamic profiles. A static one stays in its image, where a "
                         "new process finds it");
    return NULL;
}

struct ranked_method {
    uint64_t heat;
    struct pgo_method method;
};

// A static profile counts another program's run, so it is ranked apart.
static int compare_methods(const void *left, const void *right)
{
    const struct ranked_method *a = left;
    const struct ranked_method *b = right;
    if (a->method.source != b->method.source)
        return a->method.source < b->method.source ? -1 : 1;
    if (a->heat != b->heat)
        return a->heat > b->heat ? -1 : 1;
    return strcmp(a->method.name, b->method.name);
}

static struct error *sort_methods(struct pgo_profile *profile)
{
    CLEANUP(vector_deinit) VECTOR(struct ranked_method) ranked = {0};
    vector_foreach (method, &profile->methods)
        TRY(vector_push(&ranked, (struct ranked_method){pgo_method_heat(method), *method}));
    if (ranked.count)
        qsort(ranked.items, ranked.count, sizeof *ranked.items, compare_methods);
    for (size_t i = 0; i < ranked.count; i++)
        profile->methods.items[i] = ranked.items[i].method;
    return NULL;
}

static void put_totals(const struct pgo_report *report, const struct pgo_selection *selection)
{
    struct writer *out = report->out;
    uint64_t totals[SOURCE_COUNT] = {0};
    const bool was_read[SOURCE_COUNT] = {report->runtime && selection->with_dynamic,
                                         report->runtime && selection->with_static, !report->runtime};
    vector_foreach (method, &report->profile->methods)
        totals[method->source]++;
    out_begin_object(out, "totals");
    for (enum pgo_source source = 0; source < SOURCE_COUNT; source++) {
        if (!was_read[source])
            continue;
        out_number(out, pgo_source_name(source), NULL, totals[source]);
        if (!selection->method || totals[source] > report->limit)
            out_line(out, "Methods with a %s profile: %" PRIu64, pgo_source_name(source), totals[source]);
    }
    out_end(out);
    if (was_read[SOURCE_DYNAMIC] && !totals[SOURCE_DYNAMIC] && !selection->method && writer_is_complete(out))
        out_line(
            out,
            "Nothing has been hot enough to be instrumented, or TieredPGO or tiered compilation is off.");
}

// A device such as /dev/null keeps nothing that the answer could spoil.
static bool is_standard_output(const char *path)
{
    struct stat file;
    struct stat output;
    return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && file.st_dev == output.st_dev &&
           file.st_ino == output.st_ino && (!S_ISCHR(file.st_mode) || isatty(STDOUT_FILENO));
}

static struct error *check_destination(const struct writer *out, const char *path)
{
    if (!is_standard_output(path))
        return replacement_file_check(path);
    return out->json
               ? error_new(ERROR_USAGE,
                           "%s is standard output, where the JSON goes. Name another file, or drop --json",
                           path)
               : NULL;
}

static struct error *write_profile(struct invocation *call, const struct pgo_profile *profile,
                                   const char *path)
{
    CLEANUP(text_deinit) struct text file = {0};
    if (!profile->methods.count)
        return error_new(
            ERROR_NOT_FOUND,
            "there is no profile to write, so %s is left alone. The runtime instruments only hot "
            "methods, and only with tiered compilation and TieredPGO on",
            path);
    TRY(pgo_text_append(profile, &file));
    // The file may be a pipe that nobody reads yet.
    session_resume(call->session);
    // There the profile is the whole answer.
    if (is_standard_output(path))
        return call->out->sink.write(call->out->sink.context, STREAM_OUTPUT, file.data, file.length);
    TRY(replacement_file_write(path, (struct span){(const uint8_t *)file.data, file.length}));
    out_string(call->out, "file", NULL, path);
    out_number(call->out, "written", NULL, profile->methods.count);
    out_line(call->out, "Methods written to %s: %zu", path, profile->methods.count);
    out_line(call->out,
             "A new process uses them with DOTNET_ReadPGOData=1 DOTNET_TieredPGO=0 DOTNET_PGODataPath=%s",
             path);
    out_line(call->out, "Give it a copy: .NET 11.0.0 empties the file instead of reading it.");
    return NULL;
}

static struct error *run_dumppgo(struct invocation *call)
{
    const char *const *values = call->option_values;
    CLEANUP(pgo_profile_deinit) struct pgo_profile profile = {0};
    struct pgo_report report = {.out = call->out, .profile = &profile, .limit = UINT64_MAX};
    struct pgo_selection selection;
    TRY(parse_selection(call, &selection));
    if (values[OPTION_LIMIT])
        TRY(number_parse(values[OPTION_LIMIT], "a number of rows", &report.limit));
    if (values[OPTION_WRITE])
        TRY(check_destination(call->out, values[OPTION_WRITE]));
    TRY(values[OPTION_READ] ? pgo_select_from_files(call, selection.method, &profile)
                            : pgo_select_from_target(call, &selection, &profile, &report.runtime));
    if (values[OPTION_WRITE])
        return write_profile(call, &profile, values[OPTION_WRITE]);
    TRY(sort_methods(&profile));
    if (values[OPTION_POLYMORPHIC])
        TRY(pgo_put_polymorphic(&report));
    else
        TRY(selection.method || values[OPTION_DETAILS] ? pgo_put_details(&report) : pgo_put_list(&report));
    put_totals(&report, &selection);
    return NULL;
}

const struct command dumppgo_command = {
    .name = "dumppgo",
    .spelling = "DumpPGO",
    .operands = "[METHOD | FILE...]",
    .max_operands = ANY_NUMBER,
    .summary = "Show, save or merge the profile that steers the JIT",
    .description = "Lists the profiled methods, hottest first: those that this process instrumented,\n"
                   "then those with a static profile in a ReadyToRun image. METHOD is a MethodDesc,\n"
                   "an address in code, or [Module!]Namespace.Type.Method. It shows block and edge\n"
                   "counts, and the likely types, targets and values at each site.",
    .options =
        {
            [OPTION_POLYMORPHIC] = {"polymorphic", "rank the sites where no known type or target has 75%"},
            [OPTION_DETAILS] = {"details", "show every method as if it were METHOD"},
            [OPTION_SOURCE] = {"source", "only dynamic or only static profiles", .value_name = "KIND"},
            [OPTION_LIMIT] = {"limit", "at most this many methods or sites from each source",
                              .value_name = "N"},
            [OPTION_WRITE] = {"write", "write a file for DOTNET_ReadPGOData", .value_name = "FILE"},
            [OPTION_READ] = {"read", "show and merge such files, with no target"},
            [OPTION_METHOD] = {"method", "METHOD, for use with -read", .value_name = "NAME"},
        },
    .examples = {"dumppgo -limit 20", "dumppgo Shop.Cart.Total", "dumppgo -polymorphic -source dynamic",
                 "dumppgo -write shop.pgo", "dumppgo -read a.pgo b.pgo -write both.pgo",
                 "dumppgo -read a.pgo -method Shop.Cart.Total"},
    .run = run_dumppgo,
};
