#include "target/core_file.h"

#include "base/cleanup.h"
#include "target/core_kind.h"
#include "target/core_state.h"
#include "target/elf_headers.h"
#include "target/mapped_file.h"

#include <inttypes.h>

struct core_file {
    struct mapped_file file;
    uint64_t missing_bytes;
    struct core_layout layout;
    struct core_notes notes;
    struct core_state state;
};

static struct error *absent_error(const struct core_file *core, uint64_t address)
{
    return error_new(ERROR_UNREADABLE, "the memory at 0x%" PRIx64 " is not in the dump%s", address,
                     core->missing_bytes ? ", which is truncated" : "");
}

static struct error *core_read(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct core_file *core = context;
    for (size_t done = 0; done < size;) {
        struct span stored = core_layout_stored(&core->layout, address + done);
        if (!stored.size)
            return absent_error(core, address + done);
        size_t piece = MIN(stored.size, size - done);
        memcpy((char *)buffer + done, stored.data, piece);
        done += piece;
    }
    return NULL;
}

static const void *core_borrow(void *context, uint64_t address, size_t size)
{
    const struct core_file *core = context;
    struct span stored = core_layout_stored(&core->layout, address);
    return stored.size >= size ? stored.data : NULL;
}

static bool is_inaccessible(const struct core_segment *segment)
{
    return !(segment->flags & (PF_R | PF_W | PF_X));
}

// Adds the parts of a segment that no file mapping covers.
static struct error *add_anonymous(const struct mapping_list *files, const struct core_segment *segment,
                                   struct mapping_list *mappings)
{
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
                                                        .is_inaccessible = is_inaccessible(segment)}));
        start = end;
    }
    return NULL;
}

static struct error *core_list_mappings(void *context, struct mapping_list *mappings)
{
    const struct core_file *core = context;
    vector_foreach (file, &core->notes.files.all) {
        struct mapping mapping = *file;
        const struct core_segment *last = vector_floor(&core->layout.memory, file->end - 1);
        mapping.is_executable = last && last->end > file->start && (last->flags & PF_X);
        mapping.is_inaccessible = last && last->end > file->start && is_inaccessible(last);
        TRY(mapping_list_add(mappings, mapping));
    }
    vector_foreach (segment, &core->layout.memory)
        TRY(add_anonymous(&core->notes.files, segment, mappings));
    return NULL;
}

static struct error *core_list_threads(void *context, thread_list *threads)
{
    const struct core_file *core = context;
    vector_foreach (thread, &core->notes.threads)
        TRY(vector_push(threads, thread->id));
    return NULL;
}

static struct error *find_registers(const struct core_file *core, uint64_t id, struct register_blocks *blocks)
{
    vector_foreach (thread, &core->notes.threads) {
        if (thread->id == id) {
            *blocks = (struct register_blocks){core->layout.machine, thread->registers, thread->floating_registers};
            return NULL;
        }
    }
    return error_new(ERROR_NOT_FOUND, "the dump has no thread %" PRIu64, id);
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
    const struct core_file *core = context;
    *signal = core->notes.signal;
    return NULL;
}

static struct error *core_stop(void *context, uint64_t *stop_id)
{
    const struct core_file *core = context;
    *stop_id = 0;
    if (mapped_file_changed(&core->file))
        return error_new(ERROR_NO_TARGET, "%s has been rewritten since it was opened. Open it again",
                         core->file.path);
    return NULL;
}

static void core_destroy(void *context)
{
    struct core_file *core = context;
    core_notes_deinit(&core->notes);
    core_layout_deinit(&core->layout);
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
    TRY(core_layout_parse(core->file.contents, &core->layout));
    core->state = (struct core_state){.layout = &core->layout, .descriptor = -1};
    core->missing_bytes = core->layout.whole_size - MIN(size, core->layout.whole_size);
    vector_foreach (segment, &core->layout.notes)
        TRY(core_notes_parse(segment->stored, core->layout.model, &core->notes));
    if (!core->notes.files.all.count) {
        return error_new(ERROR_BAD_DATA, "it has no list of mapped files%s",
                         core->missing_bytes ? ", because it is truncated" : "");
    }
    return NULL;
}

static struct error *load(struct core_file *core, const char *path)
{
    CLEANUP(error_cleanup) struct error *error = mapped_file_open(path, &core->file);
    if (error) {
        return error_new(error->code == ERROR_PERMISSION ? ERROR_PERMISSION : ERROR_NO_TARGET,
                         "%s. Give the path of a core dump that you can read", error->message);
    }
    error = parse(core);
    if (!error || error_is_fatal(error))
        return TAKE(error);
    return error_new(ERROR_NO_TARGET,
                     "%s is not a usable core dump: %s. Make one with createdump or 'dotnet-dump collect'",
                     path, error->message);
}

struct error *core_file_open(const char *path, struct target **result)
{
    struct core_file *core = calloc(1, sizeof *core);
    if (!core)
        return error_no_memory();
    struct error *error = load(core, path);
    if (error) {
        core_destroy(core);
        return error;
    }
    struct target_info info = {
        .pid = core->notes.pid,
        .core_path = core->file.path,
        .missing_bytes = core->missing_bytes,
        .entry_point = core->notes.entry_point,
        .writer = core_writer(&core->layout, &core->notes),
        .scope = core_scope(&core->layout, &core->notes),
        .core = &core->state,
        .machine = core->layout.machine,
    };
    return target_create(&core_ops, core, info, result);
}
