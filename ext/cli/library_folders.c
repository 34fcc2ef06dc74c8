#include "cli/library_folders.h"

#include "base/cleanup.h"

#include <elf.h>

static bool is_safe_in_command(const char *path, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)path[i] < ' ' || strchr("\"`\\:$", path[i]))
            return false;
    }
    return length && path[length - 1] != ' ';
}

static struct error *add_library(struct target *target, struct file_fallback *files,
                                 const struct mapping *mapping, struct library_folders *folders)
{
    char magic[SELFMAG];
    TRY(target_read(target, mapping->start, magic, sizeof magic));
    struct found_file file = {0};
    if (memcmp(magic, ELFMAG, SELFMAG) == 0)
        TRY(fallback_find_file(files, mapping->start, &file));
    if (!file.path)
        return NULL;
    bool is_recorded = strcmp(file.path, mapping->path) == 0;
    size_t length = (size_t)MAX(path_base_name(file.path) - file.path - 1, 0);
    if (!is_safe_in_command(file.path, length))
        return NULL;
    folders->has_impostor |= !is_recorded && access(mapping->path, F_OK) == 0;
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

void library_folders_command(const struct library_folders *folders, bool for_gdb, struct text *command)
{
    if (!folders->elsewhere.count)
        return;
    text_append(command, for_gdb ? "set solib-search-path" : "settings append target.exec-search-paths");
    vector_foreach (folder, &folders->elsewhere) {
        if (for_gdb)
            text_printf(command, "%c%s", folder == folders->elsewhere.items ? ' ' : ':', *folder);
        else
            text_printf(command, " \"%s\"", *folder);
    }
    // gdb is then kept from all recorded paths.
    for (size_t i = 0; for_gdb && folders->has_impostor && i < folders->recorded.count; i++)
        text_printf(command, ":%s", folders->recorded.items[i]);
}

void library_folders_deinit(struct library_folders *folders)
{
    directory_list_deinit(&folders->elsewhere);
    directory_list_deinit(&folders->recorded);
}
