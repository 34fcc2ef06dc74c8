#include "commands/breakpoint_output.h"

#include "base/cleanup.h"
#include "tracing/covered_bodies.h"

#include <inttypes.h>

static void put_body(struct writer *out, struct covered_body *body)
{
    out_begin_object(out, NULL);
    out_string(out, "method", NULL, text_string(&body->name));
    out_string(out, "tier", NULL, tier_name(body->tier));
    out_address(out, "start", NULL, body->start);
    out_number_or_null(out, "line", body->point.line);
    out_begin_array(out, "addresses");
    vector_foreach (address, &body->addresses)
        out_address(out, NULL, NULL, *address);
    out_end(out);
    out_bool(out, "hardware", NULL, body->is_hardware);
    out_number(out, "hits", NULL, body->hits);
    out_string(out, "problem", NULL, body->failure ? body->failure->message : NULL);
    out_end(out);
    out_line(out, "    %016" PRIx64 " %-18s %8" PRIu64 " %s%s",
             body->addresses.count ? body->addresses.items[0] : body->start,
             tier_name(body->tier) ? tier_name(body->tier) : "-", body->hits, text_string(&body->name),
             body->is_hardware ? " (hardware)" : "");
    if (body->failure)
        out_line(out, "        It cannot fire here: %s", body->failure->message);
}

static void put_state(struct invocation *call, const struct breakpoint *breakpoint)
{
    bool has_process = breakpoint->set->modules.count;
    bool is_known =
        has_process && (breakpoint->is_throw ? breakpoint->has_matched : breakpoint->points.count);
    bool is_set = is_known && (breakpoint->is_throw || breakpoint->bodies.count);
    out_string(call->out, "state", NULL, is_set ? "set" : is_known ? "uncompiled" : "pending");
    const char *words = is_set                  ? ""
                        : is_known              ? ", waiting for the JIT"
                        : !has_process          ? ", pending until a .NET process runs"
                        : breakpoint->spec.line ? ", pending: no loaded module's PDB has that line"
                                                : ", pending: no loaded module has it";
    out_line(call->out, "Managed breakpoint %" PRIu32 " (%s): %" PRIu64 " hit%s%s%s", breakpoint->number,
             breakpoint->label, breakpoint->hits, plural(breakpoint->hits),
             breakpoint->only_counts ? ", counts only" : "", words);
}

static void put_breakpoint(struct invocation *call, const struct breakpoint *breakpoint)
{
    struct writer *out = call->out;
    out_begin_object(out, NULL);
    out_number(out, "number", NULL, breakpoint->number);
    out_string(out, "kind", NULL, breakpoint->is_throw ? "throw" : breakpoint->spec.line ? "line" : "method");
    out_string(out, "module", NULL, breakpoint->spec.module);
    out_string(out, "name", NULL, breakpoint->spec.name);
    out_number_or_null(out, "line", breakpoint->spec.line);
    out_bool(out, "stops", NULL, !breakpoint->only_counts);
    out_number(out, "hits", NULL, breakpoint->hits);
    put_state(call, breakpoint);
    out_begin_array(out, "bodies");
    vector_foreach (body, &breakpoint->bodies)
        put_body(out, *body);
    out_end(out);
    out_end(out);
}

struct error *breakpoint_command_add(struct invocation *call, struct breakpoint *wanted)
{
    const struct breakpoint *added;
    wanted->only_counts = call->option_values[OPTION_COUNT_ONLY];
    TRY(hooks_require(call->session, call->command->name));
    compile_watch_check_process(call->session);
    TRY(breakpoint_add(call->session, call->out, wanted, &added));
    out_begin_array(call->out, "breakpoints");
    put_breakpoint(call, added);
    out_end(call->out);
    return NULL;
}

typedef VECTOR(struct breakpoint *) breakpoint_list;

static bool has_number(const struct breakpoint *breakpoint, const char *word)
{
    char *end;
    return strtoull(word, &end, 10) == breakpoint->number && !*end;
}

static struct error *choose(const struct invocation *call, bool only_throws, breakpoint_list *chosen)
{
    static const struct breakpoint_set none;
    const struct breakpoint_set *set = call->session->breakpoints ? call->session->breakpoints : &none;
    vector_foreach (each, &set->all) {
        bool is_named = !call->operands.count;
        vector_foreach (word, &call->operands)
            is_named |= has_number(*each, *word);
        if (is_named && (!only_throws || (*each)->is_throw))
            TRY(vector_push(chosen, *each));
    }
    vector_foreach (word, &call->operands) {
        bool exists = false;
        vector_foreach (each, chosen)
            exists |= has_number(*each, *word);
        if (!exists)
            return error_new(ERROR_NOT_FOUND,
                             "there is no such breakpoint as %s. '%s -list' gives their numbers", *word,
                             call->command->name);
    }
    return NULL;
}

static void clear(struct invocation *call, const breakpoint_list *chosen)
{
    out_begin_array(call->out, "cleared");
    vector_foreach (each, chosen) {
        out_number(call->out, NULL, NULL, (*each)->number);
        out_line(call->out, "Cleared managed breakpoint %" PRIu32 " (%s)", (*each)->number, (*each)->label);
        breakpoint_remove(call->session, *each);
    }
    out_end(call->out);
}

struct error *breakpoint_command_manage(struct invocation *call, bool only_throws, bool *is_done)
{
    bool lists = call->option_values[OPTION_LIST];
    bool clears = call->option_values[OPTION_CLEAR];
    *is_done = lists || clears;
    if (!*is_done)
        return NULL;
    if (lists + clears + (call->option_values[OPTION_COUNT_ONLY] != NULL) > 1)
        return error_new(ERROR_USAGE, "give only one of -count, -list and -clear");
    TRY(hooks_require(call->session, call->command->name));
    compile_watch_check_process(call->session);
    CLEANUP(vector_deinit) breakpoint_list chosen = {0};
    TRY(choose(call, only_throws, &chosen));
    if (!chosen.count)
        out_line(call->out, "There are no managed breakpoints%s.", only_throws ? " for throws" : "");
    if (clears) {
        clear(call, &chosen);
        return NULL;
    }
    out_begin_array(call->out, "breakpoints");
    vector_foreach (each, &chosen)
        put_breakpoint(call, *each);
    out_end(call->out);
    return NULL;
}
