#include "files/file_search.h"

#include "base/cleanup.h"
#include "files/candidate.h"
#include "files/file_cache.h"
#include "files/installed_runtimes.h"
#include "files/symbol_servers.h"
#include "target/process_files.h"
#include "target/procfs.h"

struct search {
    const struct file_settings *settings;
    struct target *target;
    const struct wanted_file *wanted;
    struct mapped_file *file; // without a path until it is found
    enum file_place place;
    struct text key; // empty if it has none
    struct text problems;
    VECTOR(struct stat) refused;
};

static void search_deinit(struct search *search)
{
    text_deinit(&search->key);
    text_deinit(&search->problems);
    vector_deinit(&search->refused);
}

// Several ways can lead to one file.
static bool was_refused(const struct search *search, const struct stat *status)
{
    vector_foreach (known, &search->refused) {
        if (known->st_dev == status->st_dev && known->st_ino == status->st_ino)
            return true;
    }
    return false;
}

static struct error *try_path(struct search *search, enum file_place place, const char *directory,
                              const char *name)
{
    const struct wanted_file *wanted = search->wanted;
    if (search->file->path || !name[0])
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s%s%s", directory, *directory && *name != '/' ? "/" : "", name);
    TRY(text_error(&path));
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *error = mapped_file_open(text_string(&path), &file);
    if (error ? error->code != ERROR_PERMISSION : was_refused(search, &file.status))
        return error_unless_fatal(error);
    bool is_accepted = false;
    // What was loaded need not be as tidy as a copy must be.
    if (!error)
        error = place == PLACE_RECORDED ? wanted->accept(wanted->context, file.contents, &is_accepted)
                                        : candidate_judge(wanted, file.contents, &is_accepted);
    if (!error && is_accepted) {
        *search->file = file;
        search->place = place;
        file = (struct mapped_file){0};
        return NULL;
    }
    // Other versions of .NET are no news, nor is a cache that belongs to another user.
    if (place == PLACE_INSTALLED || (place == PLACE_CACHE && !file.path))
        return error_unless_fatal(error);
    TRY(candidate_refuse(wanted, text_string(&path), error, &search->problems));
    return file.path ? vector_push(&search->refused, file.status) : NULL;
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

static struct error *try_recorded(struct search *search)
{
    const struct wanted_file *wanted = search->wanted;
    bool is_local = target_about(search->target)->is_local;
    if (wanted->recorded[0] != '/')
        return NULL;
    if (is_local)
        TRY(try_own_files(search));
    // A container can share a library with this machine. Its app's PDB would only have a namesake here.
    return has_identity(wanted) && (!is_local || wanted->mapping)
               ? try_path(search, PLACE_RECORDED, "", wanted->recorded)
               : NULL;
}

static struct error *try_directories(struct search *search, enum file_place place, const directory_list *list)
{
    const char *recorded = search->wanted->recorded;
    vector_foreach (directory, list) {
        TRY(try_path(search, place, *directory, path_base_name(recorded)));
        if (recorded[0] == '/')
            TRY(try_path(search, place, *directory, recorded));
        TRY(try_path(search, place, *directory, text_string(&search->key)));
    }
    return NULL;
}

static struct error *try_installed(struct search *search)
{
    if (search->file->path)
        return NULL;
    const char *recorded = search->wanted->recorded;
    const char *name = path_base_name(recorded);
    // Without an id, another version could pass for the file. So its folder must have the same name.
    CLEANUP(free_pointer) char *folder = strndup(recorded, (size_t)MAX(name - recorded - 1, 0));
    if (!folder)
        return error_no_memory();
    CLEANUP(directory_list_deinit) directory_list folders = {0};
    TRY(installed_runtime_folders(wanted_file_has_key(search->wanted) ? NULL : path_base_name(folder),
                                  &folders));
    vector_foreach (directory, &folders)
        TRY(try_path(search, PLACE_INSTALLED, *directory, name));
    return NULL;
}

static struct error *try_cache(struct search *search)
{
    CLEANUP(text_deinit) struct text folder = {0};
    file_cache_folder(search->settings, &folder);
    TRY(text_error(&folder));
    return folder.length ? try_path(search, PLACE_CACHE, text_string(&folder), text_string(&search->key))
                         : NULL;
}

// A live process must not stand still for the network.
static struct error *try_servers(struct search *search)
{
    if (search->file->path || !search->settings->servers || !target_about(search->target)->core_path)
        return NULL;
    TRY(symbol_servers_fetch(search->settings, search->target, search->wanted, search->file,
                             &search->problems));
    search->place = search->file->path ? PLACE_SERVER : PLACE_NONE;
    return NULL;
}

static struct error *try_elsewhere(struct search *search)
{
    const struct file_settings *settings = search->settings;
    struct file_key key;
    if (file_key_make(search->wanted, &key))
        file_key_append_path(&key, &search->key);
    TRY(text_error(&search->key));
    TRY(try_directories(search, PLACE_SEARCH, &settings->directories));
    TRY(try_directories(search, PLACE_SEARCH, &settings->stores));
    TRY(try_directories(search, PLACE_SYSROOT, &settings->debugger_directories));
    TRY(try_installed(search));
    TRY(try_cache(search));
    return try_servers(search);
}

static struct error *not_found(struct search *search)
{
    const struct wanted_file *wanted = search->wanted;
    CLEANUP(text_deinit) struct text id = {0};
    wanted_file_describe_id(wanted, &id);
    bool is_on = search->settings->servers;
    if (!target_about(search->target)->core_path)
        return error_new(ERROR_MISSING_FILE,
                         "the process's file %s with %s was not found%s. Name a folder that has a copy with "
                         "--search DIR (in a debugger: clr setclrpath DIR)%s",
                         wanted->recorded, text_string(&id), text_string(&search->problems),
                         is_on && search->key.length ? ", or fetch it with clrfiles" : "");
    return error_new(
        ERROR_MISSING_FILE,
        "the dump needs the file %s with %s, which was not found%s. Copy it from the machine that "
        "made the dump, and name its folder with --search DIR (in a debugger: clr setclrpath DIR)%s",
        wanted->recorded, text_string(&id), text_string(&search->problems),
        !is_on && search->key.length ? ", or turn on a server with setsymbolserver" : "");
}

static struct error *report(struct search *search)
{
    const struct file_settings *settings = search->settings;
    TRY(text_error(&search->problems));
    const char *problems = text_string(&search->problems);
    struct search_outcome outcome = {search->wanted, search->place, search->file->path,
                                     problems + strspn(problems, "; ")};
    return settings->observe ? settings->observe(settings->observer, &outcome) : NULL;
}

struct error *file_search(struct target *target, const struct file_settings *settings,
                          const struct wanted_file *wanted, struct mapped_file *file)
{
    *file = (struct mapped_file){0};
    CLEANUP(search_deinit) struct search search = {settings, target, wanted, file};
    TRY(try_recorded(&search));
    if (!file->path && !has_identity(wanted))
        return error_new(ERROR_BAD_DATA,
                         "the dump lacks part of %s, and does not say which build of it to use: it has no %s",
                         wanted->recorded, wanted->kind == FILE_ELF ? "build id" : "id");
    if (!file->path)
        TRY(try_elsewhere(&search));
    struct error *error = report(&search);
    if (error)
        mapped_file_close(file);
    return error || file->path ? error : not_found(&search);
}
