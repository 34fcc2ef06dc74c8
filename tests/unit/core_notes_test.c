// The notes of a core file.
#include "support/fake_core.h"
#include "support/test.h"
#include "target/core_notes.h"

#include <elf.h>
#include <signal.h>
#include <sys/procfs.h>

TEST_EACH(notes_give_the_process_its_threads_and_its_files, MODEL_COUNT)
{
    struct bytes segment = {.model = all_models[_i]};
    fake_core_notes(&segment);
    CLEANUP(core_notes_deinit) struct core_notes notes = {0};
    assert_ok(core_notes_parse(bytes_span(&segment), segment.model, &notes));
    ck_assert_uint_eq(notes.pid, CORE_PID);
    ck_assert_uint_eq(notes.entry_point, CORE_ENTRY);
    ck_assert_uint_eq(notes.threads.count, 2);
    ck_assert_uint_eq(notes.threads.items[0].id, CORE_CURRENT_THREAD);
    ck_assert_uint_eq(notes.threads.items[1].id, CORE_OTHER_THREAD);
    ck_assert_uint_eq(notes.files.all.count, 2);
    const struct mapping *files = notes.files.all.items;
    ck_assert_str_eq(files[0].path, "/app/first.so");
    ck_assert(files[0].start == CORE_FIRST && files[0].end == CORE_SECOND && files[0].offset == 0x2000);
    ck_assert_str_eq(files[1].path, "/app/omitted.dll");
}

TEST_EACH(a_note_that_is_cut_short_is_dropped_whole, MODEL_COUNT)
{
    struct bytes segment = {.model = all_models[_i]};
    fake_core_notes(&segment);
    size_t first_note_size = 20 + (segment.model.pointer_size == 8 ? 336 : 144);
    // The last three bytes are padding.
    for (size_t size = 0; size < segment.size - 3; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&segment, size);
        CLEANUP(core_notes_deinit) struct core_notes notes = {0};
        assert_ok(core_notes_parse((struct span){cut, size}, segment.model, &notes));
        require(!notes.files.all.count, "%zu bytes gave files", size);
        require((notes.threads.count > 0) == (size >= first_note_size), "%zu bytes gave %zu threads", size,
                notes.threads.count);
    }
}

TEST(a_file_count_beyond_the_note_is_damage)
{
    // The last wraps to 8 when it is multiplied by the size of an entry.
    static const uint64_t counts[] = {2, UINT32_MAX, UINT64_C(0x0aaaaaaaaaaaaaab)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const uint64_t words[] = {counts[i], 0x1000, 0x10000, 0x11000, 0};
        struct bytes contents = {.model = x64_model};
        for (size_t word = 0; word < COUNT_OF(words); word++)
            bytes_add_pointer(&contents, words[word]);
        bytes_add_string(&contents, "/only");
        struct bytes segment = {.model = x64_model};
        fake_core_add_note(&segment, "CORE", NT_FILE, &contents);
        CLEANUP(core_notes_deinit) struct core_notes notes = {0};
        assert_fails(core_notes_parse(bytes_span(&segment), x64_model, &notes), ERROR_BAD_DATA,
                     "mapped files");
    }
}

// These notes are the C library's own structures, so their layout owes nothing to the parser.
static void add_structure(struct bytes *segment, unsigned type, const void *structure, size_t size)
{
    struct bytes contents = {0};
    bytes_add(&contents, structure, size);
    fake_core_add_note(segment, "CORE", type, &contents);
}

static void add_status(struct bytes *segment, pid_t thread, int signal)
{
    add_structure(segment, NT_PRSTATUS, &(prstatus_t){.pr_pid = thread, .pr_cursig = (short)signal},
                  sizeof(prstatus_t));
}

static void add_signal(struct bytes *segment, int number, int code, void *address)
{
    siginfo_t info = {.si_signo = number, .si_errno = 99, .si_code = code};
    info.si_addr = address;
    add_structure(segment, NT_SIGINFO, &info, sizeof info);
}

static void add_vectors(struct bytes *segment, uint32_t tag)
{
    elf_fpregset_t set = {0};
    for (uint32_t i = 0; i < COUNT_OF(set.xmm_space); i++)
        set.xmm_space[i] = tag + i;
    add_structure(segment, NT_FPREGSET, &set, sizeof set);
}

static struct stop_signal signal_of(const struct bytes *segment)
{
    CLEANUP(core_notes_deinit) struct core_notes notes = {0};
    assert_ok(core_notes_parse(bytes_span(segment), segment->model, &notes));
    return notes.signal;
}

TEST(where_every_thread_is_marked_the_first_took_the_signal)
{
    struct bytes segment = {.model = x64_model};
    add_status(&segment, 11, SIGSEGV);
    add_signal(&segment, SIGSEGV, SEGV_MAPERR, (void *)0x7f1122334455);
    add_status(&segment, 10, SIGSEGV);
    add_signal(&segment, SIGSEGV, SEGV_MAPERR, (void *)0x1000);
    struct stop_signal signal = signal_of(&segment);
    ck_assert(signal.thread == 11 && signal.number == SIGSEGV && signal.has_address);
    ck_assert_uint_eq(signal.address, 0x7f1122334455);
}

