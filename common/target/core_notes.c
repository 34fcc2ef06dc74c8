#include "target/core_notes.h"

#include "base/cleanup.h"
#include "target/elf_headers.h"

static struct error *too_many(int limit, const char *things)
{
    return error_new(ERROR_UNSUPPORTED, "it has more than %d %s, which is the limit", limit, things);
}

static struct error *parse_thread(struct cursor in, struct core_notes *notes)
{
    if (notes->threads.count == MAX_CORE_THREADS)
        return too_many(MAX_CORE_THREADS, "threads");
    size_t word = in.model.pointer_size;
    cursor_skip(&in, 3 * sizeof(uint32_t)); // a summary of the signal, which only some writers fill
    int signal = cursor_u16(&in);
    cursor_skip(&in, sizeof(uint16_t) + 2 * word); // padding, and the pending and blocked sets
    struct core_thread thread = {.id = cursor_u32(&in)};
    cursor_skip(&in, 3 * sizeof(uint32_t) + 8 * word); // parent, group, session, and four times
    thread.registers = cursor_bytes(&in, in.bytes.size - in.position);
    // createdump marks the thread that crashed. The kernel and gcore mark all, and put that one first.
    if (signal && !notes->signal.number && !in.overrun)
        notes->signal = (struct stop_signal){.thread = thread.id, .number = signal};
    return in.overrun ? NULL : vector_push(&notes->threads, thread);
}

// A thread's other notes follow its status.
static void parse_thread_detail(unsigned type, struct cursor in, struct core_notes *notes)
{
    struct core_thread *thread = &notes->threads.items[notes->threads.count - 1];
    if (type == NT_FPREGSET && !thread->floating_registers.size)
        thread->floating_registers = in.bytes;
    if (type != NT_SIGINFO || thread->id != notes->signal.thread)
        return;
    int number = (int)cursor_u32(&in);
    cursor_u32(&in); // errno
    int code = (int)cursor_u32(&in);
    cursor_skip(&in, -in.position % in.model.pointer_size);
    uint64_t address = cursor_pointer(&in);
    if (!in.overrun && number == notes->signal.number)
        stop_signal_describe(&notes->signal, number, code, address);
}

static void parse_process(struct cursor in, struct core_notes *notes)
{
    // The fields before the pid vary with the CPU. After it come three ids, the name and the arguments.
    const size_t tail = 4 * sizeof(uint32_t) + 16 + 80;
    cursor_seek(&in, in.bytes.size - tail);
    notes->pid = cursor_u32(&in);
}

static void parse_auxiliary_vector(struct cursor in, struct core_notes *notes)
{
    for (uint64_t key; (key = cursor_pointer(&in)) != AT_NULL;) {
        uint64_t value = cursor_pointer(&in);
        if (key == AT_ENTRY)
            notes->entry_point = value;
        else if (key == AT_PAGESZ)
            notes->page_size = value;
    }
}

static struct error *parse_files(struct cursor in, struct core_notes *notes)
{
    uint64_t count = cursor_pointer(&in);
    uint64_t page_size = cursor_pointer(&in);
    struct cursor names = in;
    cursor_skip(&names, count < UINT32_MAX ? count * 3 * in.model.pointer_size : UINT64_MAX);
    if (!names.overrun && count > MAX_CORE_FILES)
        return too_many(MAX_CORE_FILES, "mappings of files");
    for (uint64_t i = 0; i < count; i++) {
        struct mapping mapping = {0};
        mapping.start = cursor_pointer(&in);
        mapping.end = cursor_pointer(&in);
        mapping.offset = cursor_pointer(&in) * page_size;
        mapping.path = cursor_string(&names);
        if (names.overrun)
            return error_new(ERROR_BAD_DATA, "its list of mapped files is damaged");
        if (mapping.start < mapping.end)
            TRY(mapping_list_add(&notes->files, mapping));
    }
    vector_sort(&notes->files.all);
    return NULL;
}

static const char *foreign_system(const char *owner)
{
    static const char *const systems[] = {"FreeBSD", "NetBSD", "OpenBSD"};
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        if (strncmp(owner, systems[i], strlen(systems[i])) == 0)
            return systems[i];
    }
    return NULL;
}

struct error *core_notes_parse(struct span segment, struct data_model model, struct core_notes *notes)
{
    struct cursor in = {.bytes = segment, .model = model};
    for (struct elf_note note; elf_next_note(&in, &note);) {
        if (notes->count < COUNT_OF(notes->first_types))
            notes->first_types[notes->count] = note.type;
        if (++notes->count > MAX_CORE_NOTES)
            return too_many(MAX_CORE_NOTES, "notes");
        if (notes->count == 1)
            notes->foreign_owner = foreign_system(note.owner);
        if (strcmp(note.owner, "CORE") != 0)
            continue;
        struct cursor contents = {.bytes = note.contents, .model = model};
        if (note.type == NT_PRSTATUS)
            TRY(parse_thread(contents, notes));
        else if (note.type == NT_PRPSINFO)
            parse_process(contents, notes);
        else if (note.type == NT_AUXV)
            parse_auxiliary_vector(contents, notes);
        else if (note.type == NT_FILE && !notes->files.all.count)
            TRY(parse_files(contents, notes));
        else if (notes->threads.count)
            parse_thread_detail(note.type, contents, notes);
    }
    return NULL;
}

void core_notes_deinit(struct core_notes *notes)
{
    vector_deinit(&notes->threads);
    mapping_list_deinit(&notes->files);
}
