#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "dump_opening.h"
#include "heap/holder_census.h"
#include "heap/retention.h"

#include <inttypes.h>

enum { OPTION_LIMIT, OPTION_ALL };
enum { BEFORE, AFTER, DEFAULT_LIMIT = 20 };

// A holder's path is followed into each child that has this share of the change.
enum { SHARES = 4 };

// Unless -limit asks for more, the text leaves out what is this many times smaller than the largest change.
enum { NEGLIGIBLE = 1000 };

struct change {
    const char *name;
    uint64_t counts[CENSUS_SIDES];
    uint64_t bytes[CENSUS_SIDES];
};

typedef VECTOR(struct change) change_list;

struct comparison {
    struct writer *out;
    bool has_dead;
    uint64_t limit;
    bool hides_negligible;
    struct holder_census census;
    change_list types;
    change_list holders;
    struct target *other_target;
    struct runtime *other_runtime;
};

static void close_other(struct comparison *comparison)
{
    runtime_destroy(TAKE(comparison->other_runtime));
    target_destroy(TAKE(comparison->other_target));
}

static void comparison_deinit(struct comparison *comparison)
{
    close_other(comparison);
    holder_census_deinit(&comparison->census);
    vector_deinit(&comparison->types);
    vector_deinit(&comparison->holders);
}

static struct error *add_side(struct comparison *comparison, struct heap_view *view, unsigned side)
{
    TRY(heap_view_add_graph(view));
    TRY(holder_census_add(&comparison->census, view->graph, side));
    CLEANUP(vector_deinit) type_total_list live = {0};
    TRY(retention_by_type(view->graph, 0, NULL, &live));
    vector_foreach (total, comparison->has_dead ? &view->graph->index.totals : &live) {
        struct change change = {0};
        if (!total->count)
            continue;
        TRY(heap_view_type_name(view, total->type, &change.name));
        change.name = arena_string(&comparison->census.arena, change.name);
        change.counts[side] = total->count;
        change.bytes[side] = total->bytes;
        TRY(change.name ? vector_push(&comparison->types, change) : error_no_memory());
    }
    return NULL;
}

static struct error *add_other(struct comparison *comparison, struct session *session, const char *path)
{
    TRY(dump_open(path, session->host.interrupted, session->host.context, &comparison->other_target));
    session_watch_target(session, comparison->other_target);
    TRY(runtime_open(comparison->other_target, &session->search, &comparison->other_runtime));
    CLEANUP(heap_view_deinit)
    struct heap_view view = {comparison->other_runtime, comparison->out, .label = path};
    TRY(heap_view_read(&view));
    TRY(add_side(comparison, &view, BEFORE));
    out_begin_object(comparison->out, "other");
    out_string(comparison->out, "path", NULL, path);
    TRY(heap_view_put_skipped(&view));
    out_end(comparison->out);
    close_other(comparison);
    return NULL;
}

static int64_t growth(const uint64_t figures[CENSUS_SIDES])
{
    return (int64_t)(figures[AFTER] - figures[BEFORE]);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct change *)left)->name, ((const struct change *)right)->name);
}

static int compare_growth(const void *left, const void *right)
{
    int64_t a = growth(((const struct change *)left)->bytes);
    int64_t b = growth(((const struct change *)right)->bytes);
    return a == b ? compare_names(left, right) : (a < b) - (a > b);
}

static void add_change(struct change *sum, const struct change *more)
{
    for (unsigned side = 0; side < CENSUS_SIDES; side++) {
        sum->counts[side] += more->counts[side];
        sum->bytes[side] += more->bytes[side];
    }
}

// Merges those of one name, drops those that stayed the same, and puts the greatest growth first.
static void rank(change_list *changes)
{
    if (!changes->count)
        return;
    qsort(changes->items, changes->count, sizeof *changes->items, compare_names);
    size_t kept = 0;
    for (size_t next = 0; next < changes->count;) {
        struct change sum = changes->items[next++];
        while (next < changes->count && strcmp(changes->items[next].name, sum.name) == 0)
            add_change(&sum, &changes->items[next++]);
        if (growth(sum.bytes) || growth(sum.counts))
            changes->items[kept++] = sum;
    }
    changes->count = kept;
    qsort(changes->items, kept, sizeof *changes->items, compare_growth);
}

static bool explains(const struct holder *child, const struct holder *parent)
{
    return growth(child->bytes) && (growth(child->bytes) > 0) == (growth(parent->bytes) >= 0) &&
           llabs(growth(child->bytes)) >= llabs(growth(parent->bytes)) / SHARES;
}

