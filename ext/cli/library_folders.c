#include "cli/library_folders.h"

#include "base/cleanup.h"

#include <elf.h>

static bool has_none_of(const char *path, size_t length, const char *special)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)path[i] < ' ' || strchr(special, path[i]))
            return false;
    }
    return length && path[length - 1] != ' ';
}

bool is_safe_in_lldb(const char *path)
{
    return has_none_of(path, strlen(path), "\"`\\");
}

static struct error *add_library(struct target *target, struct file_fallback *files,
                                 const struct mapping *mapping, struct library_folders *folders)
{
    // gdb opens every mapped file, and would wait at a FIFO.
    struct stat status;
    bool exists = stat(mapping->path, &status) == 0;
    folders->has_impostor |= exists && !S_ISREG(status.st_mode) && !mapping->is_deleted;
    char magic[SELFMAG];
    TRY(target_read(target, mapping->start, magic, sizeof magic));
    struct found_file file = {0};
    if (memcmp(magic, ELFMAG, SELFMAG) == 0)
        TRY(fallback_find_file(files, mapping->start, &file));
    if (!file.path)
        return NULL;
    bool is_recorded = strcmp(file.path, mapping->path) == 0;
    size_t length = (size_t)MAX(path_base_name(file.path) - file.path - 1, 0);
    if (!has_none_of(file.path, length, "\"`\\:$"))
        return NULL;
    folders->has_impostor |= !is_recorded && exists;
    return directory_list_add(is_recorded ? &folders->recorded : &folders->elsewhere, file.path, length);
}

struct error *library_folders_find(struct target *target, struct file_fallback *files,
                                   struct library_folders *folders)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    vector_foreach (mapping, &mappings->all) {
        if (!mapping->offset && mapping->path[0] == '/')
            TRY(error_unless_fatal(add_library(target, files, mapping, folders)));
    }
    return NULL;
}

// The user's own folders stay, and come first.
static void append_for_gdb(const struct library_folders *folders, struct text *command)
{
    text_append(command, "python gdb.execute(\"set solib-search-path \" + "
                         "((gdb.parameter(\"solib-search-path\") or \"\") + \"");
    vector_foreach (folder, &folders->elsewhere)
        text_printf(command, ":%s", *folder);
    // gdb is then kept from all recorded paths.
    for (size_t i = 0; folders->has_impostor && i < folders->recorded.count; i++)
        text_printf(command, ":%s", folders->recorded.items[i]);
    text_append(command, "\").lstrip(\":\"))");
}

void library_folders_command(const struct library_folders *folders, bool for_gdb, struct text *command)
{
    if (for_gdb && (folders->elsewhere.count || folders->has_impostor))
        append_for_gdb(folders, command);
    if (for_gdb || !folders->elsewhere.count)
        return;
    text_append(command, "settings append target.exec-search-paths");
    vector_foreach (folder, &folders->elsewhere)
        text_printf(command, " \"%s\"", *folder);
}

void library_folders_deinit(struct library_folders *folders)
{
    directory_list_deinit(&folders->elsewhere);
    directory_list_deinit(&folders->recorded);
}
