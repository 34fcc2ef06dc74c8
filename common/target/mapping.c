#include "target/mapping.h"

#include <string.h>

struct error *mapping_list_add(struct mapping_list *list, struct mapping mapping)
{
    char *path = arena_string(&list->paths, mapping.path);
    if (!path)
        return error_no_memory();
    // The kernel marks a file that was removed or replaced, as by an upgrade of the runtime.
    static const char deleted[] = " (deleted)";
    size_t length = strlen(path);
    if (length >= sizeof deleted && strcmp(path + length - strlen(deleted), deleted) == 0) {
        path[length - strlen(deleted)] = '\0';
        mapping.is_deleted = true;
    }
    mapping.path = path;
    return vector_push(&list->all, mapping);
}

const struct mapping *mapping_list_find(const struct mapping_list *list, uint64_t address)
{
    const struct mapping *mapping = vector_floor(&list->all, address);
    return mapping && address < mapping->end ? mapping : NULL;
}

const struct mapping *mapping_list_file_start(const struct mapping_list *list, const struct mapping *mapping)
{
    for (size_t i = (size_t)(mapping - list->all.items) + 1; mapping->path[0] && i--;) {
        const struct mapping *candidate = &list->all.items[i];
        if (candidate->offset == 0 && strcmp(candidate->path, mapping->path) == 0)
            return candidate;
    }
    return NULL;
}

void mapping_list_deinit(struct mapping_list *list)
{
    vector_deinit(&list->all);
    arena_deinit(&list->paths);
}
