// Method signatures (ECMA-335 II.23.2.1) in the form that SOS prints.
#include "analysis/parameter_list.h"
#include "support/fake_method.h"
#include "support/test.h"

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

// Each is a calling convention, a count, the result and the parameters. The coded token 04 is Zoo.Cat
// and 05 is List`1.
static const struct {
    const char *bytes;
    size_t size;
    const char *expected;
} examples[] = {
    {SIGNATURE("\x00\x00\x01"), "()"},
    {SIGNATURE("\x20\x06\x01\x02\x03\x04\x05\x06\x07"), "(Boolean, Char, SByte, Byte, Int16, UInt16)"},
    {SIGNATURE("\x00\x06\x01\x08\x09\x0a\x0b\x0c\x0d"), "(Int32, UInt32, Int64, UInt64, Single, Double)"},
    {SIGNATURE("\x00\x04\x01\x0e\x1c\x18\x19"), "(System.String, System.Object, IntPtr, UIntPtr)"},
    // The result is parsed, but not shown.
    {SIGNATURE("\x00\x01\x15\x12\x05\x01\x1d\x0e\x08"), "(Int32)"},
    {SIGNATURE("\x00\x03\x01\x10\x08\x0f\x01\x1d\x1d\x05"), "(Int32 ByRef, Void*, Byte[][])"},
    // Rank 3, with two sizes and one lower bound.
    {SIGNATURE("\x00\x02\x01\x14\x08\x03\x02\x80\x80\x05\x01\x00\x02"), "(Int32[,,], Boolean)"},
    {SIGNATURE("\x00\x02\x01\x15\x12\x05\x01\x12\x04\x11\x04"),
     "(System.Collections.Generic.List`1<Zoo.Cat>, Zoo.Cat)"},
    // A generic method, with nothing to substitute.
    {SIGNATURE("\x30\x03\x02\x01\x13\x00\x1e\x02"), "(!0, !!2)"},
    // Varargs.
    {SIGNATURE("\x05\x00\x01"), "(...)"},
    {SIGNATURE("\x25\x01\x01\x0e"), "(System.String, ...)"},
    // Custom modifiers, one with a two-byte token, are not shown.
    {SIGNATURE("\x00\x02\x20\x05\x01\x1f\x81\x01\x20\x05\x10\x08\x02"), "(Int32 ByRef, Boolean)"},
    // A function pointer.
    {SIGNATURE("\x00\x02\x01\x1b\x01\x02\x08\x0c\x0d\x02"), "(Int32 (Single, Double), Boolean)"},
};

// Without `expected`, formatting must fail.
static void check(struct runtime *runtime, uint64_t module, const void *bytes, size_t size,
                  const char *expected)
{
    struct signature_scope scope = {.module = module};
    CLEANUP(text_deinit) struct text text = {0};
    CLEANUP(error_cleanup)
    struct error *error = parameter_list_append(runtime, &scope, (struct span){bytes, size}, &text);
    if (expected) {
        assert_ok(error);
        ck_assert_str_eq(text_string(&text), expected);
    } else {
        require(error && error->code == ERROR_BAD_DATA, "%zu bytes gave '%.200s'", size, text_string(&text));
    }
}

TEST(signatures_print_as_in_sos_and_every_truncation_is_damage)
{
    fake_runtime_init(x64_model);
    uint64_t module = fake_module_add();
    struct runtime *runtime = fake_runtime_open();
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check(runtime, module, examples[i].bytes, examples[i].size, examples[i].expected);
        for (size_t size = 0; size < examples[i].size; size++)
            check(runtime, module, examples[i].bytes, size, NULL);
    }
}

TEST(unknown_types_wild_tokens_and_huge_counts_are_damage)
{
    fake_runtime_init(x64_model);
    uint64_t module = fake_module_add();
    struct runtime *runtime = fake_runtime_open();
    check(runtime, module, SIGNATURE("\x00\x01\x01\x17"), NULL);
    check(runtime, module, SIGNATURE("\x00\x01\x01\xff"), NULL);
    check(runtime, module, SIGNATURE("\x00\x01\x01\x12\x0c"), NULL);         // TypeDef 3
    check(runtime, module, SIGNATURE("\x00\x01\x01\x12\x07"), NULL);         // a tag that no table has
    check(runtime, module, SIGNATURE("\x00\xdf\xff\xff\xff\x01\x08"), NULL); // parameters
    check(runtime, module, SIGNATURE("\x00\x01\x01\x14\x08\x01\xdf\xff\xff\xff"), NULL); // array sizes
}

TEST(nesting_is_bounded)
{
    fake_runtime_init(x64_model);
    struct runtime *runtime = fake_runtime_open();
    check(runtime, 0, SIGNATURE("\x00\x01\x01\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x08"),
          "(Int32**********)");

    // Unbounded recursion through a pointer, an array or a modifier would overflow the stack.
    static uint8_t deep[1 << 20] = {0x00, 0x01, 0x01};
    static const uint8_t wrappers[] = {0x0f, 0x1d, 0x1f};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        memset(deep + 3, wrappers[i], sizeof deep - 4);
        deep[sizeof deep - 1] = 0x08;
        check(runtime, 0, deep, sizeof deep, NULL);
    }
}
