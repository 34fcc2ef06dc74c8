#include "target/core_file.h"

#include "base/cleanup.h"
#include "target/core_kind.h"
#include "target/core_recovery.h"
#include "target/core_state.h"
#include "target/elf_headers.h"
#include "target/foreign_file.h"
#include "target/mapped_file.h"
#include "target/shrink_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct core_file {
    struct mapped_file file;
    uint64_t missing_bytes;
    struct core_layout layout;
    struct core_notes notes;
    enum dump_writer writer;
    struct core_state state;
    VECTOR(struct thread_place {
        uint64_t id;
        const struct core_thread *thread;
    }) threads; // sorted
};

// Notes whether the memory is absent because of the cut.
static bool miss(struct core_file *core, uint64_t address)
{
    bool is_cut_off = core->missing_bytes && (core->layout.lacks_headers ||
                                              core_layout_promises(&core->layout, address, address + 1));
    if (is_cut_off)
        core->state.was_missed = true;
    return is_cut_off;
}

static struct error *absent_error(struct core_file *core, uint64_t address)
{
    return error_new(ERROR_UNREADABLE, "the memory at 0x%" PRIx64 " is not in the dump%s", address,
                     miss(core, address) ? ", which is truncated" : "");
}

static struct error *rewritten_error(const struct core_file *core)
{
    return error_new(ERROR_NO_TARGET, "%s has been rewritten since it was opened. Open it again",
                     core->file.path);
}

static struct error *core_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct core_file *core = context;
    for (size_t done = 0; done < size;) {
        struct span stored = core_layout_stored(&core->layout, address + done);
        if (!stored.size)
            return absent_error(core, address + done);
        size_t piece = MIN(stored.size, size - done);
        memcpy((char *)buffer + done, stored.data, piece);
        done += piece;
    }
    return shrink_guard_has_tripped(core->file.guard) ? rewritten_error(core) : NULL;
}

static const void *core_borrow(void *context, uint64_t address, size_t size)
{
    const struct core_file *core = context;
    struct span stored = core_layout_stored(&core->layout, address);
    return stored.size >= size ? stored.data : NULL;
}

// gcore writes reserved memory as read-only zeros.
static bool is_inaccessible(const struct core_file *core, const struct core_segment *segment)
{
    static const uint8_t zeros[256];
    if (core->writer != WRITER_GCORE || segment->flags != PF_R)
        return !(segment->flags & (PF_R | PF_W | PF_X));
    struct span stored = core_layout_stored(&core->layout, segment->start);
    return stored.size >= sizeof zeros && memcmp(stored.data, zeros, sizeof zeros) == 0;
}

// Adds the parts of a segment that no file mapping covers.
static struct error *add_anonymous(const struct core_file *core, const struct core_segment *segment,
                                   struct mapping_list *mappings)
{
    const struct mapping_list *files = &core->notes.files;
    for (uint64_t start = segment->start; start < segment->end;) {
        const struct mapping *before = vector_floor(&files->all, start);
        if (before && start < before->end) {
            start = before->end;
            continue;
        }
        size_t next = before ? (size_t)(before - files->all.items) + 1 : 0;
        uint64_t end =
            next < files->all.count ? MIN(segment->end, files->all.items[next].start) : segment->end;
        TRY(mapping_list_add(mappings, (struct mapping){.start = start,
                                                        .end = end,
                                                        .path = "",
                                                        .is_executable = segment->flags & PF_X,
                                                        .is_inaccessible = is_inaccessible(core, segment)}));
        start = end;
    }
    return NULL;
}

static struct error *core_list_mappings(void *context, struct mapping_list *mappings)
{
    struct core_file *core = context;
    core->state.was_missed |= core->state.lacks_files;
    vector_foreach (file, &core->notes.files.all) {
        struct mapping mapping = *file;
        const struct core_segment *last = vector_floor(&core->layout.memory, file->end - 1);
        mapping.is_executable = last && last->end > file->start && (last->flags & PF_X);
        mapping.is_inaccessible = last && last->end > file->start && is_inaccessible(core, last);
        TRY(mapping_list_add(mappings, mapping));
    }
    vector_foreach (segment, &core->layout.memory)
        TRY(add_anonymous(core, segment, mappings));
    return NULL;
}

static struct error *core_list_threads(void *context, thread_list *threads)
{
    struct core_file *core = context;
    core->state.was_missed |= core->state.lacks_threads;
    vector_foreach (thread, &core->notes.threads)
        TRY(vector_push(threads, thread->id));
    return NULL;
}

static struct error *find_registers(struct core_file *core, uint64_t id, struct register_blocks *blocks)
{
    const struct thread_place *place = vector_floor(&core->threads, id);
    core->state.was_missed |= core->state.lacks_threads;
    if (!place || place->id != id)
        return error_new(ERROR_NOT_FOUND, "the dump has no thread %" PRIu64, id);
    *blocks = (struct register_blocks){core->layout.machine, place->thread->registers,
                                       place->thread->floating_registers};
    return NULL;
}

static struct error *core_get_register(void *context, uint64_t id, const char *name, uint64_t *value)
{
    struct register_blocks blocks;
    TRY(find_registers(context, id, &blocks));
    return register_from_blocks(&blocks, name, value);
}

static struct error *core_get_registers(void *context, uint64_t id, struct registers *registers)
{
    struct register_blocks blocks;
    TRY(find_registers(context, id, &blocks));
    return registers_from_blocks(&blocks, registers);
}

static struct error *core_get_signal(void *context, struct stop_signal *signal)
{
    struct core_file *core = context;
    core->state.was_missed |= core->state.lacks_threads;
    *signal = core->notes.signal;
    return NULL;
}

