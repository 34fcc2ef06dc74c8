#include "damage_report.h"

#include "base/cleanup.h"
#include "target/core_layout.h"
#include "target/core_state.h"
#include "target/shrink_guard.h"

#include <inttypes.h>

static void describe_cut(const struct target_info *info, struct text *text)
{
    const struct core_layout *layout = info->core->layout;
    if (layout->lacks_headers)
        text_printf(text, "the dump is truncated inside its headers: at least %" PRIu64 " bytes are missing",
                    info->missing_bytes);
    else
        text_printf(text, "the dump is truncated: %" PRIu64 " of its %" PRIu64 " bytes are missing",
                    info->missing_bytes, layout->whole_size);
    if (info->core->lacks_threads && !layout->lacks_headers)
        text_append(text, ", with threads' registers among them");
}

struct error *damage_warn_of_cut(struct writer *out, const struct target_info *info)
{
    CLEANUP(text_deinit) struct text cut = {0};
    describe_cut(info, &cut);
    TRY(text_error(&cut));
    return out_warn_first(out, text_string(&cut));
}

// A reader takes what it cannot read for absent, so such a verdict is none on a dump that is cut.
static bool may_come_from_cut(const struct error *failure)
{
    return failure->code == ERROR_NO_RUNTIME || failure->code == ERROR_NOT_READY ||
           failure->code == ERROR_UNREADABLE || failure->code == ERROR_BAD_DATA ||
           failure->code == ERROR_NOT_FOUND;
}

struct error *damage_explain(const struct session *session, struct error *failure)
{
    const struct target_info *info = target_about(session->target);
    if (!failure || !info->missing_bytes || !info->core->was_missed || !may_come_from_cut(failure))
        return failure;
    CLEANUP(error_cleanup) struct error *cause = failure;
    if (!session->lacks_runtime)
        return error_new(ERROR_UNREADABLE, "the dump is truncated, which may be why: %s", cause->message);
    return error_new(
        ERROR_UNREADABLE,
        "the dump is truncated before the end of the runtime's variables, through which everything "
        "managed is found. 'clrinfo' shows what is left, and how to collect a whole dump");
}

// Readers go on past what they cannot read, so none of them need have told that the process is gone.
struct error *damage_check_still_there(struct target *target, struct error *failure)
{
    if (!target_is_held_by_us(target) ||
        (failure && (error_is_fatal(failure) || failure->code == ERROR_USAGE)))
        return failure;
    uint8_t byte;
    CLEANUP(error_cleanup) struct error *probe = target_read(target, 0, &byte, 1);
    if (!probe || probe->code != ERROR_NO_TARGET)
        return failure;
    error_destroy(failure);
    return TAKE(probe);
}

static struct error *put_warnings(const struct target_info *info, const struct error *failure,
                                  struct writer *out)
{
    bool lacks_memory = failure ? may_come_from_cut(failure) : !writer_is_complete(out);
    if (info->scope == SCOPE_MINI && lacks_memory && !info->missing_bytes)
        TRY(out_warn_first(out, "this is a mini or triage dump, which has the stacks but little of the heap. "
                                "'clrinfo' shows what it can serve, and how to collect a better one"));
    if (info->core->is_in_doubt)
        TRY(out_warn_first(out,
                           "the compressed file is damaged, and what was unpacked before that showed may "
                           "be wrong. Copy the dump again"));
    if (!info->core->was_missed)
        return NULL;
    if (!info->missing_bytes)
        return out_warn_first(out, "the dump has no list of mapped files, so only its modules are known");
    return damage_warn_of_cut(out, info);
}

struct error *damage_report(struct session *session, unsigned trips, struct error *failure,
                            struct writer *out)
{
    if (shrink_guard_trips() != trips) {
        error_destroy(failure);
        return error_new(ERROR_UNREADABLE, "a file shrank or failed while it was being read, so any answer "
                                           "above is void. Open the dump again");
    }
    if (!session->is_stopped)
        return failure;
    if (!target_about(session->target)->core)
        return damage_check_still_there(session->target, failure);
    failure = damage_explain(session, failure);
    struct error *error = put_warnings(target_about(session->target), failure, out);
    if (failure)
        error_destroy(error);
    return failure ? failure : error;
}
