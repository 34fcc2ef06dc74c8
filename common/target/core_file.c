#include "target/core_file.h"

#include "base/cleanup.h"
#include "target/core_notes.h"
#include "target/elf_headers.h"
#include "target/mapped_file.h"

#include <inttypes.h>

struct segment {
    uint64_t start;
    uint64_t end;
    struct span stored; // may be shorter than the range, or empty
    bool is_executable;
    bool is_inaccessible;
};

struct core_file {
    struct mapped_file file;
    unsigned machine;
    uint64_t missing_bytes;
    VECTOR(struct segment) segments;
    struct core_notes notes;
};

// The stored bytes from `address` to the end of its segment.
static struct span stored_from(const struct core_file *core, uint64_t address)
{
    const struct segment *segment = vector_floor(&core->segments, address);
    if (!segment || address - segment->start >= segment->stored.size)
        return (struct span){0};
    size_t offset = (size_t)(address - segment->start);
    return (struct span){segment->stored.data + offset, segment->stored.size - offset};
}

static struct error *absent_error(const struct core_file *core, uint64_t address)
{
    return error_new(ERROR_UNREADABLE, "the memory at 0x%" PRIx64 " is not in the dump%s", address,
                     core->missing_bytes ? ", which is truncated" : "");
}

static struct error *core_read(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct core_file *core = context;
    for (size_t done = 0; done < size;) {
        struct span stored = stored_from(core, address + done);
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
    struct span stored = stored_from(context, address);
    return stored.size >= size ? stored.data : NULL;
}

// Adds the parts of a segment that no file mapping covers.
static struct error *add_anonymous(const struct mapping_list *files, const struct segment *segment,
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
                                                        .is_executable = segment->is_executable,
                                                        .is_inaccessible = segment->is_inaccessible}));
        start = end;
    }
    return NULL;
}

static struct error *core_list_mappings(void *context, struct mapping_list *mappings)
{
    const struct core_file *core = context;
    vector_foreach (file, &core->notes.files.all) {
        struct mapping mapping = *file;
        const struct segment *last = vector_floor(&core->segments, file->end - 1);
        mapping.is_executable = last && last->end > file->start && last->is_executable;
        mapping.is_inaccessible = last && last->end > file->start && last->is_inaccessible;
        TRY(mapping_list_add(mappings, mapping));
    }
    vector_foreach (segment, &core->segments)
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
            *blocks = (struct register_blocks){core->machine, thread->registers, thread->floating_registers};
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
    vector_deinit(&core->segments);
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

static struct error *add_segment(struct core_file *core, const GElf_Phdr *header, struct data_model model)
{
    size_t offset = (size_t)MIN(header->p_offset, core->file.contents.size);
    size_t size = (size_t)MIN(header->p_filesz, core->file.contents.size - offset);
    struct span stored = {core->file.contents.data + offset, size};
    core->missing_bytes += header->p_filesz - size;
    if (header->p_type == PT_NOTE)
        return core_notes_parse(stored, model, &core->notes);
    if (header->p_type != PT_LOAD || header->p_vaddr + header->p_memsz <= header->p_vaddr)
        return NULL;
    stored.size = (size_t)MIN(stored.size, header->p_memsz);
    return vector_push(&core->segments,
                       (struct segment){header->p_vaddr, header->p_vaddr + header->p_memsz, stored,
                                        header->p_flags & PF_X, !(header->p_flags & (PF_R | PF_W | PF_X))});
}

static struct error *parse(struct core_file *core)
{
    CLEANUP(elf_headers_deinit) struct elf_headers headers = {0};
    if (!core->file.contents.size)
        return error_new(ERROR_BAD_DATA, "it is empty");
    TRY(elf_headers_parse(core->file.contents, &headers));
    if (headers.type != ET_CORE)
        return error_new(ERROR_BAD_DATA, "it is a program or a library");
    core->machine = headers.machine;
    vector_foreach (header, &headers.segments)
        TRY(add_segment(core, header, headers.model));
    vector_sort(&core->segments);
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
    };
    return target_create(&core_ops, core, info, result);
}