static struct error *core_stop(void *context, uint64_t *stop_id)
{
    const struct core_file *core = context;
    *stop_id = 0;
    return mapped_file_changed(&core->file) ? rewritten_error(core) : NULL;
}

static void core_destroy(void *context)
{
    struct core_file *core = context;
    core_notes_deinit(&core->notes);
    core_layout_deinit(&core->layout);
    vector_deinit(&core->threads);
    close_descriptor(&core->state.descriptor);
    mapped_file_close(&core->file);
    free(core);
}

static const struct target_ops core_ops = {
    .read = core_read,
    .borrow = core_borrow,
    .list_mappings = core_list_mappings,
    .list_threads = core_list_threads,
    .get_register = core_get_register,
    .get_registers = core_get_registers,
    .get_signal = core_get_signal,
    .stop = core_stop,
    .destroy = core_destroy,
};

static struct error *parse(struct core_file *core)
{
    size_t size = core->file.contents.size;
    if (!size)
        return error_new(ERROR_BAD_DATA, "it is empty");
    struct core_layout *layout = &core->layout;
    struct core_notes *notes = &core->notes;
    TRY(core_layout_parse(core->file.contents, layout));
    core->missing_bytes = layout->whole_size - MIN(size, layout->whole_size);
    bool lacks_notes = layout->lacks_headers;
    vector_foreach (segment, &layout->notes) {
        TRY(core_notes_parse(segment->stored, layout->model, notes));
        lacks_notes |= segment->stored.size < segment->promised;
    }
    vector_foreach (thread, &notes->threads)
        TRY(vector_push(&core->threads, (struct thread_place){thread->id, thread}));
    vector_sort(&core->threads);
    core->state.lacks_notes = lacks_notes;
    // gcore alone has the auxiliary vector after all threads.
    core->state.lacks_threads =
        lacks_notes && !(core_writer(layout, notes) == WRITER_GCORE && notes->page_size);
    core->state.lacks_files = !notes->files.all.count;
    return core->state.lacks_files ? core_recover_modules(layout, notes) : NULL;
}

struct error *core_file_refusal(const char *path, struct error *reason)
{
    if (error_is_fatal(reason))
        return reason;
    CLEANUP(error_cleanup) struct error *cause = reason;
    return error_new(ERROR_NO_TARGET,
                     "%s is not a usable core dump: %s. Make one with createdump or 'dotnet-dump collect'",
                     path, cause->message);
}

static struct error *load(struct core_file *core)
{
    const char *path = core->file.path;
    TRY(foreign_file_error(core->file.contents, path, core->state.compression));
    struct error *error = parse(core);
    if (error)
        return core_file_refusal(path, error);
    const char *system = core->layout.os_abi == ELFOSABI_FREEBSD ? "FreeBSD" : core->notes.foreign_owner;
    return system ? foreign_system_error(path, system) : NULL;
}

// Takes over the file, and the descriptor in `state`.
static struct error *create(struct mapped_file *file, const struct core_state *state, struct target **result)
{
    struct core_file *core = calloc(1, sizeof *core);
    if (!core) {
        mapped_file_close(file);
        close_descriptor(&state->descriptor);
        return error_no_memory();
    }
    core->file = *file;
    core->state = *state;
    core->state.layout = &core->layout;
    struct error *error = load(core);
    if (error) {
        core_destroy(core);
        return error;
    }
    core->writer = core_writer(&core->layout, &core->notes);
    struct target_info info = {
        .pid = core->notes.pid,
        .core_path = core->file.path,
        .missing_bytes = core->missing_bytes,
        .entry_point = core->notes.entry_point,
        .writer = core->writer,
        .scope = core->state.lacks_files ? SCOPE_UNKNOWN : core_scope(&core->layout, &core->notes),
        .core = &core->state,
        .machine = core->layout.machine,
    };
    return target_create(&core_ops, core, info, result);
}

struct error *core_file_open(const char *path, struct target **result)
{
    struct mapped_file file;
    CLEANUP(error_cleanup) struct error *error = mapped_file_open(path, &file);
    if (!error)
        return create(&file, &(struct core_state){.descriptor = -1}, result);
    if (error_is_fatal(error))
        return TAKE(error);
    return error_new(error->code == ERROR_PERMISSION ? ERROR_PERMISSION : ERROR_NO_TARGET,
                     "%s. Give the path of a core dump that you can read", error->message);
}

struct error *core_file_open_copy(const struct core_copy *copy, struct target **result)
{
    struct mapped_file file;
    TRY(mapped_file_map(copy->descriptor, copy->path, &file));
    struct core_state state = {.descriptor = fcntl(copy->descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                               .compression = copy->compression,
                               .is_in_doubt = copy->is_in_doubt};
    if (state.descriptor >= 0)
        return create(&file, &state, result);
    struct error *error = error_new(ERROR_SYSTEM, "cannot keep %s open: %s", copy->path, strerror(errno));
    mapped_file_close(&file);
    return error;
}

struct error *core_file_check_process(const struct target_info *info)
{
    if (!info->core || info->core->layout->model.pointer_size == 8)
        return NULL;
    unsigned machine = info->core->layout->machine;
    return error_new(ERROR_UNSUPPORTED,
                     "%s is the core dump of a 32-bit %sprocess, and clrlens reads only 64-bit ones. Use "
                     "dotnet-dump on a machine of that kind",
                     info->core_path,
                     machine == EM_ARM   ? "ARM "
                     : machine == EM_386 ? "x86 "
                                         : "");
}
