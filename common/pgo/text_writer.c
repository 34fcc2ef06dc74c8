#include "pgo/text_format.h"

#include <inttypes.h>

// The runtime writes a longer name as unknown, since its reader's lines have a limit.
enum { MAX_HANDLE_LENGTH = 8192 };

// Emitted code can have any name, and one with a line break would make the file malformed.
static void append_line(struct text *file, const char *label, const char *name)
{
    text_append(file, label);
    for (; *name; name++)
        text_append_char(file, (char)(*name == '\n' || *name == '\r' ? ' ' : *name));
    text_append_char(file, '\n');
}

static void append_value(const struct pgo_profile *profile, enum pgo_storage storage, uint64_t value,
                         struct text *file)
{
    if (storage == STORAGE_NONE) {
        text_append(file, "None\n");
    } else if (storage == STORAGE_U32) {
        text_printf(file, "%" PRIu64 "\n", value);
    } else if (storage == STORAGE_U64) {
        text_printf(file, "%" PRIu32 " %" PRIu64 "\n", (uint32_t)value, value >> 32);
    } else {
        const struct pgo_handle *handle = pgo_profile_handle(profile, value);
        const char *name = value == HANDLE_NULL ? "NULL" : "UNKNOWN";
        if (handle && handle->file_name && strlen(handle->file_name) <= MAX_HANDLE_LENGTH)
            name = handle->file_name;
        append_line(file, storage == STORAGE_TYPE ? "TypeHandle: " : "MethodHandle: ", name);
    }
}

struct error *pgo_text_append(const struct pgo_profile *profile, struct text *file)
{
    text_printf(file, "*** START PGO Data, max index = %zu ***\n", profile->methods.count);
    vector_foreach (method, &profile->methods) {
        text_printf(file, "@@@ codehash 0x%08X methodhash 0x%08X ilSize 0x%08X records 0x%08zX\n",
                    method->code_hash, method->method_hash, method->il_size, method->records.count);
        append_line(file, "MethodName: ", method->file_name);
        append_line(file, "Signature: ", method->file_signature);
        vector_foreach (record, &method->records) {
            text_printf(file, "Schema InstrumentationKind %u ILOffset %u Count %u Other %u\n", record->kind,
                        record->il_offset, record->count, record->other);
            for (uint32_t i = 0; i < record->count; i++)
                append_value(profile, pgo_storage(record), record->values[i], file);
        }
    }
    text_append(file, "*** END PGO Data ***\n");
    return text_error(file);
}
