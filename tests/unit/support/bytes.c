#include "support/bytes.h"

#include "support/random.h"
#include "support/test.h"

const struct data_model all_models[MODEL_COUNT] = {{8, false}, {8, true}, {4, false}, {4, true}};
const struct data_model x64_model = {8, false};

void encode_uint(uint8_t *into, uint64_t value, size_t size, bool big_endian)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        into[big_endian ? size - 1 - i : i] = (uint8_t)value;
    require(!value, "a value does not fit in %zu bytes", size);
}

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    bytes_pad_to(bytes, bytes->size + size);
    memcpy(bytes->data + bytes->size - size, data, size);
}

void bytes_add_uint(struct bytes *bytes, uint64_t value, size_t size)
{
    bytes_pad_to(bytes, bytes->size + size);
    encode_uint(bytes->data + bytes->size - size, value, size, bytes->model.big_endian);
}

void bytes_add_pointer(struct bytes *bytes, uint64_t value)
{
    bytes_add_uint(bytes, value, bytes->model.pointer_size);
}

void bytes_add_string(struct bytes *bytes, const char *string)
{
    bytes_add(bytes, string, strlen(string) + 1);
}

void bytes_add_hex(struct bytes *bytes, const char *hex)
{
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
        require(strspn(hex, "0123456789abcdef") >= 2, "'%s' is not hex", hex);
        bytes_add_uint(bytes, strtoul((char[]){hex[0], hex[1], 0}, NULL, 16), 1);
    }
}

void bytes_pad_to(struct bytes *bytes, size_t size)
{
    require(size >= bytes->size && size <= BYTES_CAPACITY, "cannot pad %zu bytes to %zu", bytes->size, size);
    memset(bytes->data + bytes->size, 0, size - bytes->size);
    bytes->size = size;
}

void bytes_align(struct bytes *bytes, size_t alignment)
{
    bytes_pad_to(bytes, (bytes->size + alignment - 1) / alignment * alignment);
}

struct span bytes_span(const struct bytes *bytes)
{
    return (struct span){bytes->data, bytes->size};
}

uint8_t *bytes_exact_copy(const struct bytes *bytes, size_t size)
{
    uint8_t *copy = malloc(MAX(size, 1));
    require(copy, "out of memory");
    return memcpy(copy, bytes->data, size);
}

uint8_t *bytes_damaged_copy(const struct bytes *sound, uint64_t *random, size_t *size)
{
    *size = random_below(random, 4) ? sound->size : random_below(random, sound->size + 1);
    uint8_t *copy = bytes_exact_copy(sound, *size);
    size_t changes = random_below(random, 8) ? 1 + random_below(random, 3) : 4 * *size;
    for (size_t i = 0; i < changes && *size; i++) {
        uint8_t value = random_below(random, 4) ? (uint8_t)random_below(random, 256) : 0xff;
        copy[random_below(random, *size)] = value;
    }
    return copy;
}
