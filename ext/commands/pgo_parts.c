#include "commands/pgo_parts.h"

#include "base/cleanup.h"

#include <inttypes.h>
#include <stdio.h>

const char *pgo_source_name(enum pgo_source source)
{
    static const char *const names[SOURCE_COUNT] = {"dynamic", "static", "file"};
    return names[source];
}

struct error *pgo_open_context(const struct pgo_report *report, const struct pgo_method *method,
                               bool with_lines, struct method_context *context)
{
    TRY(out_tolerate(report->out, error_context(method_context_open(report->runtime, method, context),
                                                "cannot read the IL of %s", method->name)));
    return with_lines ? out_tolerate(report->out, method_context_add_lines(context, method)) : NULL;
}

bool pgo_take_row(const struct pgo_report *report, uint64_t shown[SOURCE_COUNT], enum pgo_source source)
{
    return shown[source]++ < report->limit;
}

void pgo_put_identity(struct writer *out, const struct pgo_method *method)
{
    if (!out->json)
        return;
    out_string(out, "method", NULL, method->name);
    out_string(out, "signature", NULL, method->source == SOURCE_FILE ? method->file_signature : NULL);
    out_address_or_null(out, "method_desc", NULL, method->method_desc);
    out_address_or_null(out, "module_address", NULL, method->module);
    if (token_row(method->token))
        out_token(out, "token", NULL, method->token);
    else
        out_null(out, "token");
    out_string(out, "source", NULL, pgo_source_name(method->source));
    out_string(out, "origin", NULL, method->origin);
    out_number_or_null(out, "files", method->file_count);
}

void pgo_source_append(const struct pgo_method *method, struct text *text)
{
    text_append(text, pgo_source_name(method->source));
    if (method->origin)
        text_printf(text, ", from %s", method->origin);
    if (method->file_count > 1)
        text_printf(text, " and %u more", method->file_count - 1);
}

void pgo_put_count(struct writer *out, const char *key, const char *label, struct flow_count count)
{
    if (count_is_known(count))
        out_unsigned(out, key, label, count.value);
    else
        out_null(out, key);
}

void pgo_put_calls(struct writer *out, const char *label, struct flow_count calls)
{
    bool is_minimum = calls.is_doubtful && count_is_known(calls);
    char shown[sizeof "18446744073709551615+"];
    snprintf(shown, sizeof shown, "%" PRIu64 "+", calls.value);
    if (is_minimum && !out->json)
        out_string(out, "calls", label, shown);
    else
        pgo_put_count(out, "calls", label, calls);
    if (out->json)
        out_bool(out, "calls_is_minimum", NULL, is_minimum);
}

struct error *pgo_put_line(struct writer *out, const struct method_context *context, uint32_t start,
                           uint32_t end, struct text *text)
{
    struct source_line place;
    TRY(method_context_line(context, start, end, &place));
    out_string(out, "file", NULL, place.file);
    out_number_or_null(out, "line", place.line);
    if (place.file)
        text_printf(text, " [%s @ %u]", place.file, place.line);
    return text_error(text);
}

static void put_share(const struct pgo_report *report, const struct pgo_site *site,
                      const struct site_share *share)
{
    struct writer *out = report->out;
    out_begin_object(out, NULL);
    if (site->kind == PGO_VALUE) {
        out_signed(out, "value", NULL, (int64_t)share->value);
        out_line(out, "    %5.1f%%  %" PRId64, share->percent, (int64_t)share->value);
    } else {
        const struct pgo_handle *handle = pgo_profile_handle(report->profile, share->value);
        out_string(out, "name", NULL, handle ? handle->name : NULL);
        out_address_or_null(out, "address", NULL, handle ? handle->address : 0);
        out_line(out, "    %5.1f%%  %s", share->percent, handle ? handle->name : "<not recorded>");
    }
    out_real(out, "percent", NULL, share->percent, true);
    out_number_or_null(out, "samples", share->samples);
    out_end(out);
}

struct error *pgo_put_site(const struct pgo_report *report, const struct method_context *context,
                           struct pgo_site site)
{
    static const char *const kinds[PGO_SITE_KINDS] = {
        [PGO_VIRTUAL] = "virtual", [PGO_INTERFACE] = "interface", [PGO_DELEGATE] = "delegate",
        [PGO_CAST] = "cast",       [PGO_VALUE] = "value",         [PGO_VIRTUAL_OR_CAST] = "virtual-or-cast",
        [PGO_CALL] = "call",
    };
    struct writer *out = report->out;
    CLEANUP(text_deinit) struct text instruction = {0};
    CLEANUP(text_deinit) struct text title = {0};
    struct site_shares shares;
    pgo_site_shares(&site, &shares);
    TRY(out_tolerate(out, method_context_describe(context, &site, &instruction)));
    struct site_calls calls = method_context_site_calls(context, &site);
    out_number(out, "il_offset", NULL, site.il_offset);
    out_string(out, "kind", NULL, kinds[site.kind]);
    out_string(out, "instruction", NULL, instruction.length ? text_string(&instruction) : NULL);
    pgo_put_count(out, "count", NULL,
                  (struct flow_count){calls.count, calls.is_known ? COUNT_DERIVED : COUNT_UNKNOWN});
    out_bool(out, "count_is_minimum", NULL, calls.is_minimum);
    out_bool(out, "measured", NULL, calls.is_known && !calls.is_derived);
    pgo_put_count(out, "samples", NULL,
                  (struct flow_count){shares.samples, site.counter ? COUNT_MEASURED : COUNT_UNKNOWN});
    if (calls.is_known)
        text_printf(&title, ", count %s%" PRIu64 "%s", calls.is_derived ? "~" : "", calls.count,
                    calls.is_minimum ? " or more" : "");
    if (site.counter)
        text_printf(&title, ", samples %u", shares.samples);
    uint32_t place = instruction.length ? site.il_offset : NO_IL_OFFSET;
    TRY(pgo_put_line(out, context, place, place, &title));
    out_line(out, "  IL_%04x %s%s", site.il_offset, kinds[site.kind], text_string(&title));
    if (instruction.length)
        out_line(out, "    %s", text_string(&instruction));
    out_begin_array(out, "likely");
    for (uint32_t i = 0; i < shares.count; i++)
        put_share(report, &site, &shares.items[i]);
    out_end(out);
    return text_error(&instruction);
}
