#include "commands/object_operand.h"

#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/value_output.h"
#include "contracts/feature_checks.h"
#include "heap/heap_walk.h"
#include "heap/value_path.h"
#include "thread_numbers.h"

#include <ctype.h>
#include <inttypes.h>

// A namespace such as Cafe is hexadecimal too, but no object's address is so short.
enum { MIN_ADDRESS_DIGITS = 9 };

// An expression of the debugger can have dots and brackets of its own inside parentheses.
static size_t address_length(const char *word)
{
    size_t length = 0;
    for (int depth = 0; word[length] && (depth > 0 || !strchr(".[", word[length])); length++)
        depth += (word[length] == '(') - (word[length] == ')');
    return length;
}

static bool names_static(const char *word)
{
    size_t length = address_length(word);
    if (!word[length] || !length || isdigit((unsigned char)word[0]) || strchr("$(*&", word[0]))
        return false;
    return length < MIN_ADDRESS_DIGITS || strspn(word, "0123456789abcdefABCDEF") != length;
}

// A word inside an object can look like a MethodTable, so only a walk tells for sure where the object begins.
static struct error *find_object(struct runtime *runtime, struct writer *out, uint64_t address,
                                 struct value *value)
{
    const struct gc_heap *heap = NULL;
    struct heap_object holder = {0};
    CLEANUP(walk_report_deinit) struct walk_report report = {0};
    TRY(feature_require(runtime, FEATURE_FIELDS));
    if (!address)
        return error_new(ERROR_NOT_FOUND, "0 is the null reference, not an object");
    TRY(error_unless_fatal(gc_heap_read(runtime, &heap)));
    if (heap && !heap->is_collecting && gc_heap_range_of(heap, address))
        TRY(error_unless_fatal(heap_object_at(runtime, heap, address, &holder, &report)));
    if (holder.type && holder.type->is_free)
        return error_new(ERROR_NOT_FOUND,
                         "0x%" PRIx64 " is in %" PRIu64
                         " bytes of free space. If an object was there, the GC has moved or removed it",
                         address, holder.size);
    CLEANUP(error_cleanup)
    struct error *error = value_of_object(runtime, holder.type ? holder.address : address, value);
    if (error && !error_is_fatal(error) && !holder.type)
        return error_new(error->code, "%s. gcwhere says what is at an address, and dumpvc shows a struct",
                         error->message);
    if (error || holder.type || !heap)
        return TAKE(error);
    return out_notice(out, heap->is_collecting ? "a GC is in progress, so the object may have moved"
                           : gc_heap_range_of(heap, address)
                               ? "the walk of the heap does not come to this object. verifyheap may say why"
                               : "the object is not on the GC heap");
}

struct error *current_thread_find(struct session *session, struct runtime *runtime,
                                  struct managed_thread *thread)
{
    uint64_t os_id = 0;
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(error_unless_fatal(session_current_thread(session, &os_id)));
    TRY(error_unless_fatal(managed_threads_list(runtime, &threads)));
    const struct managed_thread *found = managed_thread_find(&threads, os_id);
    *thread = found ? *found : (struct managed_thread){0};
    return NULL;
}

struct error *object_operand_read(struct invocation *call, struct object_operand *operand)
{
    const char *word = call->operands.items[0];
    const char *path = word + address_length(word);
    CLEANUP(free_pointer) char *start = strndup(word, (size_t)(path - word));
    bool is_static = names_static(word);
    uint64_t address = 0;
    struct managed_thread thread = {0};
    if (!start)
        return error_no_memory();
    if (!is_static) {
        TRY(value_path_check(path));
        TRY(address_parse(call->session, start, &address));
    }
    *operand = (struct object_operand){0};
    TRY(invocation_runtime(call, &operand->runtime));
    if (*path)
        TRY(current_thread_find(call->session, operand->runtime, &thread));
    if (is_static) {
        TRY(static_path_follow(operand->runtime, &thread, word, &operand->value));
    } else {
        TRY(find_object(operand->runtime, call->out, address, &operand->value));
        operand->interior = *path ? 0 : address - operand->value.object;
        TRY(value_path_follow(operand->runtime, &thread, start, path, &operand->value));
    }
    return *path ? value_unwrap(operand->runtime, &operand->value) : NULL;
}

struct error *window_parse(const char *start, const char *length, struct window *window)
{
    if (start)
        TRY(number_parse(start, "a position", &window->start));
    return length ? number_parse(length, "a count", &window->length) : NULL;
}

struct error *depth_parse(const char *word, unsigned *depth)
{
    uint64_t number = 1;
    if (word)
        TRY(number_parse(word, "a depth", &number));
    if (!number || number > MAX_VALUE_DEPTH)
        return error_new(ERROR_USAGE, "-depth takes a number from 1 to %d", MAX_VALUE_DEPTH);
    *depth = (unsigned)number;
    return NULL;
}
