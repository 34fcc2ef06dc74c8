#include "target/core_unpack.h"

#include "base/cache_directory.h"
#include "base/cleanup.h"
#include "target/compressed_stream.h"
#include "target/core_file.h"
#include "target/core_layout.h"
#include "target/foreign_file.h"
#include "target/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

enum { BLOCK = 4096, CHUNK = 1 << 20, STEPS_PER_REPORT = 1024 };

// What may follow the promised end: padding, and section headers whose count comes with them.
enum { SLACK = 16 << 20, SLACK_PER_SEGMENT = 128 };

struct unpacking {
    const char *path;
    const struct unpack_settings *settings;
    struct mapped_file packed;
    struct compressed_stream stream;
    uint8_t *chunk;
    int copy;
    const char *folder;
    uint64_t room;     // the free disk space at the start
    uint64_t size_cap; // 'ulimit -f'
    uint64_t written;
    uint64_t promised; // by the core's headers, as far as they have come
    uint64_t slack;
    uint64_t next_look; // at the headers; zero once they are all there
};

static void unpacking_deinit(struct unpacking *work)
{
    compressed_stream_deinit(&work->stream);
    mapped_file_close(&work->packed);
    free(work->chunk);
    close_descriptor(&work->copy);
}

static struct error *disk_error(const struct unpacking *work)
{
    return error_new(ERROR_SYSTEM,
                     "cannot unpack %s into %s: %s. Set CLRLENS_CACHE to a folder with room for it",
                     work->path, work->folder, strerror(errno));
}

static int open_unnamed(const char *folder)
{
    int file = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return file;
    CLEANUP(text_deinit) struct text name = {0};
    text_printf(&name, "%s/clrlens-XXXXXX", folder);
    if (name.failed)
        return -1;
    text_string(&name);
    file = mkostemp(name.data, O_CLOEXEC);
    if (file >= 0)
        unlink(name.data);
    return file;
}

