#include "image/assembly_identity.h"

#include <sha1.h>

enum { COLUMN_VERSION = 1, COLUMN_FLAGS = 5, COLUMN_PUBLIC_KEY, COLUMN_NAME, COLUMN_CULTURE };
enum { VERSION_PARTS = 4, KEY_TOKEN_SIZE = 8, IS_RETARGETABLE = 0x100 };

static void append_escaped(const char *part, struct text *name)
{
    size_t length = strlen(part);
    bool is_quoted = strpbrk(part, "\"'") || (length && (part[0] == ' ' || part[length - 1] == ' '));
    text_append(name, is_quoted ? "\"" : "");
    for (; *part; part++) {
        if (strchr(",=\\\"", *part))
            text_append_char(name, '\\');
        text_append_char(name, *part);
    }
    text_append(name, is_quoted ? "\"" : "");
}

// The token is the end of the key's hash, backwards.
static void append_key_token(struct span key, struct text *name)
{
    if (!key.size) {
        text_append(name, "null");
        return;
    }
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1_CTX hash;
    SHA1Init(&hash);
    SHA1Update(&hash, key.data, key.size);
    SHA1Final(digest, &hash);
    for (size_t i = 1; i <= KEY_TOKEN_SIZE; i++)
        text_printf(name, "%02x", digest[SHA1_DIGEST_LENGTH - i]);
}

struct error *assembly_identity_append(const struct metadata *metadata, struct text *name)
{
    uint32_t row = make_token(TABLE_ASSEMBLY, 1);
    const char *part;
    uint32_t number;
    struct span key;
    TRY(metadata_string(metadata, row, COLUMN_NAME, &part));
    append_escaped(part, name);
    for (unsigned i = 0; i < VERSION_PARTS; i++) {
        TRY(metadata_cell(metadata, row, COLUMN_VERSION + i, &number));
        text_printf(name, "%s%u", i ? "." : ", Version=", number);
    }
    TRY(metadata_string(metadata, row, COLUMN_CULTURE, &part));
    text_append(name, ", Culture=");
    append_escaped(part[0] ? part : "neutral", name);
    TRY(metadata_blob(metadata, row, COLUMN_PUBLIC_KEY, &key));
    text_append(name, ", PublicKeyToken=");
    append_key_token(key, name);
    TRY(metadata_cell(metadata, row, COLUMN_FLAGS, &number));
    text_append(name, number & IS_RETARGETABLE ? ", Retargetable=Yes" : "");
    return text_error(name);
}
