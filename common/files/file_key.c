#include "files/file_key.h"

#include "base/cleanup.h"

#include <stdio.h>

enum { PADDED_BUILD_ID_DIGITS = 40, MAX_BUILD_ID_DIGITS = 128, GUID_SIZE = 16 };

static bool make_name(const char *name, struct file_key *key)
{
    size_t length = strlen(name);
    if (length >= sizeof key->name || strspn(name, ".") == length)
        return false;
    for (size_t i = 0; i < length; i++) {
        unsigned char letter = (unsigned char)name[i];
        // A server on Windows takes a backslash for a slash.
        if (letter < ' ' || letter == '\x7f' || letter == '\\')
            return false;
        key->name[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    return true;
}

static bool make_elf_id(const char *build_id, struct file_key *key)
{
    size_t length = strlen(build_id);
    if (length > MAX_BUILD_ID_DIGITS || strspn(build_id, "0123456789abcdef") != length)
        return false;
    size_t end = (size_t)snprintf(key->id, sizeof key->id, "elf-buildid-%s", build_id);
    memset(key->id + end, '0', PADDED_BUILD_ID_DIGITS - MIN(length, PADDED_BUILD_ID_DIGITS));
    return true;
}

static bool make_pdb_id(struct span id, struct file_key *key)
{
    // A GUID begins with three little-endian numbers.
    static const uint8_t order[GUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    if (id.size < GUID_SIZE)
        return false;
    size_t end = 0;
    for (size_t i = 0; i < GUID_SIZE; i++)
        end += (size_t)snprintf(key->id + end, sizeof key->id - end, "%02x", id.data[order[i]]);
    snprintf(key->id + end, sizeof key->id - end, "FFFFFFFF");
    return true;
}

bool file_key_make(const struct wanted_file *wanted, struct file_key *key)
{
    *key = (struct file_key){0};
    if (!wanted_file_has_key(wanted) || !make_name(path_base_name(wanted->recorded), key))
        return false;
    if (wanted->kind == FILE_ELF)
        return make_elf_id(wanted->build_id, key);
    if (wanted->kind == FILE_PDB)
        return make_pdb_id(wanted->pdb_id, key);
    snprintf(key->id, sizeof key->id, "%08X%x", wanted->time_stamp, wanted->image_size);
    return true;
}

void file_key_append_path(const struct file_key *key, struct text *path)
{
    text_printf(path, "%s/%s/%s", key->name, key->id, key->name);
}

static void append_escaped(const char *name, struct text *url)
{
    for (; *name; name++) {
        if (strchr("abcdefghijklmnopqrstuvwxyz0123456789-._~", *name))
            text_append_char(url, *name);
        else
            text_printf(url, "%%%02X", (unsigned char)*name);
    }
}

void file_key_append_url(const struct file_key *key, struct text *url)
{
    append_escaped(key->name, url);
    text_printf(url, "/%s/", key->id);
    append_escaped(key->name, url);
}
