#include "breakpoints/runtime_events.h"

#include "base/cleanup.h"
#include "base/cursor.h"

// The events that a Windows debugger can ask for, each with a bit of g_dacNotificationFlags.
enum { ON_MODULE_LOAD = 0x1, ON_MODULE_UNLOAD = 0x2, ON_THROW = 0x4, ON_CATCH = 0x8 };
enum { TEST_SIZE = 7, MAX_SEGMENT_SIZE = 1 << 28, IS_FIRST_FRAME = 0x1 };

struct segment {
    uint64_t start;
    uint8_t *bytes;
    size_t size;
    unsigned flags;
};

typedef VECTOR(struct segment) segment_list;

static void segments_deinit(segment_list *segments)
{
    vector_foreach (segment, segments)
        free(segment->bytes);
    vector_deinit(segments);
}

static struct error *read_segments(struct target *target, uint64_t base, segment_list *segments)
{
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(elf_module_open(target, base, &module));
    vector_foreach (header, &module.headers.segments) {
        if (header->p_type != PT_LOAD || !header->p_filesz || header->p_filesz > MAX_SEGMENT_SIZE)
            continue;
        TRY(vector_push(segments, (struct segment){module.bias + header->p_vaddr, NULL, header->p_filesz,
                                                   header->p_flags}));
        struct segment *segment = &segments->items[segments->count - 1];
        segment->bytes = malloc(segment->size);
        TRY(segment->bytes ? target_read(target, segment->start, segment->bytes, segment->size)
                           : error_no_memory());
    }
    return NULL;
}

#define FOR_EACH_MATCH(match, segment, pattern, length)                                                      \
    for (const uint8_t *match = (segment)->bytes;                                                            \
         (match = memmem(match, (size_t)((segment)->bytes + (segment)->size - match), pattern, length));     \
         match++)

struct flag_test {
    uint64_t variable;
    uint64_t place;
    unsigned mask;
};

typedef VECTOR(struct flag_test) flag_test_list;

// test byte [rip+distance], mask
static struct error *add_flag_tests(const struct segment *segment, flag_test_list *tests)
{
    FOR_EACH_MATCH(code, segment, "\xf6\x05", 2)
    {
        size_t offset = (size_t)(code - segment->bytes);
        if (offset + TEST_SIZE > segment->size)
            break;
        uint64_t place = segment->start + offset;
        int32_t distance = (int32_t)decode_uint(code + 2, sizeof distance, false);
        TRY(vector_push(tests, (struct flag_test){place + TEST_SIZE + (uint64_t)distance, place, code[6]}));
    }
    return NULL;
}

// .NET 10 does not publish the variable, but no other is tested for just these bits. .NET 11 lacks one.
static bool is_notification_flags(const flag_test_list *tests, uint64_t variable)
{
    unsigned masks = 0;
    vector_foreach (test, tests) {
        if (test->variable == variable)
            masks |= __builtin_popcount(test->mask) == 1 ? test->mask : UINT8_MAX;
    }
    return (masks | ON_THROW) == (ON_MODULE_LOAD | ON_MODULE_UNLOAD | ON_THROW | ON_CATCH);
}

static struct error *not_found(const struct runtime_image *image, const char *event)
{
    return error_new(
        ERROR_UNSUPPORTED,
        "the place where the runtime %s was not found in %s, so it cannot be stopped there. Get a "
        "newer clrlens",
        event, image->path);
}

struct error *module_events_find(struct target *target, const struct runtime_image *image,
                                 address_list *places)
{
    CLEANUP(segments_deinit) segment_list segments = {0};
    CLEANUP(vector_deinit) flag_test_list tests = {0};
    TRY(read_segments(target, image->base, &segments));
    vector_foreach (segment, &segments) {
        if (segment->flags & PF_X)
            TRY(add_flag_tests(segment, &tests));
    }
    uint64_t variable = 0;
    bool is_unique = true;
    vector_foreach (test, &tests) {
        if ((test->mask != ON_MODULE_LOAD && test->mask != ON_MODULE_UNLOAD) ||
            !is_notification_flags(&tests, test->variable))
            continue;
        is_unique &= !variable || variable == test->variable;
        variable = test->variable;
        TRY(vector_push(places, test->place));
    }
    return variable && is_unique ? NULL : not_found(image, "loads a module");
}

static bool is_code(const segment_list *segments, uint64_t address)
{
    vector_foreach (segment, segments) {
        if (address - segment->start < segment->size)
            return segment->flags & PF_X;
    }
    return false;
}

// The table of QCalls has pairs of a name and a function.
static struct error *add_functions_named(const segment_list *segments, uint64_t name, address_list *functions)
{
    vector_foreach (segment, segments) {
        if (!(segment->flags & PF_W))
            continue;
        struct cursor in = {.bytes = {segment->bytes, segment->size}};
        cursor_skip(&in, -segment->start % sizeof name);
        for (uint64_t previous = 0, word; word = cursor_uint(&in, sizeof word), !in.overrun;
             previous = word) {
            if (previous == name && is_code(segments, word))
                TRY(vector_push(functions, word));
        }
    }
    return NULL;
}

// The managed dispatcher would not do: the JIT may inline it, and .NET 10's threads lack their exception
// there.
struct error *throw_event_find(struct target *target, const struct runtime_image *image, uint64_t *place)
{
    static const char name[] = "AppendExceptionStackFrame";
    CLEANUP(segments_deinit) segment_list segments = {0};
    CLEANUP(vector_deinit) address_list functions = {0};
    TRY(read_segments(target, image->base, &segments));
    vector_foreach (segment, &segments) {
        FOR_EACH_MATCH(text, segment, name, sizeof name)
        {
            TRY(add_functions_named(&segments, segment->start + (uint64_t)(text - segment->bytes),
                                    &functions));
        }
    }
    if (functions.count != 1)
        return not_found(image, "begins a throw");
    *place = functions.items[0];
    return NULL;
}

// Its arguments are the reference's address, the frame's ip and sp, and flags.
struct error *throw_event_read(struct target *target, uint64_t os_id, struct throw_event *event)
{
    uint64_t flags;
    *event = (struct throw_event){0};
    TRY(target_register(target, os_id, "rcx", &flags));
    if (!(flags & IS_FIRST_FRAME))
        return NULL;
    TRY(target_register(target, os_id, "rdi", &event->reference));
    return target_register(target, os_id, "rsi", &event->ip);
}
