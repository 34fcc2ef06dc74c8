#include "tracing/breakpoint_search.h"

#include "base/cleanup.h"
#include "base/first_error.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "tracing/covered_bodies.h"

static struct error *report(struct session *session, struct covered_body *body)
{
    if (!body->failure || error_is_fatal(body->failure))
        return body->failure ? error_copy(body->failure) : NULL;
    const char *tier = tier_name(body->tier) ? tier_name(body->tier) : "new";
    struct error *error = error_new(body->failure->code, "it cannot fire in the %s code of %s: %s", tier,
                                    text_string(&body->name), body->failure->message);
    // Optimised code without the line is no reason to stop.
    if (error->code != ERROR_NOT_FOUND)
        return error;
    breakpoint_tell(session, body->breakpoint, "%s", error->message);
    error_destroy(error);
    return NULL;
}

static struct error *cover(struct session *session, struct runtime *runtime, struct breakpoint *breakpoint,
                           const point_body_list *bodies)
{
    CLEANUP(error_cleanup) struct error *first = NULL;
    vector_foreach (body, bodies) {
        size_t index = breakpoint->bodies.count;
        TRY(body_cover(session, runtime, breakpoint, body));
        if (index < breakpoint->bodies.count)
            TRY(first_error_keep(&first, report(session, breakpoint->bodies.items[index])));
    }
    return TAKE(first);
}

static struct error *accept_point(struct session *session, struct runtime *runtime,
                                  struct breakpoint *breakpoint, const struct code_point *point)
{
    vector_foreach (known, &breakpoint->points) {
        if (known->module == point->module && known->token == point->token && known->line == point->line)
            return NULL;
    }
    if (point->line != breakpoint->spec.line && !breakpoint->has_matched)
        breakpoint_tell(session, breakpoint, "no statement begins on that line, so it is at line %u",
                        point->line);
    breakpoint->has_matched = true;
    if (point->can_be_inlined && !breakpoint->has_told_of_inlining) {
        CLEANUP(text_deinit) struct text name = {0};
        TRY(error_unless_fatal(code_point_name(runtime, point, &name)));
        breakpoint->has_told_of_inlining = true;
        breakpoint_tell(session, breakpoint,
                        "it cannot fire where an optimised caller has inlined %s. To prevent that, start the "
                        "process with DOTNET_JitNoInline=1 and DOTNET_ReadyToRun=0",
                        text_string(&name));
    }
    return vector_push(&breakpoint->points, *point);
}

static struct error *add_points(struct session *session, struct runtime *runtime,
                                struct breakpoint *breakpoint, uint64_t module, struct text *near_misses)
{
    CLEANUP(vector_deinit) code_point_list points = {0};
    struct error *error = code_spec_find(runtime, &breakpoint->spec, module, &points, near_misses);
    if (error && error->code != ERROR_NOT_FOUND) {
        const char *name = "a module";
        error_destroy(module_name(runtime, module, &name));
        return error_context(error, "it cannot be looked for in %s", name);
    }
    TRY(error);
    vector_foreach (point, &points)
        TRY(accept_point(session, runtime, breakpoint, point));
    return NULL;
}

// A module that is still being emitted can lack metadata. It is searched again as its methods are compiled.
static struct error *add_points_unless_dynamic(struct session *session, struct runtime *runtime,
                                               struct breakpoint *breakpoint, uint64_t address,
                                               struct text *near_misses)
{
    const struct module *module;
    TRY(module_read(runtime, address, &module));
    struct error *error = add_points(session, runtime, breakpoint, address, near_misses);
    return module->is_dynamic ? error_unless_fatal(error) : error;
}

struct error *breakpoint_search_modules(struct session *session, struct runtime *runtime,
                                        struct breakpoint *breakpoint, const address_list *fresh,
                                        bool have_run)
{
    CLEANUP(error_cleanup) struct error *miss = NULL;
    CLEANUP(error_cleanup) struct error *first = NULL;
    CLEANUP(text_deinit) struct text near_misses = {0};
    size_t known = breakpoint->points.count;
    vector_foreach (module, fresh) {
        struct error *error = add_points_unless_dynamic(session, runtime, breakpoint, *module, &near_misses);
        TRY(first_error_keep(error && error->code == ERROR_NOT_FOUND ? &miss : &first, error));
    }
    if (near_misses.length && !breakpoint->has_matched && !miss)
        breakpoint_tell(session, breakpoint, "it is pending, since %s", text_string(&near_misses));
    // Any image can hold instantiations of another module's methods.
    bool has_new_points = breakpoint->points.count > known;
    CLEANUP(vector_deinit) point_body_list bodies = {0};
    if (breakpoint->points.count)
        TRY(first_error_keep(
            &first, precompiled_bodies_find(runtime, has_new_points ? &breakpoint->set->modules : fresh,
                                            &breakpoint->points, &bodies)));
    if (has_new_points && have_run)
        TRY(first_error_keep(&first, compiled_bodies_find(runtime, &breakpoint->points, &bodies)));
    TRY(first_error_keep(&first, cover(session, runtime, breakpoint, &bodies)));
    return first || breakpoint->has_matched ? TAKE(first) : TAKE(miss);
}

struct error *breakpoint_search_compilation(struct session *session, struct runtime *runtime,
                                            struct breakpoint *breakpoint,
                                            const struct compilation *compilation)
{
    const struct module *module;
    TRY(module_read(runtime, compilation->method.table.module, &module));
    CLEANUP(text_deinit) struct text near_misses = {0};
    if (module->is_dynamic)
        TRY(add_points_unless_dynamic(session, runtime, breakpoint, module->address, &near_misses));
    CLEANUP(vector_deinit) point_body_list bodies = {0};
    TRY(compiled_body_match(runtime, &breakpoint->points, &compilation->body, &compilation->method, &bodies));
    vector_foreach (body, &bodies)
        body->tier = compilation->tier;
    return cover(session, runtime, breakpoint, &bodies);
}

void breakpoint_drop_unloaded(struct session *session, struct breakpoint *breakpoint)
{
    const address_list *modules = &breakpoint->set->modules;
    size_t kept = 0;
    vector_foreach (point, &breakpoint->points) {
        if (sorted_list_has(modules, point->module))
            breakpoint->points.items[kept++] = *point;
    }
    breakpoint->points.count = kept;
    kept = 0;
    vector_foreach (body, &breakpoint->bodies) {
        bool is_alive = true;
        vector_foreach (keeper, &(*body)->keepers)
            is_alive &= sorted_list_has(modules, *keeper);
        if (is_alive)
            breakpoint->bodies.items[kept++] = *body;
        else
            covered_body_destroy(session, *body);
    }
    breakpoint->bodies.count = kept;
}
