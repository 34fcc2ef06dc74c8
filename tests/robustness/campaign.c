// damage_campaign DUMP SCRIPT FIRST_SEED COUNT
// For each seed, a child overwrites a few of the words that the script reads, in its own mapping of the dump,
// and runs one of the script's lines for each command. With a count of one it tells all that it does.
#include "base/cleanup.h"
#include "base/hash.h"
#include "read_set.h"
#include "support/random.h"
#include "target/core_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

enum { MAX_DAMAGED_WORDS = 8, PAGE_SIZE = 4096, MAX_CPU_SECONDS = 10, MAX_RESIDENT_KIB = 512 << 10 };

static struct script script;
static struct read_set set;
static struct target *dump;
static uint64_t state;
static bool is_verbose;

// What the children tell the parent.
static struct tally {
    uint64_t statuses[STATUS_PARTIAL + 1];
    size_t line; // that is running
} * tally;

static uint64_t below(uint64_t limit)
{
    return random_below(&state, limit);
}

static uint8_t *bytes_at(uint64_t address)
{
    return (uint8_t *)target_borrow(dump, address, WORD_SIZE);
}

static uint64_t value_at(uint64_t address)
{
    return bytes_at(address) ? decode_uint(bytes_at(address), WORD_SIZE, false) : 0;
}

static const struct word_run *run_of_group(size_t group)
{
    const size_t *starts = set.group_starts.items + group;
    return &set.runs.items[starts[0] + below(starts[1] - starts[0])];
}

// Long runs are mostly zeros that nothing looks at.
static uint64_t word_of_run(const struct word_run *run)
{
    uint64_t words = (run->end - run->start) / WORD_SIZE;
    uint64_t address = run->start + below(words) * WORD_SIZE;
    for (int tries = 0; words > 8 && tries < 8 && !value_at(address); tries++)
        address = run->start + below(words) * WORD_SIZE;
    return address;
}

// Replaces one byte, or an aligned field of two or four.
static uint64_t with_telling_field(uint64_t word)
{
    unsigned bits = below(2) ? 32 : 8U << below(2);
    unsigned shift = (unsigned)below(64 / bits) * bits;
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    uint64_t old = word >> shift & mask;
    const uint64_t fields[] = {0,         1,          mask,    mask / 2, mask / 2 + 1,
                               mask >> 8, mask >> 12, old + 1, old - 1,  old * 64};
    return (word & ~(mask << shift)) | (fields[below(COUNT_OF(fields))] & mask) << shift;
}

static uint64_t telling_value(uint64_t address, size_t group)
{
    uint64_t old = value_at(address);
    switch (below(12)) {
    case 0:
        return 0;
    case 1:
        return below(2) ? UINT64_MAX - below(2) * below(PAGE_SIZE) : (uint64_t)INT64_MAX + below(2);
    case 2: // the structure that holds it, so that a list or a tree has a cycle
        return address - below(1 + below(16)) * WORD_SIZE;
    case 3:
    case 4: // likely a pointer to another of its kind
        return value_at(word_of_run(run_of_group(group)));
    case 5: // a pointer to something of the wrong kind
        return value_at(word_of_run(run_of_group(below(set.group_starts.count - 1))));
    case 6:
        return old + (below(2) ? 1 : UINT64_MAX) * ((uint64_t)WORD_SIZE << below(28));
    case 7:
        return old ^ UINT64_C(1) << below(64);
    default:
        return with_telling_field(old);
    }
}

// Gives the run whose readers are to be preferred.
static const struct word_run *damage_word(void)
{
    size_t group = below(set.group_starts.count - 1);
    const struct word_run *run = below(5) ? run_of_group(group) : &set.views.items[below(set.views.count)];
    uint64_t address = word_of_run(run);
    uint64_t value = telling_value(address, group);
    uint8_t *bytes = bytes_at(address);
    if (is_verbose)
        dprintf(STDOUT_FILENO, "%" PRIx64 ": %" PRIx64 " becomes %" PRIx64 "\n", address, value_at(address),
                value);
    if (bytes) {
        size_t in_page = (uintptr_t)bytes % PAGE_SIZE;
        must(mprotect(bytes - in_page, in_page + WORD_SIZE, PROT_READ | PROT_WRITE) == 0 ? NULL
                                                                                         : error_no_memory());
        memcpy(bytes, &value, WORD_SIZE);
    }
    return run;
}

