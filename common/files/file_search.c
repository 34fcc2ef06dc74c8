#include "files/file_search.h"

#include "base/cleanup.h"
#include "target/process_files.h"
#include "target/procfs.h"

struct hunt {
    const struct wanted_file *wanted;
    struct mapped_file *found; // without a path until then
    struct text rejected;
};

static void hunt_deinit(struct hunt *hunt)
{
    text_deinit(&hunt->rejected);
}

static struct error *try_candidate(struct hunt *hunt, const char *directory, const char *name)
{
    if (hunt->found->path)
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s%s%s", directory, *directory && *name != '/' ? "/" : "", name);
    TRY(text_error(&path));
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *error = mapped_file_open(text_string(&path), &file);
    if (error) {
        if (error->code == ERROR_PERMISSION)
            text_printf(&hunt->rejected, "; %s", error->message);
        return error_unless_fatal(error);
    }
    bool is_accepted = false;
    TRY(hunt->wanted->accept(hunt->wanted->context, file.contents, &is_accepted));
    if (!is_accepted) {
        text_printf(&hunt->rejected, "; %s is another build", text_string(&path));
        return NULL;
    }
    *hunt->found = file;
    file = (struct mapped_file){0};
    return NULL;
}

// The process may have other mounts than we do, and its file may have been deleted or replaced.
static struct error *try_own_files(struct hunt *hunt, pid_t process)
{
    pid_t thread = proc_living_thread(process);
    CLEANUP(text_deinit) struct text named = {0};
    CLEANUP(text_deinit) struct text mapped = {0};
    TRY(process_file_by_mapping_path(thread, hunt->wanted->mapping->path, &named));
    if (hunt->wanted->identity)
        TRY(try_candidate(hunt, "", text_string(&named)));
    process_file_mapped(thread, hunt->wanted->mapping, &mapped);
    TRY(text_error(&mapped));
    return try_candidate(hunt, "", text_string(&mapped));
}

struct error *file_search(struct target *target, const directory_list *search,
                          const struct wanted_file *wanted, struct mapped_file *file)
{
    *file = (struct mapped_file){0};
    const struct target_info *info = target_about(target);
    const char *recorded = wanted->recorded;
    CLEANUP(hunt_deinit) struct hunt hunt = {wanted, file};
    if (info->is_local && wanted->mapping)
        TRY(try_own_files(&hunt, (pid_t)info->pid));
    if (!file->path && !wanted->identity) {
        return error_new(
            ERROR_BAD_DATA,
            "the dump lacks part of %s, and does not say which build of it to use: it has no build id",
            recorded);
    }
    TRY(try_candidate(&hunt, "", recorded));
    vector_foreach (directory, search) {
        TRY(try_candidate(&hunt, *directory, path_base_name(recorded)));
        TRY(try_candidate(&hunt, *directory, recorded));
    }
    if (file->path)
        return NULL;
    if (!info->core_path)
        return error_new(ERROR_MISSING_FILE,
                         "the process's file %s with %s was not found%s. Name a folder that has a copy with "
                         "--search DIR (in a debugger: clr setclrpath DIR)",
                         recorded, wanted->identity, text_string(&hunt.rejected));
    return error_new(
        ERROR_MISSING_FILE,
        "the dump needs the file %s with %s, which was not found%s. Copy it from the machine that "
        "made the dump, and name its folder with --search DIR (in a debugger: clr setclrpath DIR)",
        recorded, wanted->identity, text_string(&hunt.rejected));
}