static struct error *create_copy(struct unpacking *work)
{
    for (const char *const *folder = work->settings->folders; *folder && work->copy < 0; folder++) {
        work->folder = *folder;
        if (folder == work->settings->folders)
            TRY(error_unless_fatal(cache_make_directory(*folder)));
        work->copy = open_unnamed(*folder);
    }
    struct statvfs disk;
    struct rlimit limit;
    if (work->copy < 0 || fstatvfs(work->copy, &disk) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return disk_error(work);
    // A file system without a size says zero.
    work->room = disk.f_blocks ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
    work->size_cap = limit.rlim_cur;
    return NULL;
}

// How sparse the copy will be is not known in advance, so there must be room for all of it.
static struct error *check_size(const struct unpacking *work, uint64_t size)
{
    if (size > MAX_UNPACKED_SIZE)
        return error_new(ERROR_UNSUPPORTED,
                         "%s would unpack to %" PRIu64 " bytes, and the limit is %" PRIu64
                         ". If it really is a dump, unpack it yourself",
                         work->path, size, MAX_UNPACKED_SIZE);
    if (size > work->size_cap)
        return error_new(ERROR_SYSTEM,
                         "%s would unpack to %" PRIu64 " bytes, and 'ulimit -f' allows %" PRIu64 ". Raise it",
                         work->path, size, work->size_cap);
    if (size > work->room)
        return error_new(ERROR_SYSTEM,
                         "%s would unpack to %" PRIu64 " bytes, and %s has %" PRIu64
                         " free. Set CLRLENS_CACHE to a folder with more room, or unpack it yourself: 'zstd "
                         "-d' reads both formats, and leaves holes for zeros",
                         work->path, size, work->folder, work->room);
    return NULL;
}

static struct error *read_headers(struct unpacking *work, struct span start)
{
    CLEANUP(core_layout_deinit) struct core_layout layout = {0};
    TRY(foreign_file_error(start, work->path, true));
    struct error *error = core_layout_parse(start, &layout);
    if (error)
        return core_file_refusal(work->path, error_context(error, "once unpacked"));
    work->promised = layout.whole_size;
    work->slack = SLACK + (uint64_t)layout.memory.count * SLACK_PER_SEGMENT;
    work->next_look = layout.lacks_headers ? 2 * start.size : 0;
    return NULL;
}

static struct error *read_longer_headers(struct unpacking *work)
{
    CLEANUP(mapped_file_close) struct mapped_file start = {0};
    if (ftruncate(work->copy, (off_t)work->written) != 0)
        return disk_error(work);
    TRY(mapped_file_map(work->copy, work->path, &start));
    return read_headers(work, start.contents);
}

static bool is_finished(const struct unpacking *work)
{
    const struct compressed_stream *stream = &work->stream;
    bool has_all = work->promised && !work->next_look && stream->produced >= work->promised;
    return stream->state != STREAM_GOES_ON || (has_all && !stream->is_in_frame);
}

static struct error *report(const struct unpacking *work)
{
    uint64_t total = MAX(work->promised, 1);
    return work->settings->report(work->settings->context, MIN(work->written, total - 1), total);
}

static struct error *fill_chunk(struct unpacking *work, size_t *size)
{
    *size = 0;
    size_t reported = work->stream.consumed;
    for (unsigned steps = 1; *size < CHUNK && !is_finished(work); steps++) {
        size_t produced;
        TRY(compressed_stream_step(&work->stream, work->chunk + *size, CHUNK - *size, &produced));
        *size += produced;
        if (steps % STEPS_PER_REPORT == 0 || work->stream.consumed - reported >= CHUNK) {
            reported = work->stream.consumed;
            TRY(report(work));
        }
    }
    return report(work);
}

// The end of the run of blocks from `start` that are all blank, or none.
static size_t skip_blocks(struct span bytes, size_t start, bool blank)
{
    static const uint8_t zeros[BLOCK];
    while (start < bytes.size &&
           (memcmp(bytes.data + start, zeros, MIN(BLOCK, bytes.size - start)) == 0) == blank)
        start += BLOCK;
    return MIN(start, bytes.size);
}

static struct error *write_sparsely(struct unpacking *work, struct span bytes)
{
    for (size_t at = 0; (at = skip_blocks(bytes, at, true)) < bytes.size;) {
        for (size_t end = skip_blocks(bytes, at, false); at < end;) {
            ssize_t count = pwrite(work->copy, bytes.data + at, end - at, (off_t)(work->written + at));
            if (count < 0 && errno != EINTR)
                return disk_error(work);
            at += (size_t)MAX(count, 0);
        }
    }
    work->written += bytes.size;
    return NULL;
}

static struct error *copy_all(struct unpacking *work)
{
    size_t size;
    TRY(fill_chunk(work, &size));
    if (!size && work->stream.state != STREAM_ENDED)
        return core_file_refusal(work->path,
                                 error_new(ERROR_BAD_DATA, "its %s stream is %s at the very start",
                                           compression_of(work->packed.contents),
                                           work->stream.state == STREAM_CUT ? "cut" : "damaged"));
    TRY(read_headers(work, (struct span){work->chunk, size}));
    TRY(create_copy(work));
    while (size) {
        TRY(check_size(work, MAX(work->promised, work->written + size)));
        TRY(write_sparsely(work, (struct span){work->chunk, size}));
        if (work->next_look && work->written >= work->next_look)
            TRY(read_longer_headers(work));
        if (!work->next_look && work->written > work->promised + work->slack)
            return core_file_refusal(work->path, error_new(ERROR_BAD_DATA,
                                                           "it unpacks to far more than the %" PRIu64
                                                           " bytes that its headers describe",
                                                           work->promised));
        TRY(fill_chunk(work, &size));
    }
    return ftruncate(work->copy, (off_t)work->written) == 0 ? NULL : disk_error(work);
}

struct error *core_unpack_open(const char *path, const struct unpack_settings *settings,
                               struct target **result)
{
    CLEANUP(unpacking_deinit) struct unpacking work = {.path = path, .settings = settings, .copy = -1};
    TRY(error_unless_fatal(mapped_file_open(path, &work.packed)));
    const char *compression = compression_of(work.packed.contents);
    if (!compression)
        return core_file_open(path, result);
    work.chunk = malloc(CHUNK);
    if (!work.chunk)
        return error_no_memory();
    TRY(compressed_stream_init(&work.stream, work.packed.contents));
    TRY(copy_all(&work));
    if (mapped_file_changed(&work.packed))
        return error_new(ERROR_NO_TARGET, "%s changed while it was unpacked. Wait until it is written", path);
    bool is_in_doubt = work.stream.state == STREAM_DAMAGED && work.stream.verified < work.written;
    return core_file_open_copy(&(struct core_copy){work.copy, path, compression, is_in_doubt}, result);
}
