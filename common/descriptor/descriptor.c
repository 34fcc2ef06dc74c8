#include "descriptor/descriptor.h"

#include "base/cleanup.h"
#include "base/json_parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define HEADER_MAGIC UINT64_C(0x0043414443434e44) // "DNCCDAC\0"

enum {
    FLAG_32_BIT = 0x2,
    FIXED_HEADER_SIZE = 16,
    NEWEST_FORMAT = 2,
    MAX_JSON_SIZE = 1 << 20,
    MAX_POINTERS = 1 << 16,
    MAX_LAYERS = 16,
};

struct layer {
    uint64_t address; // of its header; zero for the supplement
    json_t *root;
    struct span pointers;
};

struct descriptor {
    struct data_model model;
    VECTOR(struct layer) layers;
    contract_list contracts;
    struct error *sub_descriptor_error;
};

struct header {
    struct data_model model;
    uint64_t json;
    uint32_t json_size;
    uint64_t pointers;
    uint32_t pointer_count;
};

static struct error *read_header(struct file_fallback *files, uint64_t address, struct header *header)
{
    uint8_t bytes[FIXED_HEADER_SIZE + 3 * sizeof(uint64_t)];
    TRY(fallback_read(files, address, bytes, FIXED_HEADER_SIZE));
    struct cursor in = {.bytes = {bytes, sizeof bytes}};
    in.model.big_endian = decode_uint(bytes, sizeof(uint64_t), true) == HEADER_MAGIC;
    if (cursor_uint(&in, sizeof(uint64_t)) != HEADER_MAGIC)
        return error_new(ERROR_BAD_DATA, "the header at 0x%" PRIx64 " has the wrong magic number", address);
    in.model.pointer_size = cursor_u32(&in) & FLAG_32_BIT ? 4 : 8;
    header->model = in.model;
    header->json_size = cursor_u32(&in);

    size_t rest = (size_t)2 * in.model.pointer_size + 2 * sizeof(uint32_t);
    TRY(fallback_read(files, address + FIXED_HEADER_SIZE, bytes + FIXED_HEADER_SIZE, rest));
    header->json = cursor_pointer(&in);
    header->pointer_count = cursor_u32(&in);
    cursor_u32(&in);
    header->pointers = cursor_pointer(&in);
    if (!header->json)
        return error_new(ERROR_NOT_READY, "the loader has not relocated it yet");
    if (header->json_size > MAX_JSON_SIZE || header->pointer_count > MAX_POINTERS)
        return error_new(ERROR_BAD_DATA, "the header at 0x%" PRIx64 " has impossible sizes", address);
    return NULL;
}

static struct error *add_contracts(struct descriptor *descriptor, json_t *contracts)
{
    const char *name;
    json_t *version;
    json_object_foreach (contracts, name, version) {
        struct contract contract = {.name = name};
        if (json_is_integer(version))
            snprintf(contract.version, sizeof contract.version, "%d", (int)json_integer_value(version));
        else
            snprintf(contract.version, sizeof contract.version, "%s",
                     json_is_string(version) ? json_string_value(version) : "?");
        TRY(vector_push(&descriptor->contracts, contract));
    }
    return NULL;
}

static struct error *add_layer(struct descriptor *descriptor, struct layer layer, const char *json,
                               size_t size)
{
    json_error_t problem;
    json_auto_t *root = NULL;
    TRY(json_parse(json, strnlen(json, size), &root, &problem));
    if (!root)
        return error_new(ERROR_BAD_DATA, "its JSON is damaged: %s", problem.text);
    json_t *format = json_object_get(root, "version");
    if (!json_is_integer(format))
        return error_new(ERROR_BAD_DATA, "its JSON has no format version");
    if (json_integer_value(format) < 0 || json_integer_value(format) > NEWEST_FORMAT) {
        return error_new(ERROR_UNSUPPORTED,
                         "it has format %lld, and this clrlens knows formats 0 to %d. Get a newer clrlens",
                         json_integer_value(format), NEWEST_FORMAT);
    }
    const char *baseline = json_string_value(json_object_get(root, "baseline"));
    if (baseline && strcmp(baseline, "empty") != 0)
        return error_new(ERROR_UNSUPPORTED, "it builds on the unknown baseline '%s'. Get a newer clrlens",
                         baseline);
    layer.root = root;
    TRY(vector_push(&descriptor->layers, layer));
    json_incref(root);
    return add_contracts(descriptor, json_object_get(root, "contracts"));
}

static struct error *read_layer(struct descriptor *descriptor, struct file_fallback *files, uint64_t address)
{
    struct header header = {0};
    TRY(read_header(files, address, &header));
    if (!descriptor->layers.count)
        descriptor->model = header.model;
    else if (header.model.pointer_size != descriptor->model.pointer_size ||
             header.model.big_endian != descriptor->model.big_endian)
        return error_new(ERROR_BAD_DATA, "its pointer size or byte order differs from the runtime's");
    struct span json;
    struct layer layer = {.address = address};
    TRY(fallback_view(files, header.json, header.json_size, &json));
    TRY(fallback_view(files, header.pointers, (size_t)header.pointer_count * header.model.pointer_size,
                      &layer.pointers));
    return add_layer(descriptor, layer, (const char *)json.data, json.size);
}

