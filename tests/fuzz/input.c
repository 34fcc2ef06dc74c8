#include "input.h"

#include <stdio.h>
#include <sys/mman.h>

bool accepted(struct error *error)
{
    if (!error)
        return true;
    promise(!error_is_fatal(error) && error->message[0]);
    error_destroy(error);
    return false;
}

void promise_broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
    abort();
}

void touch(struct span bytes)
{
    if (bytes.size) {
        volatile bool found = memchr(bytes.data + bytes.size - 1, 0, 1) != memchr(bytes.data, 0, 1);
        (void)found;
    }
}

void touch_string(const char *string)
{
    if (string)
        touch((struct span){(const uint8_t *)string, strlen(string) + 1});
}

struct span input_rest(struct cursor *input)
{
    return (struct span){input->bytes.data + input->position, input->bytes.size - input->position};
}

struct span input_part(struct cursor *input)
{
    size_t size = cursor_u16(input);
    struct span part = cursor_bytes(input, MIN(size, input_rest(input).size));
    uint8_t *copy = part.size ? malloc(part.size) : NULL;
    return (struct span){copy ? memcpy(copy, part.data, part.size) : NULL, part.size};
}

void part_free(struct span *part)
{
    free((void *)part->data);
}

const char *input_as_file(struct span bytes)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    promise(ftruncate(file, (off_t)bytes.size) == 0);
    promise(pwrite(file, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
    return path;
}

static const void *borrow_input(void *context, uint64_t address, size_t size)
{
    struct cursor in = {.bytes = *(struct span *)context};
    cursor_seek(&in, address - INPUT_ADDRESS);
    return cursor_bytes(&in, size).data;
}

static struct error *read_input(void *context, uint64_t address, void *buffer, size_t size)
{
    const void *bytes = borrow_input(context, address, size);
    if (!bytes)
        return error_unreadable(address);
    memcpy(buffer, bytes, size);
    return NULL;
}

static struct error *list_input(void *context, struct mapping_list *mappings)
{
    const struct span *bytes = context;
    return mapping_list_add(
        mappings, (struct mapping){.start = INPUT_ADDRESS, .end = INPUT_ADDRESS + bytes->size, .path = ""});
}

struct target *input_as_memory(struct span *bytes)
{
    static const struct target_ops ops = {
        .read = read_input, .borrow = borrow_input, .list_mappings = list_input};
    struct target *target;
    promise(accepted(target_create(&ops, bytes, (struct target_info){0}, &target)));
    return target;
}
