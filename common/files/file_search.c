#include "files/file_search.h"

#include "base/cleanup.h"
#include "target/process_files.h"
#include "target/procfs.h"

struct search {
    const struct file_settings *settings;
    struct target *target;
    const struct wanted_file *wanted;
    struct mapped_file *file; // without a path until it is found
    enum file_place place;
    struct text refusals;
};

static void search_deinit(struct search *search)
{
    text_deinit(&search->refusals);
}

// Consumes `reason`, which is NULL for another build.
static struct error *refuse(struct search *search, const char *path, struct error *reason)
{
    if (reason && error_is_fatal(reason))
        return reason;
    CLEANUP(error_cleanup) struct error *owned = reason;
    if (!reason)
        text_printf(&search->refusals, "; %s is another build", path);
    else if (reason->code == ERROR_PERMISSION)
        text_printf(&search->refusals, "; %s", reason->message);
    else
        text_printf(&search->refusals, "; %s is ignored: %s", path, reason->message);
    const struct wanted_file *wanted = search->wanted;
    return wanted->refused ? wanted->refused(wanted->context, path, reason) : NULL;
}

static struct error *try_path(struct search *search, enum file_place place, const char *directory,
                              const char *name)
{
    if (search->file->path)
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s%s%s", directory, *directory && *name != '/' ? "/" : "", name);
    TRY(text_error(&path));
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *error = mapped_file_open(text_string(&path), &file);
    if (error && error->code != ERROR_PERMISSION)
        return error_unless_fatal(error);
    bool is_accepted = false;
    if (!error)
        error = search->wanted->accept(search->wanted->context, file.contents, &is_accepted);
    if (error || !is_accepted)
        return refuse(search, text_string(&path), error);
    *search->file = file;
    search->place = place;
    file = (struct mapped_file){0};
    return NULL;
}

static bool has_identity(const struct wanted_file *wanted)
{
    return wanted_file_has_key(wanted) || wanted->identity;
}

// The process may have other mounts than we do, and its file may have been deleted or replaced.
static struct error *try_own_files(struct search *search)
{
    const struct wanted_file *wanted = search->wanted;
    pid_t thread = proc_living_thread((pid_t)target_about(search->target)->pid);
    CLEANUP(text_deinit) struct text named = {0};
    CLEANUP(text_deinit) struct text mapped = {0};
    TRY(wanted->mapping ? process_file_by_mapping_path(thread, wanted->recorded, &named)
                        : process_file_by_path(thread, wanted->recorded, &named));
    if (has_identity(wanted))
        TRY(try_path(search, PLACE_RECORDED, "", text_string(&named)));
    if (!wanted->mapping)
        return NULL;
    process_file_mapped(thread, wanted->mapping, &mapped);
    TRY(text_error(&mapped));
    return try_path(search, PLACE_RECORDED, "", text_string(&mapped));
}

static struct error *try_directories(struct search *search, enum file_place place, const directory_list *list)
{
    vector_foreach (directory, list) {
        TRY(try_path(search, place, *directory, path_base_name(search->wanted->recorded)));
        TRY(try_path(search, place, *directory, search->wanted->recorded));
    }
    return NULL;
}

static struct error *not_found(struct search *search)
{
    CLEANUP(text_deinit) struct text id = {0};
    wanted_file_describe_id(search->wanted, &id);
    if (!target_about(search->target)->core_path)
        return error_new(ERROR_MISSING_FILE,
                         "the process's file %s with %s was not found%s. Name a folder that has a copy with "
                         "--search DIR (in a debugger: clr setclrpath DIR)",
                         search->wanted->recorded, text_string(&id), text_string(&search->refusals));
    return error_new(
        ERROR_MISSING_FILE,
        "the dump needs the file %s with %s, which was not found%s. Copy it from the machine that "
        "made the dump, and name its folder with --search DIR (in a debugger: clr setclrpath DIR)",
        search->wanted->recorded, text_string(&id), text_string(&search->refusals));
}

struct error *file_search(struct target *target, const struct file_settings *settings,
                          const struct wanted_file *wanted, struct mapped_file *file)
{
    *file = (struct mapped_file){0};
    CLEANUP(search_deinit) struct search search = {settings, target, wanted, file};
    if (target_about(target)->is_local)
        TRY(try_own_files(&search));
    if (!file->path && !has_identity(wanted))
        return error_new(ERROR_BAD_DATA,
                         "the dump lacks part of %s, and does not say which build of it to use: it has no %s",
                         wanted->recorded, wanted->kind == FILE_ELF ? "build id" : "id");
    TRY(try_path(&search, PLACE_RECORDED, "", wanted->recorded));
    TRY(try_directories(&search, PLACE_SEARCH, &settings->directories));
    return file->path ? NULL : not_found(&search);
}
