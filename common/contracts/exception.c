#include "contracts/exception.h"

#include "base/chain.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/fields.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { LAST_OF_FOREIGN_TRACE = 0x1 };

struct error *exception_read(struct runtime *runtime, uint64_t object, struct exception *exception)
{
    TRY(feature_require(runtime, FEATURE_EXCEPTIONS));
    READER(in, runtime);
    struct method_table table;
    bool is_exception;
    TRY(object_method_table(runtime, object, &table));
    TRY(method_table_derives_from(runtime, table.address, read_variable(&in, Global_ExceptionMethodTable),
                                  &is_exception));
    if (!is_exception && !in.error)
        return error_new(ERROR_BAD_DATA, "the object at 0x%" PRIx64 " is not an exception", object);
    *exception = (struct exception){
        .address = object,
        .method_table = table.address,
        .hresult = (uint32_t)read_field(&in, object, Exception__HResult),
        .message = read_field(&in, object, Exception__message),
        .inner = read_field(&in, object, Exception__innerException),
        .trace = read_field(&in, object, Exception__stackTrace),
        .trace_text = read_field(&in, object, Exception__stackTraceString),
        .remote_trace_text = read_field(&in, object, Exception__remoteStackTraceString),
    };
    return reader_finish(&in);
}

struct error *exception_trace(struct runtime *runtime, const struct exception *exception,
                              trace_element_list *elements)
{
    if (!exception->trace)
        return NULL;
    READER(in, runtime);
    struct vector_object bytes;
    TRY(object_vector(runtime, exception->trace, &bytes));
    // With collectible code in it, the trace is the first of the objects that keep that code alive.
    if (bytes.element_size != 1) {
        uint64_t first = bytes.length ? read_pointer(&in, bytes.elements) : 0;
        if (!first)
            return reader_finish(&in);
        TRY(object_vector(runtime, first, &bytes));
    }
    if (!bytes.length)
        return NULL;
    uint64_t count = read_field(&in, bytes.elements, StackTraceArrayHeader_Size);
    uint64_t first = layout_value(&in, SizeOf_StackTraceArrayHeader);
    uint64_t size = layout_value(&in, SizeOf_StackTraceElement);
    if (first + count * size > bytes.length)
        return error_new(ERROR_BAD_DATA, "the stack trace of the exception at 0x%" PRIx64 " is damaged",
                         exception->address);
    for (uint64_t element = bytes.elements + first; count--; element += size) {
        struct trace_element read = {
            .ip = read_field(&in, element, StackTraceElement_Ip),
            .sp = read_field(&in, element, StackTraceElement_Sp),
            .method_desc = read_field(&in, element, StackTraceElement_MethodDesc),
            .is_rethrown = read_field(&in, element, StackTraceElement_Flags) & LAST_OF_FOREIGN_TRACE,
        };
        TRY(reader_finish(&in));
        TRY(vector_push(elements, read));
    }
    return reader_finish(&in);
}

static struct error *is_aggregate(struct runtime *runtime, uint64_t address, bool *result)
{
    *result = false;
    struct chain chain = {.name = "a type's list of base classes"};
    for (struct method_table table; address && !*result; address = table.parent) {
        const struct metadata *metadata;
        struct type_row row;
        TRY(chain_step(&chain, address));
        TRY(method_table_read(runtime, address, &table));
        TRY(module_metadata(runtime, table.module, &metadata));
        TRY(metadata_type(metadata, table.token, &row));
        *result = strcmp(row.name_space, "System") == 0 && strcmp(row.name, "AggregateException") == 0;
    }
    return NULL;
}

struct error *exception_causes(struct runtime *runtime, const struct exception *exception,
                               address_list *causes)
{
    // An aggregate's InnerException is the first of its list.
    if (!exception->inner)
        return NULL;
    TRY(vector_push(causes, exception->inner));
    bool has_list;
    TRY(is_aggregate(runtime, exception->method_table, &has_list));
    if (!has_list)
        return NULL;
    uint64_t array;
    struct vector_object all;
    TRY(object_reference_field(runtime, exception->address, "_innerExceptions", &array));
    TRY(object_vector(runtime, array, &all));
    READER(in, runtime);
    for (uint32_t i = 1; i < all.length; i++) {
        uint64_t cause = read_element(&in, all.elements, i);
        TRY(reader_finish(&in));
        TRY(vector_push(causes, cause));
    }
    return NULL;
}
