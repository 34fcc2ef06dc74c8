#include "commands/verdict.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>

void verdict_deinit(struct verdict *verdict)
{
    text_deinit(&verdict->summary);
    text_deinit(&verdict->signature);
    text_deinit(&verdict->next);
}

struct error *signature_put(struct writer *out, struct text *signature)
{
    if (!signature) {
        out_null(out, "signature");
        out_null(out, "bucket");
        return NULL;
    }
    char id[ADDRESS_WIDTH + 1];
    snprintf(id, sizeof id, "%016" PRIx64, hash_bytes(0, text_string(signature), signature->length));
    out_string(out, "signature", "Signature", text_string(signature));
    out_string(out, "bucket", "Bucket", id);
    return text_error(signature);
}

static bool needs_prefix(const struct session *session, const char *line)
{
    char name[MAX_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(line, " "), line);
    bool is_debugger = session->host.select_thread;
    return is_debugger && command_find(name)->needs_prefix;
}

struct error *next_commands_put(const struct invocation *call, struct text *lines)
{
    struct writer *out = call->out;
    TRY(text_error(lines));
    out_begin_array(out, "next");
    char *rest = (char *)text_string(lines);
    for (const char *label = "Next:"; rest && *rest; label = "then:") {
        const char *command = strsep(&rest, "\n");
        out_string(out, NULL, NULL, command);
        out_line(out, "  %s %s%s", label, needs_prefix(call->session, command) ? "clr " : "", command);
    }
    out_end(out);
    lines->length = 0;
    return NULL;
}
