#include "support/fake_metadata.h"

#include "base/cleanup.h"

enum { SIGNATURE_INDEX = 1 };

struct streams {
    size_t index_size;
    struct bytes tables;
    struct bytes strings;
};

static void add_name(struct streams *streams, const char *name)
{
    bytes_add_uint(&streams->tables, streams->strings.size, streams->index_size);
    bytes_add_string(&streams->strings, name);
}

static void add_type(struct streams *streams, uint32_t flags, const char *name_space, const char *name,
                     unsigned first_method)
{
    bytes_add_uint(&streams->tables, flags, 4);
    add_name(streams, name);
    add_name(streams, name_space);
    bytes_add_uint(&streams->tables, 0, 2); // Extends
    bytes_add_uint(&streams->tables, 1, 2); // FieldList
    bytes_add_uint(&streams->tables, first_method, 2);
}

static void add_method(struct streams *streams, const char *name, unsigned impl_flags)
{
    bytes_add_uint(&streams->tables, 0x2050, 4); // RVA
    bytes_add_uint(&streams->tables, impl_flags, 2);
    bytes_add_uint(&streams->tables, 0x46, 2); // public virtual
    add_name(streams, name);
    bytes_add_uint(&streams->tables, SIGNATURE_INDEX, streams->index_size);
    bytes_add_uint(&streams->tables, 1, 2); // ParamList
}

static void add_tables(struct streams *streams)
{
    struct bytes *tables = &streams->tables;
    const uint64_t nested_class = UINT64_C(1) << 0x29;
    bytes_add(tables, "\0\0\0\0\2\0", 6);
    bytes_add_uint(tables, streams->index_size == 4 ? 0x7 : 0, 1); // HeapSizes
    bytes_add_uint(tables, 1, 1);
    bytes_add_uint(tables, 1 << 0x01 | 1 << 0x02 | 1 << 0x06 | nested_class, 8); // Valid
    bytes_add_uint(tables, nested_class, 8);                                     // Sorted
    static const unsigned row_counts[] = {1, 2, 3, 1};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++)
        bytes_add_uint(tables, row_counts[i], 4);

    bytes_add_uint(tables, 0, 2); // ResolutionScope
    add_name(streams, "List`1");
    add_name(streams, "System.Collections.Generic");
    add_type(streams, 0x1, "Zoo", "Cat", 1);
    add_type(streams, 0x2, "", "Paw", 3);
    add_method(streams, "Purr", 0);
    add_method(streams, "Nap", 0x40);
    add_method(streams, "Tap", 0);
    bytes_add_uint(tables, 2, 2); // NestedClass
    bytes_add_uint(tables, 1, 2); // EnclosingClass
}

void fake_metadata_build(struct bytes *metadata, size_t index_size)
{
    struct streams streams = {.index_size = index_size};
    bytes_add_string(&streams.strings, "");
    add_tables(&streams);
    bytes_align(&streams.tables, 4);
    bytes_align(&streams.strings, 4);
    static const uint8_t blobs[8] = {0, 4, 0x20, 1, 0x01, 0x08}; // instance void (int32)

    const struct {
        const char *name;
        struct span contents;
    } all[] = {{"#~", bytes_span(&streams.tables)},
               {"#Strings", bytes_span(&streams.strings)},
               {"#Blob", {blobs, sizeof blobs}}};
    *metadata = (struct bytes){0};
    bytes_add(metadata, "BSJB\1\0\1\0\0\0\0\0", 12);
    bytes_add_uint(metadata, 12, 4);
    bytes_add(metadata, "v4.0.30319\0\0", 12);
    bytes_add_uint(metadata, 0, 2);
    bytes_add_uint(metadata, COUNT_OF(all), 2);
    const size_t first_stream = 80;
    for (size_t i = 0, offset = first_stream; i < COUNT_OF(all); offset += all[i++].contents.size) {
        bytes_add_uint(metadata, offset, 4);
        bytes_add_uint(metadata, all[i].contents.size, 4);
        bytes_add_string(metadata, all[i].name);
        bytes_align(metadata, 4);
    }
    bytes_pad_to(metadata, first_stream);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        bytes_add(metadata, all[i].contents.data, all[i].contents.size);
}
