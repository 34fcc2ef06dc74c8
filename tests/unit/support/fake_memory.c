#include "support/fake_memory.h"

#include "base/map.h"
#include "support/test.h"

enum { PIECE_SIZE = 256, RESERVATION_SIZE = 0x10000 };

struct piece {
    uint8_t bytes[PIECE_SIZE];
    bool written[PIECE_SIZE];
};

static struct fake_memory {
    struct data_model model;
    uint64_t next_free;
    struct map pieces;
    struct arena storage;
} memory;

void memory_init(struct data_model model)
{
    memory_release();
    memory.model = model;
    // High enough that a truncated or sign-extended pointer misses.
    memory.next_free = model.pointer_size == 8 ? UINT64_C(0x5a5a80000000) : 0x90000000;
}

void memory_release(void)
{
    map_deinit(&memory.pieces);
    arena_deinit(&memory.storage);
}

struct data_model memory_model(void)
{
    return memory.model;
}

uint64_t memory_reserve(void)
{
    return memory.next_free += RESERVATION_SIZE;
}

static void set_byte(uint64_t address, uint8_t value, bool written)
{
    struct piece *piece = map_get(&memory.pieces, address / PIECE_SIZE);
    if (!piece) {
        piece = arena_alloc(&memory.storage, sizeof *piece);
        require(piece, "out of memory");
        assert_ok(map_put(&memory.pieces, address / PIECE_SIZE, piece));
    }
    piece->bytes[address % PIECE_SIZE] = value;
    piece->written[address % PIECE_SIZE] = written;
}

void memory_write(uint64_t address, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        set_byte(address + i, ((const uint8_t *)data)[i], true);
}

void memory_write_uint(uint64_t address, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof value];
    encode_uint(bytes, value, size, memory.model.big_endian);
    memory_write(address, bytes, size);
}

void memory_write_pointer(uint64_t address, uint64_t value)
{
    memory_write_uint(address, value, memory.model.pointer_size);
}

void memory_zero(uint64_t address, size_t size)
{
    for (size_t i = 0; i < size; i++)
        set_byte(address + i, 0, true);
}

void memory_forget(uint64_t address, size_t size)
{
    for (size_t i = 0; i < size; i++)
        set_byte(address + i, 0, false);
}

uint64_t memory_add(const void *data, size_t size)
{
    require(size <= RESERVATION_SIZE, "%zu bytes are too many for one place", size);
    uint64_t address = memory_reserve();
    memory_write(address, data, size);
    return address;
}

uint64_t memory_add_pointer(uint64_t value)
{
    uint64_t address = memory_reserve();
    memory_write_pointer(address, value);
    return address;
}

static struct error *read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    for (size_t i = 0; i < size; i++, address++) {
        const struct piece *piece = map_get(&memory.pieces, address / PIECE_SIZE);
        if (!piece || !piece->written[address % PIECE_SIZE])
            return error_unreadable(address);
        ((uint8_t *)buffer)[i] = piece->bytes[address % PIECE_SIZE];
    }
    return NULL;
}

uint64_t memory_read_uint(uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    assert_ok(read_memory(NULL, address, bytes, size));
    return decode_uint(bytes, size, memory.model.big_endian);
}

// Declining to lend keeps the target from caching pages.
static const void *lend_nothing(void *context, uint64_t address, size_t size)
{
    (void)context, (void)address, (void)size;
    return NULL;
}

static struct error *list_no_mappings(void *context, struct mapping_list *mappings)
{
    (void)context, (void)mappings;
    return NULL;
}

struct target *memory_create_target(void)
{
    static const struct target_ops ops = {
        .read = read_memory, .borrow = lend_nothing, .list_mappings = list_no_mappings};
    struct target *target;
    assert_ok(target_create(&ops, NULL, (struct target_info){.pid = 1}, &target));
    return target;
}

static struct error *list_native_code(void *context, struct mapping_list *mappings)
{
    (void)context;
    struct mapping code = {
        .start = FAKE_NATIVE_START, .end = FAKE_NATIVE_END, .path = "/memfd:native", .is_executable = true};
    return mapping_list_add(mappings, code);
}

static struct error *copy_registers(void *context, uint64_t thread, struct registers *registers)
{
    if (!context)
        return error_new(ERROR_NOT_FOUND, "thread %" PRIu64 " has no registers", thread);
    *registers = *(const struct registers *)context;
    return NULL;
}

struct target *memory_create_process(const struct registers *registers)
{
    static const struct target_ops ops = {.read = read_memory,
                                          .borrow = lend_nothing,
                                          .list_mappings = list_native_code,
                                          .get_registers = copy_registers};
    struct target *target;
    assert_ok(target_create(&ops, (void *)registers, (struct target_info){.pid = 1}, &target));
    return target;
}

uint64_t memory_add_descriptor(const char *json, const uint64_t *pointers, size_t pointer_count)
{
    struct bytes table = {.model = memory.model};
    for (size_t i = 0; i < pointer_count; i++)
        bytes_add_pointer(&table, pointers[i]);

    struct bytes header = {.model = memory.model};
    const char *magic = memory.model.big_endian ? "\0CADCCND" : "DNCCDAC\0";
    bytes_add(&header, magic, 8);
    bytes_add_uint(&header, memory.model.pointer_size == 4 ? 0x3 : 0x1, 4); // flags
    bytes_add_uint(&header, strlen(json), 4);
    bytes_add_pointer(&header, memory_add(json, strlen(json)));
    bytes_add_uint(&header, pointer_count, 4);
    bytes_add_uint(&header, 0, 4); // padding
    bytes_add_pointer(&header, memory_add(table.data, table.size));
    return memory_add(header.data, header.size);
}
