#include "output/perf_recording.h"

#include "base/cleanup.h"
#include "base/replacement_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/stat.h>

// The records that perf adds to the kernel's.
enum { RECORD_AUXTRACE = 71, RECORD_COMPRESSED = 81, RECORD_COMPRESSED2 = 83 };

// Between a mapping's length and its name: its offset, and in the second form its file's identity and flags.
enum { MMAP_REST = 8, MMAP2_REST = 40 };

static const char anonymous[] = "//anon";

struct file_header {
    char magic[8];
    uint64_t size;
    uint64_t attribute_size;
    uint64_t attributes_start;
    uint64_t attributes_size;
    uint64_t records_start;
    uint64_t records_size;
};

struct recorded_mapping {
    uint32_t pid;
    uint64_t start;
    uint64_t size;
    char *name; // NULL for a record of another type
};

static struct error *refuse(const struct perf_recording *recording, const char *reason)
{
    return error_new(ERROR_BAD_DATA,
                     "%s %s. Name a file that 'perf record -o FILE' has finished, without -z or --threads",
                     recording->path, reason);
}

static struct cursor records_of(const struct perf_recording *recording)
{
    return (struct cursor){{recording->bytes, recording->records_end}, recording->records_start};
}

static struct error *read_record(const struct perf_recording *recording, struct cursor *records,
                                 struct recorded_mapping *mapping)
{
    *mapping = (struct recorded_mapping){0};
    uint32_t type = cursor_u32(records);
    cursor_u16(records);
    uint64_t size = cursor_u16(records);
    struct cursor body = {cursor_bytes(records, size - sizeof(struct perf_event_header))};
    if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
        return refuse(recording, "is compressed");
    if (type == RECORD_AUXTRACE)
        cursor_skip(records, cursor_uint(&body, sizeof(uint64_t)));
    if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
        mapping->pid = cursor_u32(&body);
        cursor_u32(&body);
        mapping->start = cursor_uint(&body, sizeof mapping->start);
        mapping->size = cursor_uint(&body, sizeof mapping->size);
        cursor_skip(&body, type == PERF_RECORD_MMAP ? MMAP_REST : MMAP2_REST);
        mapping->name = (char *)cursor_string(&body);
    }
    return records->overrun || body.overrun ? refuse(recording, "has a damaged record") : NULL;
}

static struct error *map_file(struct perf_recording *recording)
{
    CLEANUP(close_descriptor) int file = open(recording->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        return error_new(errno == EACCES ? ERROR_PERMISSION : ERROR_MISSING_FILE,
                         "cannot read %s: %s. Name the file that 'perf record' wrote", recording->path,
                         strerror(errno));
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(struct file_header))
        return refuse(recording, "is no recording of perf");
    void *bytes =
        mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
    if (bytes == MAP_FAILED)
        return error_new(ERROR_SYSTEM, "cannot map %s: %s", recording->path, strerror(errno));
    recording->bytes = bytes;
    recording->size = (size_t)status.st_size;
    return NULL;
}

struct error *perf_recording_open(struct perf_recording *recording, const char *path)
{
    recording->path = path;
    TRY(map_file(recording));
    struct file_header header;
    memcpy(&header, recording->bytes, sizeof header);
    if (memcmp(header.magic, "PERFILE2", sizeof header.magic) != 0)
        return refuse(recording, "is no recording of perf");
    if (header.size < sizeof header)
        return refuse(recording, "was written to a pipe");
    if (!header.records_size || header.records_start > recording->size ||
        header.records_size > recording->size - header.records_start)
        return refuse(recording, "is unfinished or cut short");
    recording->records_start = header.records_start;
    recording->records_end = header.records_start + header.records_size;
    struct recorded_mapping mapping;
    for (struct cursor records = records_of(recording); records.position < records.bytes.size;)
        TRY(read_record(recording, &records, &mapping));
    return replacement_file_check(path);
}

// A library can have been where an assembly is now, and keeps its own symbols.
static bool holds_managed_code(const struct recorded_mapping *mapping, const struct code_survey *survey)
{
    if (path_begins_as_code_file(mapping->name))
        return true;
    const struct code_area *area = vector_floor(&survey->areas, mapping->start);
    return area && area->section.kind == SECTION_READY_TO_RUN && mapping->start < area->end &&
           !strstr(path_base_name(mapping->name), ".so.") && strlen(mapping->name) >= strlen(anonymous) &&
           strcmp(strchr(mapping->name, '\0') - strlen(".so"), ".so") != 0;
}

struct error *perf_recording_rename(struct perf_recording *recording, uint64_t pid,
                                    const struct code_survey *survey, uint64_t *renamed)
{
    bool has_process = false;
    *renamed = 0;
    for (struct cursor records = records_of(recording); records.position < records.bytes.size;) {
        struct recorded_mapping mapping;
        TRY(read_record(recording, &records, &mapping));
        if (!mapping.name || mapping.pid != pid)
            continue;
        has_process = true;
        if (strcmp(mapping.name, anonymous) == 0 || !holds_managed_code(&mapping, survey))
            continue;
        memset(mapping.name, 0, strlen(mapping.name));
        memcpy(mapping.name, anonymous, sizeof anonymous);
        ++*renamed;
    }
    return has_process ? NULL
                       : error_new(ERROR_NOT_FOUND,
                                   "%s has no mapping of process %" PRIu64
                                   ". Record it with 'perf record -p %" PRIu64 "'",
                                   recording->path, pid, pid);
}

struct error *perf_recording_save(const struct perf_recording *recording)
{
    return replacement_file_write(recording->path, (struct span){recording->bytes, recording->size});
}

void perf_recording_deinit(struct perf_recording *recording)
{
    if (recording->bytes)
        munmap(recording->bytes, recording->size);
    *recording = (struct perf_recording){0};
}