static size_t end_of_command(size_t first)
{
    size_t length = strcspn(script.lines[first], " ");
    size_t end = first + 1;
    while (end < script.count && strcspn(script.lines[end], " ") == length &&
           strncmp(script.lines[end], script.lines[first], length) == 0)
        end++;
    return end;
}

static size_t choose_line(size_t first, size_t end, const struct word_run *const *damaged, size_t count)
{
    size_t start = below(end - first);
    for (size_t i = 0; i < (end - first) * count; i++) {
        size_t line = first + (start + i / count) % (end - first);
        if (run_is_read_by(damaged[i % count], line))
            return line;
    }
    return first + start;
}

static bool run_line(struct session *session, size_t line)
{
    struct answer answer;
    bool json = below(3);
    tally->line = line;
    clock_t began = clock();
    rig_run(session, script.lines[line], json, &answer);
    tally->statuses[answer.status]++;
    const char *fault =
        strstr(answer.message, "out of memory") ? "it takes too much memory" : rig_check(&answer, json);
    if (is_verbose || fault)
        dprintf(STDOUT_FILENO, "%s%s: status %d, %zu bytes, %ld us. %s\n", script.lines[line],
                json ? " --json" : "", answer.status, answer.size, clock() - began, answer.message);
    if (fault)
        dprintf(STDOUT_FILENO, "%s\n", fault);
    return !fault;
}

static bool run_seed(const char *path, uint64_t seed)
{
    rig_limit_resources(MAX_CPU_SECONDS);
    state = hash_number(0, seed);
    const struct word_run *damaged[MAX_DAMAGED_WORDS];
    size_t count = 1 + below(MAX_DAMAGED_WORDS);
    for (size_t i = 0; i < count; i++)
        damaged[i] = damage_word();
    struct session *session = rig_session_create(path, &dump);
    for (size_t first = 0, end; first < script.count; first = end) {
        end = end_of_command(first);
        if (!run_line(session, choose_line(first, end, damaged, count)))
            return false;
    }
    session_destroy(session);
    return true;
}

int main(int count, char **arguments)
{
    must(count == 5 ? NULL : error_new(ERROR_USAGE, "usage: damage_campaign DUMP SCRIPT FIRST_SEED COUNT"));
    uint64_t first = strtoull(arguments[3], NULL, 10);
    uint64_t runs = strtoull(arguments[4], NULL, 10);
    is_verbose = runs == 1;
    script_read(arguments[2], &script);
    read_set_learn(arguments[1], &script, &set);
    size_t allocated = rig_allocated_bytes();
    must(core_file_open(arguments[1], &dump));
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    unsigned findings = 0;
    long most_resident = 0;
    long most_ms = 0;
    for (uint64_t seed = first; seed < first + runs; seed++) {
        pid_t child = fork();
        if (!child)
            _exit(run_seed(arguments[1], seed) && !rig_has_leaks(allocated) ? EXIT_SUCCESS : EXIT_FAILURE);
        char what[32];
        struct rusage usage;
        snprintf(what, sizeof what, "seed %" PRIu64, seed);
        if (!rig_wait(child, what, &usage) || usage.ru_maxrss > MAX_RESIDENT_KIB) {
            dprintf(STDOUT_FILENO, "  %s took %ld KiB, and ended in: %s\n", what, usage.ru_maxrss,
                    script.lines[tally->line]);
            findings++;
        }
        struct timeval cpu;
        timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
        most_resident = MAX(most_resident, usage.ru_maxrss);
        most_ms = MAX(most_ms, cpu.tv_sec * 1000 + cpu.tv_usec / 1000);
        if (cpu.tv_sec >= MAX_CPU_SECONDS / 5)
            dprintf(STDOUT_FILENO, "SLOW %s: %ld s\n", what, cpu.tv_sec);
    }
    dprintf(STDOUT_FILENO,
            "{\"runs\":%" PRIu64 ",\"findings\":%u,\"words\":%" PRIu64 ",\"groups\":%zu,\"complete\":%" PRIu64
            ",\"partial\":%" PRIu64 ",\"failed\":%" PRIu64
            ",\"most_resident_kib\":%ld,\"most_cpu_ms\":%ld}\n",
            runs, findings, set.word_count, set.group_starts.count - 1, tally->statuses[STATUS_COMPLETE],
            tally->statuses[STATUS_PARTIAL], tally->statuses[STATUS_FAILED], most_resident, most_ms);
    return findings != 0;
}
