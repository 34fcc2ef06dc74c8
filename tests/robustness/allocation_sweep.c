// allocation_sweep DUMP SCRIPT DEPTH STRIDE [SITE]
// Runs each line in a new session. At an allocation whose newest DEPTH callers have not been seen before, the
// process forks, and in the child that allocation fails; at half of such sites, so do all the rest of the
// command's. The child then checks its answer, and that of the same command run again. Only every STRIDEth
// site is tried; or just SITE, with both answers shown.
#include "base/cleanup.h"
#include "base/hash.h"
#include "failing_allocator.h"
#include "rig.h"

#include <execinfo.h>
#include <stdio.h>

enum { OWN_FRAMES = 2, MAX_DEPTH = 64, MAX_SITES = 1 << 20, MAX_CPU_SECONDS = 20, STREAMED_SIZE = 64 << 10 };

static enum { PASSING, SURVEYING, FAILING } mode;
static unsigned depth;
static unsigned long stride;
static unsigned long only_site;
static unsigned long site_count;
static unsigned long tried;
static unsigned long findings;
static bool is_child;
static const char *line;
static uint64_t line_allocations;

static bool is_new(uint64_t key)
{
    static uint64_t seen[MAX_SITES];
    size_t slot = key % MAX_SITES;
    while (seen[slot] && seen[slot] != key)
        slot = (slot + 1) % MAX_SITES;
    bool is_unseen = !seen[slot];
    seen[slot] = key;
    return is_unseen;
}

__attribute__((noinline)) bool allocation_should_fail(void)
{
    if (mode != SURVEYING)
        return mode == FAILING;
    void *frames[OWN_FRAMES + MAX_DEPTH];
    mode = PASSING;
    size_t size = (size_t)backtrace(frames, (int)(OWN_FRAMES + depth)) * sizeof *frames;
    mode = SURVEYING;
    // Each line also has its own first, fourth, sixteenth allocation fail, and so on.
    line_allocations++;
    bool is_milestone =
        !(line_allocations & (line_allocations - 1)) && __builtin_ctzll(line_allocations) % 2 == 0;
    if (!is_new(hash_bytes(0, frames, size) | 1) && !is_milestone)
        return false;
    site_count++;
    if (only_site ? site_count != only_site : site_count % stride != 0)
        return false;
    pid_t child = fork();
    if (!child) {
        is_child = true;
        mode = hash_number(0, site_count) >> 32 & 1 ? FAILING : PASSING;
        rig_limit_resources(MAX_CPU_SECONDS);
        return true;
    }
    char what[512];
    snprintf(what, sizeof what, "site %lu, in '%s'", site_count, line);
    tried++;
    if (!rig_wait(child, what, NULL)) {
        backtrace_symbols_fd(frames + OWN_FRAMES, (int)(size / sizeof *frames) - OWN_FRAMES, STDOUT_FILENO);
        findings++;
    }
    return false;
}

// A notice comes only with the first answer of a session, and some commands count what they have done.
struct digest {
    enum status status;
    uint64_t hash;
};

static struct digest digest_of(const struct answer *answer)
{
    return (struct digest){answer->status, hash_bytes(0, answer->output, answer->size)};
}

static bool is_one_of(const struct answer *answer, const struct digest sound[2])
{
    struct digest digest = digest_of(answer);
    return (digest.status == sound[0].status && digest.hash == sound[0].hash) ||
           (digest.status == sound[1].status && digest.hash == sound[1].hash);
}

static void run(struct session *session, bool json, struct answer *answer)
{
    rig_run(session, line, json, answer);
    if (only_site && is_child)
        dprintf(STDOUT_FILENO, "%s\nstatus %d. %s\n", answer->output, answer->status, answer->message);
}

static const char *check_after_failure(struct session *session, struct answer *answer, bool json,
                                       const struct digest sound[2])
{
    if (!is_one_of(answer, sound)) {
        if (answer->status != STATUS_FAILED)
            return "it gave a different answer, and did not fail";
        if (!strstr(answer->message, "out of memory"))
            return "it blamed something else";
        // What has gone out cannot be taken back, and its end would take memory.
        bool is_begun = answer->size >= STREAMED_SIZE;
        if (!is_begun && rig_check(answer, json))
            return rig_check(answer, json);
    }
    run(session, json, answer);
    return is_one_of(answer, sound) ? NULL : "the next answer was wrong";
}

static void sweep_line(const char *dump, bool json)
{
    struct answer answer;
    struct digest sound[2];
    struct session *session = rig_session_create(dump, NULL);
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        run(session, json, &answer);
        sound[i] = digest_of(&answer);
    }
    session_destroy(session);

    size_t allocated = rig_allocated_bytes();
    session = rig_session_create(dump, NULL);
    line_allocations = 0;
    mode = SURVEYING;
    run(session, json, &answer);
    mode = PASSING;
    const char *fault = is_child ? check_after_failure(session, &answer, json, sound) : NULL;
    session_destroy(session);
    if (fault)
        dprintf(STDOUT_FILENO, "%s: %s\n", fault, answer.message);
    if (is_child)
        _exit(fault || rig_has_leaks(allocated) ? EXIT_FAILURE : EXIT_SUCCESS);
    must(is_one_of(&answer, sound) ? NULL : error_new(ERROR_BAD_DATA, "'%s' differs from run to run", line));
}

int main(int count, char **arguments)
{
    static struct script script;
    must(count == 5 || count == 6
             ? NULL
             : error_new(ERROR_USAGE, "usage: allocation_sweep DUMP SCRIPT DEPTH STRIDE [SITE]"));
    script_read(arguments[2], &script);
    depth = (unsigned)MIN(strtoul(arguments[3], NULL, 10), MAX_DEPTH);
    stride = MAX(strtoul(arguments[4], NULL, 10), 1);
    only_site = count == 6 ? strtoul(arguments[5], NULL, 10) : 0;
    failing_allocator_init();
    // The first call loads a library, and so allocates.
    backtrace((void *[1]){NULL}, 1);
    for (size_t i = 0; i < script.count && (!only_site || site_count < only_site); i++) {
        line = script.lines[i];
        sweep_line(arguments[1], i % 2 == 0);
    }
    dprintf(STDOUT_FILENO, "{\"sites\":%lu,\"tried\":%lu,\"findings\":%lu}\n", site_count, tried, findings);
    return findings != 0;
}
