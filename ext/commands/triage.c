#include "base/cleanup.h"
#include "commands/command.h"
#include "commands/verdict.h"
#include "damage_report.h"

enum { OPTION_QUICK };
enum { MAX_WORDS = 5 };

// In the order of seriousness, since the first to find something gives the verdict.
static const struct section {
    const char *key;
    const char *title;
    const char *words[MAX_WORDS + 1];
    bool walks_heap;
} sections[] = {
    {"runtime", "Runtime", {"eeversion"}},
    {"crash", "Crash", {"clrcrash"}},
    {"hang", "Hang", {"clrhang"}},
    {"stacks", "Stacks", {"pstacks"}},
    {"memory", "Memory", {"clrmaps", "-summary"}},
    {"holders", "Top holders", {"retained", "-limit", "5", "-depth", "1"}, .walks_heap = true},
    {"code_heaps", "Code heaps", {"codeheaps"}},
};

static struct error *put_heading(struct writer *out, const struct section *section, size_t *word_count)
{
    CLEANUP(text_deinit) struct text line = {0};
    for (*word_count = 0; section->words[*word_count]; ++*word_count)
        text_printf(&line, "%s%s", *word_count ? " " : "", section->words[*word_count]);
    out_heading(out, "== %s (%s)", section->title, text_string(&line));
    return text_error(&line);
}

// A section that fails leaves the others as they are.
static struct error *put_section(struct invocation *call, const struct section *section,
                                 struct verdict *verdict)
{
    struct writer *out = call->out;
    size_t count;
    TRY(put_heading(out, section, &count));
    struct invocation part = {command_find(section->words[0]), call->session, out, .verdict = verdict};
    struct writer_part saved = out_begin_part(out, section->key);
    struct error *failure = invocation_run(&part, section->words + 1, count - 1);
    failure = damage_explain(call->session, failure);
    out_end_part(out, saved, failure);
    if (failure)
        out_line(out, "Not available.");
    out_paragraph(out);
    TRY(out_tolerate(out, error_context(failure, "%s failed", section->words[0])));
    return out_stream(out);
}

static struct error *put_verdict(const struct invocation *call, struct verdict *verdict, bool is_live)
{
    struct writer *out = call->out;
    out_heading(out, "== Summary");
    if (!verdict->kind) {
        text_append(&verdict->summary, writer_is_complete(out)
                                           ? "No crash and no hang was found"
                                           : "No crash and no hang was found in what could be read");
        text_append(&verdict->next, is_live ? "dumpasync -coalesce\nclrprof\n" : "dumpasync -coalesce\n");
    }
    out_string(out, "kind", NULL, verdict->kind);
    out_bool(out, "proved", NULL, verdict->is_proved);
    out_string(out, "summary", NULL, text_string(&verdict->summary));
    out_line(out, "%s.", text_string(&verdict->summary));
    TRY(signature_put(out, verdict->kind ? &verdict->signature : NULL));
    TRY(next_commands_put(call, &verdict->next));
    return text_error(&verdict->summary);
}

static struct error *run_triage(struct invocation *call)
{
    struct runtime *runtime;
    CLEANUP(verdict_deinit) struct verdict verdict = {0};
    TRY(invocation_runtime(call, &runtime));
    const char *dump = target_about(runtime->target)->core_path;
    out_string(call->out, "path", "Dump", dump);
    if (target_about(runtime->target)->pid)
        out_number(call->out, "pid", "Process Id", target_about(runtime->target)->pid);
    else
        out_null(call->out, "pid");
    out_blank_line(call->out);
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (section->walks_heap && call->option_values[OPTION_QUICK])
            out_null(call->out, section->key);
        else
            TRY(put_section(call, section, &verdict));
    }
    return put_verdict(call, &verdict, !dump);
}

const struct command triage_command = {
    .name = "triage",
    .spelling = "Triage",
    .summary = "Report on crash, hang, stacks and memory, and say what to run next",
    .description = "Runs the commands that its headings name, all at one stop, and ends with a\n"
                   "summary. The text is shortened; the JSON has their whole answers. Dumps of one\n"
                   "defect share the signature, and the bucket is its hash.",
    .options = {[OPTION_QUICK] = {"quick", "leave out the holders, which take a walk of the GC heap"}},
    .examples = {"triage", "triage -quick --json"},
    .run = run_triage,
};
