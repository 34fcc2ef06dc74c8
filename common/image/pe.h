// The headers of a PE image, as far as they lead to its metadata and its PDB.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum {
    PE_HEADERS_SIZE = 4096, // headers that reach further are refused
    PE_CLI_HEADER_SIZE = 16,
};

struct pe_range {
    uint32_t rva;
    uint32_t size;
};

struct pe_image {
    uint32_t time_stamp;
    uint32_t image_size;
    uint32_t headers_size; // up to the end of the section table
    struct pe_range cli_header;
    struct pe_range debug_directory;
    struct span sections; // points into the parsed bytes
};

MUST_CHECK struct error *pe_parse(struct span headers, struct pe_image *image);

// Whether a file begins with the headers that `image` was parsed from, and so is the same build.
bool pe_has_headers(struct span file, const struct pe_image *image, const uint8_t *headers);

// Where a range lies in the file, as opposed to the mapped image.
MUST_CHECK struct error *pe_file_offset(const struct pe_image *image, struct pe_range range,
                                        uint64_t *offset);

// The same for any bytes of the mapped image, which has its headers and sections in whole pages.
bool pe_mapped_offset(const struct pe_image *image, uint64_t rva, uint64_t size, uint64_t *offset);

struct pe_range pe_metadata_range(const uint8_t cli_header[PE_CLI_HEADER_SIZE]);

enum { PDB_ID_SIZE = 20 };

// What a debug directory says of the image's portable PDB. A range is empty where it says nothing.
struct pe_pdb_entries {
    struct pe_range code_view;
    uint32_t stamp; // the end of the PDB's id
    struct pe_range embedded;
};

struct pe_pdb_entries pe_find_pdb_entries(struct span debug_directory);

// `*path` is where the compiler wrote the PDB, and points into `code_view`.
MUST_CHECK struct error *pe_parse_code_view(struct span code_view, uint32_t stamp, uint8_t id[PDB_ID_SIZE],
                                            const char **path);
