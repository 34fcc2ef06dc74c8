#include "dump_opening.h"

#include "base/cache_directory.h"
#include "base/cleanup.h"
#include "progress.h"
#include "target/core_file.h"
#include "target/core_state.h"
#include "target/core_unpack.h"

#include <errno.h>
#include <fcntl.h>

// The copy has no name, so these say where it is and what it was made from.
#define COPY_VARIABLE "CLRLENS_COPY"
#define ORIGIN_VARIABLE "CLRLENS_COPY_OF"
#define FORMAT_VARIABLE "CLRLENS_COPY_FORMAT"
#define DOUBT_MARK ",damaged"

struct onlooker {
    bool (*interrupted)(void *context);
    void *context;
    struct progress progress;
};

static struct error *report(void *context, uint64_t done, uint64_t total)
{
    struct onlooker *onlooker = context;
    progress_report(&onlooker->progress, "Unpacking the dump", done, total);
    return onlooker->interrupted(onlooker->context) ? error_interrupted() : NULL;
}

struct error *dump_open(const char *path, bool (*interrupted)(void *context), void *context,
                        struct target **target)
{
    struct onlooker onlooker = {interrupted, context};
    CLEANUP(text_deinit) struct text cache = {0};
    cache_directory_name(&cache);
    // /tmp is last, because it is often memory.
    const char *temporary = getenv("TMPDIR");
    const char *folders[] = {text_string(&cache), temporary ? temporary : "", "/var/tmp", "/tmp", NULL};
    struct error *error =
        core_unpack_open(path, &(struct unpack_settings){folders, report, &onlooker}, target);
    progress_end(&onlooker.progress);
    return error;
}

struct error *dump_hand_over(struct target *target, struct text *path)
{
    const struct target_info *info = target_about(target);
    const struct core_state *core = info->core;
    if (core->descriptor < 0) {
        text_append(path, info->core_path);
        return unsetenv(COPY_VARIABLE) == 0 ? text_error(path) : error_no_memory();
    }
    CLEANUP(text_deinit) struct text format = {0};
    text_printf(path, "/proc/self/fd/%d", core->descriptor);
    text_printf(&format, "%s%s", core->compression, core->is_in_doubt ? DOUBT_MARK : "");
    TRY(text_error(path));
    TRY(text_error(&format));
    if (fcntl(core->descriptor, F_SETFD, 0) != 0 || setenv(COPY_VARIABLE, text_string(path), 1) != 0 ||
        setenv(ORIGIN_VARIABLE, info->core_path, 1) != 0 ||
        setenv(FORMAT_VARIABLE, text_string(&format), 1) != 0)
        return error_new(ERROR_SYSTEM, "cannot pass the unpacked dump on: %s", strerror(errno));
    return NULL;
}

const char *dump_handed_over(void)
{
    return getenv(COPY_VARIABLE);
}

struct error *dump_open_debuggers(const char *path, struct target **target)
{
    const char *origin = getenv(ORIGIN_VARIABLE);
    const char *format = getenv(FORMAT_VARIABLE);
    if (!origin || !format || !strings_are_equal(path, dump_handed_over()))
        return core_file_open(path, target);
    CLEANUP(close_descriptor) int copy = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (copy < 0)
        return error_new(ERROR_NO_TARGET, "the unpacked copy of %s is gone. Open it again", origin);
    // The debugger's children must not keep the disk space in use.
    fcntl((int)strtol(path_base_name(path), NULL, 10), F_SETFD, FD_CLOEXEC);
    const char *compression = strncmp(format, "gzip", strlen("gzip")) == 0 ? "gzip" : "zstd";
    return core_file_open_copy(&(struct core_copy){copy, origin, compression, strstr(format, DOUBT_MARK)},
                               target);
}