TEST(where_one_thread_is_marked_it_took_the_signal)
{
    struct bytes segment = {.model = x64_model};
    add_status(&segment, 10, 0);
    ck_assert_int_eq(signal_of(&segment).number, 0);
    add_status(&segment, 11, SIGBUS);
    add_vectors(&segment, 0);
    add_signal(&segment, SIGBUS, BUS_ADRERR, (void *)0x2000);
    add_status(&segment, 12, 0);
    struct stop_signal signal = signal_of(&segment);
    ck_assert(signal.thread == 11 && signal.number == SIGBUS && signal.address == 0x2000);
}

TEST(only_a_fault_that_the_cpu_raised_has_an_address)
{
    static const struct {
        int in_status;
        int number;
        int code;
        bool has_address;
    } cases[] = {
        {SIGSEGV, SIGSEGV, SEGV_ACCERR, true}, {SIGILL, SIGILL, ILL_ILLOPN, true},
        {SIGFPE, SIGFPE, FPE_INTDIV, true},    {SIGSEGV, SIGSEGV, SI_USER, false},
        {SIGSEGV, SIGSEGV, SI_TKILL, false},   {SIGSEGV, SIGSEGV, SI_KERNEL, false},
        {SIGCHLD, SIGCHLD, CLD_EXITED, false}, {SIGABRT, SIGSEGV, SEGV_MAPERR, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes segment = {.model = x64_model};
        add_status(&segment, 10, cases[i].in_status);
        add_signal(&segment, cases[i].number, cases[i].code, (void *)0x3000);
        struct stop_signal signal = signal_of(&segment);
        require(signal.number == cases[i].in_status && signal.has_address == cases[i].has_address &&
                    signal.address == (cases[i].has_address ? 0x3000 : 0),
                "case %zu", i);
    }
}

TEST(a_signal_note_that_ends_inside_its_address_gives_none)
{
    struct bytes segment = {.model = x64_model};
    add_status(&segment, 10, SIGSEGV);
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = SEGV_MAPERR};
    add_structure(&segment, NT_SIGINFO, &info, offsetof(siginfo_t, si_addr) + 4);
    struct stop_signal signal = signal_of(&segment);
    ck_assert(signal.number == SIGSEGV && !signal.has_address);
}

TEST(vector_registers_belong_to_the_thread_before_them)
{
    struct bytes segment = {.model = x64_model};
    add_vectors(&segment, 0x900); // nobody's
    add_status(&segment, 10, 0);
    add_vectors(&segment, 0x100);
    add_status(&segment, 11, 0);
    add_status(&segment, 12, 0);
    add_vectors(&segment, 0x300);
    CLEANUP(core_notes_deinit) struct core_notes notes = {0};
    assert_ok(core_notes_parse(bytes_span(&segment), x64_model, &notes));
    ck_assert_uint_eq(notes.threads.count, 3);

    uint64_t value;
    struct register_blocks blocks = {EM_X86_64, .floating = notes.threads.items[0].floating_registers};
    assert_ok(register_from_blocks(&blocks, "xmm0", &value));
    ck_assert_uint_eq(value, 0x0000010100000100);
    blocks.floating = notes.threads.items[1].floating_registers;
    assert_fails(register_from_blocks(&blocks, "xmm0", &value), ERROR_BAD_DATA, "not recorded");
    blocks.floating = notes.threads.items[2].floating_registers;
    assert_ok(register_from_blocks(&blocks, "xmm15", &value));
    ck_assert_uint_eq(value, 0x0000033d0000033c);
}

static bool lies_within(struct span part, const uint8_t *start, size_t size)
{
    return !part.size || (part.data >= start && part.data + part.size <= start + size);
}

TEST(randomly_damaged_notes_lead_nowhere_outside_the_segment)
{
    struct bytes segment = {.model = x64_model};
    add_status(&segment, 10, SIGSEGV);
    add_signal(&segment, SIGSEGV, SEGV_MAPERR, NULL);
    add_vectors(&segment, 0);
    fake_core_notes(&segment);
    struct verdicts verdicts = {0};
    uint64_t random = 1;
    for (int round = 0; round < 6000; round++) {
        size_t size;
        CLEANUP(free_pointer) uint8_t *damaged = bytes_damaged_copy(&segment, &random, &size);
        CLEANUP(core_notes_deinit) struct core_notes notes = {0};
        count_verdict(&verdicts, core_notes_parse((struct span){damaged, size}, x64_model, &notes));
        vector_foreach (thread, &notes.threads)
            require(lies_within(thread->registers, damaged, size) &&
                        lies_within(thread->floating_registers, damaged, size),
                    "round %d", round);
    }
    assert_both_verdicts(verdicts);
}