// A row has what its holder retains, less what has rows of its own.
static struct error *add_holder(struct comparison *comparison, const struct holder *holder, struct text *path)
{
    size_t length = path->length;
    text_printf(path, "%s%s", length ? " -> " : "", holder->name);
    struct holder rest = *holder;
    for (const struct holder *child = holder->first_child; child; child = child->next_sibling) {
        if (!explains(child, holder))
            continue;
        TRY(add_holder(comparison, child, path));
        for (unsigned side = 0; side < CENSUS_SIDES; side++)
            rest.bytes[side] -= child->bytes[side];
    }
    TRY(text_error(path));
    if (growth(rest.bytes)) {
        struct change change = {arena_string(&comparison->census.arena, text_string(path)),
                                .bytes = {rest.bytes[BEFORE], rest.bytes[AFTER]}};
        TRY(change.name ? vector_push(&comparison->holders, change) : error_no_memory());
    }
    path->length = length;
    return NULL;
}

static void put_change(struct writer *out, const struct change *change, bool has_counts)
{
    out_signed(out, "bytes_change", NULL, growth(change->bytes));
    if (has_counts)
        out_signed(out, "count_change", NULL, growth(change->counts));
    out_number(out, "bytes", NULL, change->bytes[AFTER]);
    if (has_counts)
        out_number(out, "count", NULL, change->counts[AFTER]);
}

static struct error *put_changes(const struct comparison *comparison, const char *key,
                                 const struct column *columns, change_list *changes)
{
    struct writer *out = comparison->out;
    rank(changes);
    int64_t least = 0;
    vector_foreach (change, changes)
        least = MAX(least, comparison->hides_negligible ? llabs(growth(change->bytes)) / NEGLIGIBLE : 0);
    size_t shown = 0;
    out_begin_table(out, key, columns);
    vector_foreach (change, changes) {
        if (shown == comparison->limit || llabs(growth(change->bytes)) < least)
            continue;
        shown++;
        out_begin_row(out);
        put_change(out, change, changes == &comparison->types);
        out_string(out, "name", NULL, change->name);
        out_end(out);
        TRY(out_stream(out));
    }
    out_end(out);
    out_number(out, changes == &comparison->types ? "type_count" : "holder_count", NULL, changes->count);
    if (changes->count > shown)
        out_line(out, "... and %zu more; -limit shows them", changes->count - shown);
    out_blank_line(out);
    return NULL;
}

static struct error *put_comparison(struct comparison *comparison)
{
    static const struct column type_columns[] = {
        {"bytes_change", "SizeChange", 12}, {"count_change", "CountChange", 11},
        {"bytes", "TotalSize", 12},         {"count", "Count", 10},
        {"name", "Class Name", 0},          {0},
    };
    static const struct column holder_columns[] = {
        {"bytes_change", "SizeChange", 12}, {"bytes", "Retained", 12}, {"name", "Holder", 0}, {0}};
    struct change all = {0};
    vector_foreach (change, &comparison->types)
        add_change(&all, change);
    CLEANUP(text_deinit) struct text path = {0};
    for (const struct holder *root = comparison->census.all.first_child; root; root = root->next_sibling)
        TRY(add_holder(comparison, root, &path));
    TRY(put_changes(comparison, "types", type_columns, &comparison->types));
    TRY(put_changes(comparison, "holders", holder_columns, &comparison->holders));
    put_change(comparison->out, &all, true);
    out_line(comparison->out, "Total %" PRIu64 " %sobjects (%+" PRId64 "), %" PRIu64 " bytes (%+" PRId64 ")",
             all.counts[AFTER], comparison->has_dead ? "" : "live ", growth(all.counts), all.bytes[AFTER],
             growth(all.bytes));
    return out_tolerate(comparison->out, TAKE(comparison->census.gap));
}

static struct error *run_heapdiff(struct invocation *call)
{
    CLEANUP(comparison_deinit)
    struct comparison comparison = {call->out, call->option_values[OPTION_ALL], DEFAULT_LIMIT};
    CLEANUP(heap_view_deinit) struct heap_view view = {0};
    if (call->option_values[OPTION_LIMIT])
        TRY(number_parse(call->option_values[OPTION_LIMIT], "a count", &comparison.limit));
    else
        comparison.hides_negligible = !call->out->json;
    TRY(session_open_target(call->session));
    // The dump goes first, so that a live process is not held meanwhile, and only one graph is in memory.
    TRY(error_context(add_other(&comparison, call->session, call->operands.items[0]),
                      "cannot read the earlier heap"));
    TRY(heap_view_open(call, &view));
    TRY(add_side(&comparison, &view, AFTER));
    TRY(put_comparison(&comparison));
    return heap_view_put_skipped(&view);
}

const struct command heapdiff_command = {
    .name = "heapdiff",
    .spelling = "HeapDiff",
    .operands = "EARLIER_CORE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show what has grown since an earlier dump, by type and by holder",
    .description = "Live objects are compared by names, so the dump can be of another process. A\n"
                   "holder is a root, and the types that lead from it to where the growth is.",
    .options =
        {
            [OPTION_LIMIT] = {"limit", "this many types and holders (20 by default)", .value_name = "N"},
            [OPTION_ALL] = {"all", "count dead objects and free space among the types too"},
        },
    .examples = {"heapdiff monday.core"},
    .run = run_heapdiff,
};
