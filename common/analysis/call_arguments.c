// Follows the calling convention through a signature, as far as its first value type. From there on the
// places depend on that type's fields, and every word is of unknown kind.
#include "analysis/call_arguments.h"

#include "analysis/method_name.h"
#include "contracts/reader.h"

enum { REAL_REGISTERS = 8, HELPER_FLAG_COUNT = 2 };
enum { SIGNATURE_HAS_THIS = 0x20, MAX_MODIFIERS = 64 };

struct placing {
    struct reader *in;
    struct call_arguments *arguments;
    uint64_t block;
    unsigned integers;
    unsigned reals;
    unsigned stack_words;
};

static struct error *place(struct placing *placing, enum argument_kind kind)
{
    struct reader *in = placing->in;
    uint64_t slot = placing->block + (placing->integers < in->runtime->cpu->integer_arguments
                                          ? layout_value(in, TransitionBlock_ArgumentRegisters) +
                                                STACK_WORD * (uint64_t)placing->integers++
                                          : layout_value(in, SizeOf_TransitionBlock) +
                                                STACK_WORD * (uint64_t)placing->stack_words++);
    return kind == ARGUMENT_PLAIN
               ? NULL
               : vector_push(&placing->arguments->words, (struct held_argument){slot, kind});
}

static enum element_type peek_element(struct cursor signature)
{
    enum element_type element = cursor_u8(&signature);
    for (unsigned i = 0;
         i < MAX_MODIFIERS && (element == ELEMENT_REQUIRED_MODIFIER || element == ELEMENT_OPTIONAL_MODIFIER);
         i++) {
        cursor_compressed(&signature);
        element = cursor_u8(&signature);
    }
    return element == ELEMENT_GENERIC_INSTANCE ? cursor_u8(&signature) : element;
}

static enum argument_kind kind_of(enum element_type element)
{
    switch (element) {
    case ELEMENT_STRING:
    case ELEMENT_CLASS:
    case ELEMENT_ARRAY:
    case ELEMENT_OBJECT:
    case ELEMENT_VECTOR:
        return ARGUMENT_REFERENCE;
    case ELEMENT_BY_REF:
        return ARGUMENT_INTERIOR;
    case ELEMENT_POINTER:
    case ELEMENT_NATIVE_INT:
    case ELEMENT_NATIVE_UINT:
    case ELEMENT_FUNCTION_POINTER:
        return ARGUMENT_PLAIN;
    default:
        return element >= ELEMENT_VOID && element <= ELEMENT_R8 ? ARGUMENT_PLAIN : ARGUMENT_UNKNOWN;
    }
}

// Shared generic code and runtime async take arguments that are in no signature.
static struct error *may_hide_arguments(struct runtime *runtime, const struct method_desc *method,
                                        bool has_this, bool *may_hide)
{
    struct type type;
    enum async_role role;
    TRY(type_read(runtime, method->table.address, &type));
    TRY(method_async_role(runtime, method, &role));
    // An object of a class tells its instantiation itself. An interface has no base class.
    bool is_told = has_this && type.element == ELEMENT_CLASS && method->table.parent;
    *may_hide = role != ASYNC_NONE || method->method_class == METHOD_INSTANTIATED ||
                method->method_class == METHOD_ARRAY || (type.arguments.count && !is_told) ||
                (has_this && type.element != ELEMENT_CLASS);
    return NULL;
}

// Leaves `is_whole` false where it stops early.
static struct error *follow_signature(struct placing *placing, const struct method_desc *method,
                                      bool *is_whole)
{
    struct runtime *runtime = placing->in->runtime;
    struct cursor signature = {0};
    struct signature_scope scope;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(method_signature(runtime, method, &signature.bytes));
    TRY(method_scope(runtime, method, &scope));
    TRY(method_simple_name(runtime, method, &name));
    uint8_t convention = cursor_u8(&signature);
    uint32_t count = cursor_compressed(&signature);
    bool may_hide;
    TRY(may_hide_arguments(runtime, method, convention & SIGNATURE_HAS_THIS, &may_hide));
    // A string's constructor is called without an object, and a struct may be returned through a pointer.
    bool is_string_constructor = method->table.component_size && strcmp(text_string(&name), ".ctor") == 0;
    if (may_hide || is_string_constructor || convention & ~SIGNATURE_HAS_THIS ||
        kind_of(peek_element(signature)) == ARGUMENT_UNKNOWN)
        return NULL;
    TRY(signature_type_append(runtime, &scope, &signature, &name));
    if (convention & SIGNATURE_HAS_THIS)
        TRY(place(placing, ARGUMENT_REFERENCE));
    for (; count; count--) {
        enum element_type element = peek_element(signature);
        if (kind_of(element) == ARGUMENT_UNKNOWN)
            return NULL;
        name.length = 0;
        TRY(signature_type_append(runtime, &scope, &signature, &name));
        if (element == ELEMENT_R4 || element == ELEMENT_R8)
            placing->stack_words += ++placing->reals > REAL_REGISTERS;
        else
            TRY(place(placing, kind_of(element)));
    }
    *is_whole = true;
    return NULL;
}

struct error *call_arguments_read(struct runtime *runtime, const struct stack_frame *transition,
                                  struct call_arguments *arguments)
{
    READER(in, runtime);
    struct placing placing = {&in, arguments,
                              read_field(&in, transition->sp, FramedMethodFrame_TransitionBlockPtr)};
    if (transition->cause == CAUSE_HELPER_CALL) {
        uint64_t flags = read_field(&in, transition->sp, DynamicHelperFrame_DynamicHelperFrameFlags);
        for (unsigned i = 0; i < HELPER_FLAG_COUNT; i++)
            TRY(place(&placing, flags >> HELPER_FLAG_COUNT ? ARGUMENT_UNKNOWN
                                : flags >> i & 1           ? ARGUMENT_REFERENCE
                                                           : ARGUMENT_PLAIN));
        return reader_finish(&in);
    }
    bool is_whole = false;
    struct method_desc method;
    struct error *unknown = method_desc_verify(runtime, transition->callee, &method);
    if (!unknown) {
        arguments->method_desc = method.address;
        unknown = follow_signature(&placing, &method, &is_whole);
    }
    TRY(error_unless_fatal(unknown));
    while (!is_whole && placing.integers < runtime->cpu->integer_arguments)
        TRY(place(&placing, ARGUMENT_UNKNOWN));
    arguments->has_more = !is_whole;
    return reader_finish(&in);
}