// Numbers too large for JSON come as strings, decimal or hexadecimal, perhaps negative.
static bool parse_scalar(const json_t *json, struct descriptor_value *value)
{
    value->string = json_string_value(json);
    value->is_number = json_is_integer(json);
    value->number = (uint64_t)json_integer_value(json);
    if (value->string && value->string[0]) {
        char *end;
        errno = 0;
        value->number = strtoull(value->string, &end, strpbrk(value->string, "xX") ? 16 : 10);
        value->is_number = !*end && !errno;
    }
    return value->is_number || value->string;
}

// A global is VALUE, [VALUE, TYPE], [INDEX] or [[INDEX], TYPE], with INDEX into the pointer table.
static bool parse_global(const struct descriptor *descriptor, const struct layer *layer, const json_t *json,
                         struct descriptor_value *value)
{
    if (json_array_size(json) == 2)
        json = json_array_get(json, 0);
    if (!json_is_array(json))
        return parse_scalar(json, value);
    size_t word = descriptor->model.pointer_size;
    if (!parse_scalar(json_array_get(json, 0), value) || !value->is_number ||
        value->number >= layer->pointers.size / word)
        return false;
    value->number =
        decode_uint(layer->pointers.data + value->number * word, word, descriptor->model.big_endian);
    value->string = NULL;
    return true;
}

static struct error *read_sub_descriptor(struct descriptor *descriptor, struct target *target,
                                         struct file_fallback *files, const struct layer *parent,
                                         const json_t *reference)
{
    struct descriptor_value variable;
    if (!parse_global(descriptor, parent, reference, &variable) || !variable.is_number)
        return error_new(ERROR_BAD_DATA, "the reference to it is damaged");
    uint8_t bytes[sizeof(uint64_t)];
    TRY(target_read(target, variable.number, bytes, descriptor->model.pointer_size));
    uint64_t address = decode_uint(bytes, descriptor->model.pointer_size, descriptor->model.big_endian);
    if (!address)
        return NULL; // its component has not started
    vector_foreach (layer, &descriptor->layers) {
        if (layer->address == address)
            return NULL;
    }
    if (descriptor->layers.count >= MAX_LAYERS)
        return error_new(ERROR_BAD_DATA, "there are too many");
    return read_layer(descriptor, files, address);
}

static struct error *read_layers(struct descriptor *descriptor, struct target *target,
                                 struct file_fallback *files, uint64_t address)
{
    TRY(read_layer(descriptor, files, address));
    for (size_t i = 0; i < descriptor->layers.count; i++) {
        struct layer parent = descriptor->layers.items[i];
        const char *name;
        json_t *reference;
        json_object_foreach (json_object_get(parent.root, "subDescriptors"), name, reference) {
            struct error *error = read_sub_descriptor(descriptor, target, files, &parent, reference);
            if (descriptor->sub_descriptor_error || (error && error_is_fatal(error)))
                TRY(error_unless_fatal(error));
            else
                descriptor->sub_descriptor_error =
                    error_context(error, "cannot read the %s sub-descriptor", name);
        }
    }
    return NULL;
}

struct error *descriptor_read(struct target *target, struct file_fallback *files, uint64_t address,
                              struct descriptor **result)
{
    struct descriptor *descriptor = calloc(1, sizeof *descriptor);
    if (!descriptor)
        return error_no_memory();
    struct error *error = read_layers(descriptor, target, files, address);
    if (error)
        descriptor_destroy(descriptor);
    else
        *result = descriptor;
    return error;
}

void descriptor_destroy(struct descriptor *descriptor)
{
    if (!descriptor)
        return;
    vector_foreach (layer, &descriptor->layers)
        json_decref(layer->root);
    vector_deinit(&descriptor->layers);
    vector_deinit(&descriptor->contracts);
    error_destroy(descriptor->sub_descriptor_error);
    free(descriptor);
}

struct error *descriptor_add_supplement(struct descriptor *descriptor, const char *json)
{
    return add_layer(descriptor, (struct layer){0}, json, strlen(json));
}

struct data_model descriptor_data_model(const struct descriptor *descriptor)
{
    return descriptor->model;
}

int descriptor_format(const struct descriptor *descriptor)
{
    return (int)json_integer_value(json_object_get(descriptor->layers.items[0].root, "version"));
}

const contract_list *descriptor_contracts(const struct descriptor *descriptor)
{
    return &descriptor->contracts;
}

const char *descriptor_contract_version(const struct descriptor *descriptor, const char *name)
{
    vector_foreach (contract, &descriptor->contracts) {
        if (strcmp(contract->name, name) == 0)
            return contract->version;
    }
    return NULL;
}

bool descriptor_field(const struct descriptor *descriptor, const char *type, const char *field,
                      struct descriptor_value *value)
{
    vector_foreach (layer, &descriptor->layers) {
        // A field is OFFSET or [OFFSET, TYPE].
        json_t *json = json_object_get(json_object_get(json_object_get(layer->root, "types"), type), field);
        value->from_supplement = !layer->address;
        if (json)
            return parse_scalar(json_is_array(json) ? json_array_get(json, 0) : json, value) &&
                   value->is_number;
    }
    return false;
}

bool descriptor_global(const struct descriptor *descriptor, const char *name, struct descriptor_value *value)
{
    vector_foreach (layer, &descriptor->layers) {
        json_t *json = json_object_get(json_object_get(layer->root, "globals"), name);
        value->from_supplement = !layer->address;
        if (json)
            return parse_global(descriptor, layer, json, value);
    }
    return false;
}

const struct error *descriptor_sub_descriptor_error(const struct descriptor *descriptor)
{
    return descriptor->sub_descriptor_error;
}
