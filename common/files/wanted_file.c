#include "files/wanted_file.h"

bool wanted_file_has_key(const struct wanted_file *wanted)
{
    if (wanted->kind == FILE_ELF)
        return wanted->build_id && wanted->build_id[0];
    return wanted->kind == FILE_PE ? wanted->image_size != 0 : wanted->pdb_id.size != 0;
}

void wanted_file_describe_id(const struct wanted_file *wanted, struct text *words)
{
    bool has_key = wanted_file_has_key(wanted);
    if (has_key && wanted->kind == FILE_ELF)
        text_printf(words, "build id %s", wanted->build_id);
    if (has_key && wanted->kind == FILE_PE)
        text_printf(words, "time stamp %08x and image size %x", wanted->time_stamp, wanted->image_size);
    if (has_key && wanted->kind == FILE_PDB) {
        text_append(words, "PDB id ");
        for (size_t i = 0; i < wanted->pdb_id.size; i++)
            text_printf(words, "%02x", wanted->pdb_id.data[i]);
    }
    if (wanted->identity)
        text_printf(words, "%s%s", has_key ? ", " : "", wanted->identity);
}
