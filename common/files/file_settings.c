#include "files/file_settings.h"

#include "base/cleanup.h"
#include "files/symbol_servers.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

void file_settings_deinit(struct file_settings *settings)
{
    directory_list_deinit(&settings->directories);
    directory_list_deinit(&settings->debugger_directories);
    directory_list_deinit(&settings->stores);
    free(settings->cache);
    symbol_servers_destroy(settings->servers);
    *settings = (struct file_settings){0};
}

struct error *directory_list_add(directory_list *list, const char *path, size_t length)
{
    CLEANUP(free_pointer) char *copy = strndup(path, length);
    if (!copy)
        return error_no_memory();
    vector_foreach (known, list) {
        if (strcmp(*known, copy) == 0)
            return NULL;
    }
    TRY(vector_make_room(list, sizeof copy));
    return vector_push(list, TAKE(copy));
}

struct error *directory_list_add_existing(directory_list *list, const char *path)
{
    CLEANUP(free_pointer) char *absolute = realpath(path, NULL);
    struct stat status;
    if (!absolute && errno == ENOMEM)
        return error_no_memory();
    if (!absolute || stat(absolute, &status) != 0)
        return error_new(ERROR_USAGE, "cannot search %s: %s. Name an existing folder", path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_new(ERROR_USAGE, "cannot search %s: it is a file. Name the folder that holds it", path);
    return directory_list_add(list, absolute, strlen(absolute));
}

bool directory_lists_are_equal(const directory_list *one, const directory_list *other)
{
    bool are_equal = one->count == other->count;
    for (size_t i = 0; are_equal && i < one->count; i++)
        are_equal = strcmp(one->items[i], other->items[i]) == 0;
    return are_equal;
}

void directory_list_deinit(directory_list *list)
{
    vector_foreach (directory, list)
        free(*directory);
    vector_deinit(list);
}
