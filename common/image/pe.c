#include "image/pe.h"

enum {
    DOS_MAGIC = 0x5a4d,
    DOS_PE_OFFSET = 0x3c,
    PE_MAGIC = 0x4550,
    OPTIONAL_MAGIC_64 = 0x20b,
    OPTIONAL_IMAGE_SIZE = 56,
    OPTIONAL_DIRECTORIES_32 = 96,
    OPTIONAL_DIRECTORIES_64 = 112,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    DIRECTORY_SIZE = 8,
    SECTION_SIZE = 40,
    SECTION_RVA = 12,
    CLI_METADATA = 8,
    PAGE_SIZE = 4096,
};

enum {
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_CODE_VIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE_MINOR_VERSION = 0x504d,
    CODE_VIEW_MAGIC = 0x53445352,
    GUID_SIZE = 16,
};

static struct pe_range read_range(struct cursor *in)
{
    struct pe_range range;
    range.rva = cursor_u32(in);
    range.size = cursor_u32(in);
    return range;
}

struct error *pe_parse(struct span headers, struct pe_image *image)
{
    struct cursor in = {.bytes = headers};
    bool is_pe = cursor_u16(&in) == DOS_MAGIC;
    cursor_seek(&in, DOS_PE_OFFSET);
    cursor_seek(&in, cursor_u32(&in));
    is_pe &= cursor_u32(&in) == PE_MAGIC;

    cursor_u16(&in); // machine
    uint64_t section_count = cursor_u16(&in);
    image->time_stamp = cursor_u32(&in);
    cursor_skip(&in, 2 * sizeof(uint32_t)); // symbol table
    uint64_t optional_size = cursor_u16(&in);
    cursor_u16(&in); // characteristics

    uint64_t optional = in.position;
    uint64_t directories =
        cursor_u16(&in) == OPTIONAL_MAGIC_64 ? OPTIONAL_DIRECTORIES_64 : OPTIONAL_DIRECTORIES_32;
    cursor_seek(&in, optional + OPTIONAL_IMAGE_SIZE);
    image->image_size = cursor_u32(&in);
    cursor_seek(&in, optional + directories + (uint64_t)DIRECTORY_CLI * DIRECTORY_SIZE);
    image->cli_header = read_range(&in);
    cursor_seek(&in, optional + directories + (uint64_t)DIRECTORY_DEBUG * DIRECTORY_SIZE);
    image->debug_directory = read_range(&in);

    cursor_seek(&in, optional + optional_size);
    image->sections = cursor_bytes(&in, section_count * SECTION_SIZE);
    image->headers_size = (uint32_t)in.position;
    return is_pe && !in.overrun ? NULL : error_new(ERROR_BAD_DATA, "its PE headers are damaged");
}

bool pe_has_headers(struct span file, const struct pe_image *image, const uint8_t *headers)
{
    return file.size >= image->headers_size && memcmp(file.data, headers, image->headers_size) == 0;
}

struct error *pe_file_offset(const struct pe_image *image, struct pe_range range, uint64_t *offset)
{
    struct cursor in = {.bytes = image->sections};
    for (size_t section = 0; section < image->sections.size; section += SECTION_SIZE) {
        cursor_seek(&in, section + SECTION_RVA);
        struct pe_range stored = read_range(&in);
        uint32_t inside = range.rva - stored.rva;
        if (inside < stored.size && range.size <= stored.size - inside) {
            *offset = (uint64_t)cursor_u32(&in) + inside;
            return NULL;
        }
    }
    return error_new(ERROR_BAD_DATA, "none of its sections holds the address 0x%x", range.rva);
}

bool pe_mapped_offset(const struct pe_image *image, uint64_t rva, uint64_t size, uint64_t *offset)
{
    struct cursor in = {.bytes = image->sections};
    *offset = rva;
    bool is_found = rva < PAGE_SIZE && size <= PAGE_SIZE - rva;
    for (size_t section = 0; section < image->sections.size; section += SECTION_SIZE) {
        cursor_seek(&in, section + SECTION_RVA);
        struct pe_range stored = read_range(&in);
        uint64_t end = ((uint64_t)stored.rva + stored.size + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE;
        if (rva < stored.rva - stored.rva % PAGE_SIZE || rva >= end || size > end - rva)
            continue;
        *offset = cursor_u32(&in) + (rva - stored.rva);
        is_found = true;
        // A neighbour can share the page.
        if (rva - stored.rva < stored.size)
            break;
    }
    return is_found;
}

struct pe_range pe_metadata_range(const uint8_t cli_header[PE_CLI_HEADER_SIZE])
{
    struct cursor in = {.bytes = {cli_header, PE_CLI_HEADER_SIZE}, .position = CLI_METADATA};
    return read_range(&in);
}

struct pe_pdb_entries pe_find_pdb_entries(struct span debug_directory)
{
    struct pe_pdb_entries entries = {0};
    struct cursor in = {.bytes = debug_directory};
    for (size_t entry = 0; entry + DEBUG_ENTRY_SIZE <= debug_directory.size; entry += DEBUG_ENTRY_SIZE) {
        cursor_seek(&in, entry + sizeof(uint32_t));
        uint32_t stamp = cursor_u32(&in);
        cursor_u16(&in); // major version
        uint16_t minor_version = cursor_u16(&in);
        uint32_t type = cursor_u32(&in);
        struct pe_range data;
        data.size = cursor_u32(&in);
        data.rva = cursor_u32(&in);
        // A ReadyToRun image also names a native PDB.
        if (type == DEBUG_CODE_VIEW && minor_version == PORTABLE_MINOR_VERSION) {
            entries.code_view = data;
            entries.stamp = stamp;
        } else if (type == DEBUG_EMBEDDED_PDB) {
            entries.embedded = data;
        }
    }
    return entries;
}

struct error *pe_parse_code_view(struct span code_view, uint32_t stamp, uint8_t id[PDB_ID_SIZE],
                                 const char **path)
{
    struct cursor in = {.bytes = code_view};
    uint32_t magic = cursor_u32(&in);
    struct span guid = cursor_bytes(&in, GUID_SIZE);
    cursor_u32(&in); // age
    *path = cursor_string(&in);
    if (magic != CODE_VIEW_MAGIC || in.overrun)
        return error_new(ERROR_BAD_DATA, "its debug directory is damaged");
    memcpy(id, guid.data, GUID_SIZE);
    for (size_t i = GUID_SIZE; i < PDB_ID_SIZE; i++, stamp >>= 8)
        id[i] = (uint8_t)stamp;
    return NULL;
}
