// The contract descriptor: its header, its JSON and its layers.
#include "descriptor/descriptor.h"
#include "support/fake_memory.h"
#include "support/test.h"

#include <stdio.h>

enum { JSON_SIZE_OFFSET = 12, JSON_POINTER_OFFSET = 16 };

// The descriptor borrows from the other two.
struct opened {
    struct target *target;
    struct file_fallback *files;
    struct descriptor *descriptor;
};

static void opened_deinit(struct opened *opened)
{
    descriptor_destroy(opened->descriptor);
    file_fallback_destroy(opened->files);
    target_destroy(opened->target);
}

#define OPENED(name) CLEANUP(opened_deinit) struct opened name = {0}

static struct error *open_at(struct opened *opened, uint64_t header)
{
    static const struct file_settings no_directories;
    opened->target = memory_create_target();
    opened->files = file_fallback_create(opened->target, &no_directories);
    return descriptor_read(opened->target, opened->files, header, &opened->descriptor);
}

// Takes JSON with single quotes, which C can hold without escapes.
static uint64_t add_descriptor(const char *quoted, const uint64_t *pointers, size_t count)
{
    CLEANUP(free_pointer) char *json = strdup(quoted);
    require(json, "out of memory");
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return memory_add_descriptor(json, pointers, count);
}

static struct error *open_json(struct opened *opened, const char *quoted)
{
    memory_init(x64_model);
    return open_at(opened, add_descriptor(quoted, NULL, 0));
}

static uint64_t global(const struct opened *opened, const char *name)
{
    struct descriptor_value value;
    require(descriptor_global(opened->descriptor, name, &value) && value.is_number, "%s is no number", name);
    return value.number;
}

static bool has_global(const struct opened *opened, const char *name)
{
    struct descriptor_value value;
    return descriptor_global(opened->descriptor, name, &value);
}

static uint64_t field(const struct opened *opened, const char *type, const char *name)
{
    struct descriptor_value value;
    require(descriptor_field(opened->descriptor, type, name, &value), "no %s.%s", type, name);
    return value.number;
}

TEST(format_0_has_integer_versions_and_typed_values)
{
    OPENED(opened);
    assert_ok(open_json(&opened, "{'version':0,'baseline':'empty','contracts':{'Thread':1,'GC':12},"
                                 "'types':{'Thread':{'!':72,'Id':[20,'uint32'],'Next':0}},"
                                 "'globals':{'Mask':['0x7f','uint8']}}"));
    ck_assert_int_eq(descriptor_format(opened.descriptor), 0);
    ck_assert_pstr_eq(descriptor_contract_version(opened.descriptor, "Thread"), "1");
    ck_assert_pstr_eq(descriptor_contract_version(opened.descriptor, "GC"), "12");
    ck_assert_ptr_null(descriptor_contract_version(opened.descriptor, "Loader"));
    ck_assert_uint_eq(field(&opened, "Thread", "!"), 72);
    ck_assert_uint_eq(field(&opened, "Thread", "Id"), 20);
    ck_assert_uint_eq(field(&opened, "Thread", "Next"), 0);
    ck_assert_uint_eq(global(&opened, "Mask"), 0x7f);
}

TEST_EACH(formats_1_and_2_have_named_versions_and_bare_values, 2)
{
    char json[128];
    snprintf(json, sizeof json, "{'version':%d,'contracts':{'Thread':'c1'},'globals':{'Mask':'0x7f'}}",
             _i + 1);
    OPENED(opened);
    assert_ok(open_json(&opened, json));
    ck_assert_int_eq(descriptor_format(opened.descriptor), _i + 1);
    ck_assert_pstr_eq(descriptor_contract_version(opened.descriptor, "Thread"), "c1");
    ck_assert_uint_eq(global(&opened, "Mask"), 0x7f);
}

TEST_EACH(every_form_of_global_is_read_in_every_data_model, MODEL_COUNT)
{
    memory_init(all_models[_i]);
    uint64_t pointers[] = {memory_reserve() + 1, memory_reserve() + 2, memory_reserve() + 3};
    OPENED(opened);
    assert_ok(open_at(&opened, add_descriptor("{'version':1,'globals':{'Bare':2,'Typed':[1,'int32'],"
                                              "'Indirect':[2],'TypedIndirect':[[1],'pointer'],'First':[0]}}",
                                              pointers, COUNT_OF(pointers))));
    ck_assert_uint_eq(descriptor_data_model(opened.descriptor).pointer_size, all_models[_i].pointer_size);
    ck_assert(descriptor_data_model(opened.descriptor).big_endian == all_models[_i].big_endian);
    ck_assert_uint_eq(global(&opened, "Bare"), 2);
    ck_assert_uint_eq(global(&opened, "Typed"), 1);
    ck_assert_uint_eq(global(&opened, "Indirect"), pointers[2]);
    ck_assert_uint_eq(global(&opened, "TypedIndirect"), pointers[1]);
    ck_assert_uint_eq(global(&opened, "First"), pointers[0]);
}

TEST(numbers_may_be_strings)
{
    OPENED(opened);
    assert_ok(open_json(&opened, "{'version':1,'globals':{'Hex':'0xffffffffffffffff','Capital':'0XaB',"
                                 "'Decimal':'18446744073709551614','LeadingZero':'010','Negative':'-5',"
                                 "'NegativeHex':'-0x10','NegativeNumber':-7}}"));
    ck_assert_uint_eq(global(&opened, "Hex"), UINT64_MAX);
    ck_assert_uint_eq(global(&opened, "Capital"), 0xab);
    ck_assert_uint_eq(global(&opened, "Decimal"), UINT64_MAX - 1);
    ck_assert_uint_eq(global(&opened, "LeadingZero"), 10);
    ck_assert_uint_eq(global(&opened, "Negative"), (uint64_t)-5);
    ck_assert_uint_eq(global(&opened, "NegativeHex"), (uint64_t)-16);
    ck_assert_uint_eq(global(&opened, "NegativeNumber"), (uint64_t)-7);
}

TEST(other_strings_are_not_numbers)
{
    static const char *const strings[] = {"x64", "1-x64", "11.0.0", "", "0x", "0x10000000000000000"};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        char json[128];
        snprintf(json, sizeof json, "{'version':0,'globals':{'Name':['%s','string']}}", strings[i]);
        OPENED(opened);
        assert_ok(open_json(&opened, json));
        struct descriptor_value value;
        ck_assert(descriptor_global(opened.descriptor, "Name", &value));
        ck_assert_pstr_eq(value.string, strings[i]);
        ck_assert_msg(!value.is_number, "'%s' was read as a number", strings[i]);
    }
}

TEST_EACH(an_index_outside_the_pointer_table_gives_no_value, MODEL_COUNT)
{
    memory_init(all_models[_i]);
    uint64_t pointers[] = {7, 8};
    OPENED(opened);
    assert_ok(open_at(&opened, add_descriptor("{'version':1,'globals':{'Last':[1],'Past':[2],'Negative':[-1],"
                                              "'Wraps':[['0x4000000000000000'],'pointer'],'Empty':[]}}",
                                              pointers, COUNT_OF(pointers))));
    ck_assert_uint_eq(global(&opened, "Last"), 8);
    ck_assert(!has_global(&opened, "Past"));
    ck_assert(!has_global(&opened, "Negative"));
    ck_assert(!has_global(&opened, "Wraps"));
    ck_assert(!has_global(&opened, "Empty"));
}

static const struct {
    const char *json;
    enum error_code code;
    const char *message;
} refused[] = {
    {"{'version':1,'types':{", ERROR_BAD_DATA, "JSON"},
    {"", ERROR_BAD_DATA, "JSON"},
    {"[1]", ERROR_BAD_DATA, "version"},
    {"{'version':'1'}", ERROR_BAD_DATA, "version"},
    {"{'version':3}", ERROR_UNSUPPORTED, "format 3"},
    {"{'version':-1}", ERROR_UNSUPPORTED, "format -1"},
    {"{'version':4294967297}", ERROR_UNSUPPORTED, "format 4294967297"},
    {"{'version':1,'baseline':'net12-x64'}", ERROR_UNSUPPORTED, "net12-x64"},
};

TEST_EACH(damaged_or_unknown_json_is_refused, COUNT_OF(refused))
{
    OPENED(opened);
    assert_fails(open_json(&opened, refused[_i].json), refused[_i].code, refused[_i].message);
}

TEST(a_wrong_magic_number_is_refused)
{
    memory_init(x64_model);
    uint64_t header = add_descriptor("{'version':1}", NULL, 0);
    memory_write(header + 7, "!", 1);
    OPENED(opened);
    assert_fails(open_at(&opened, header), ERROR_BAD_DATA, "magic");
}

// A debugger that fills an absent page from the file gives the right magic and null pointers.
TEST_EACH(a_null_json_pointer_means_not_relocated, MODEL_COUNT)
{
    memory_init(all_models[_i]);
    uint64_t header = add_descriptor("{'version':1}", NULL, 0);
    memory_write_pointer(header + JSON_POINTER_OFFSET, 0);
    OPENED(opened);
    assert_fails(open_at(&opened, header), ERROR_NOT_READY, "relocated");
}

TEST(an_absurd_json_size_is_refused)
{
    memory_init(x64_model);
    uint64_t header = add_descriptor("{'version':1}", NULL, 0);
    memory_write_uint(header + JSON_SIZE_OFFSET, UINT32_MAX, 4);
    OPENED(opened);
    assert_fails(open_at(&opened, header), ERROR_BAD_DATA, "size");
}

TEST(json_that_is_partly_absent_is_unreadable)
{
    memory_init(x64_model);
    uint64_t header = add_descriptor("{'version':1}", NULL, 0);
    memory_forget(memory_read_uint(header + JSON_POINTER_OFFSET, 8) + 4, 1);
    OPENED(opened);
    assert_fails(open_at(&opened, header), ERROR_UNREADABLE, "0x");
}

// `variable` is where the runtime stores the address of the GC's header.
static uint64_t add_parent(uint64_t variable)
{
    uint64_t pointers[] = {41, variable};
    return add_descriptor("{'version':1,'globals':{'Shared':[0]},'subDescriptors':{'GC':[1]}}", pointers, 2);
}

static uint64_t add_gc(void)
{
    uint64_t pointer = 42;
    return add_descriptor("{'version':1,'contracts':{'GC':'c1'},'types':{'Heap':{'Size':88}},"
                          "'globals':{'NumHeaps':[0],'Shared':0}}",
                          &pointer, 1);
}

TEST_EACH(a_sub_descriptor_adds_names_and_has_its_own_pointer_table, MODEL_COUNT)
{
    memory_init(all_models[_i]);
    OPENED(opened);
    assert_ok(open_at(&opened, add_parent(memory_add_pointer(add_gc()))));
    ck_assert_ptr_null(descriptor_sub_descriptor_error(opened.descriptor));
    ck_assert_pstr_eq(descriptor_contract_version(opened.descriptor, "GC"), "c1");
    ck_assert_uint_eq(field(&opened, "Heap", "Size"), 88);
    ck_assert_uint_eq(global(&opened, "NumHeaps"), 42);
    ck_assert_uint_eq(global(&opened, "Shared"), 41);
}

TEST(a_sub_descriptor_that_has_not_started_is_no_error)
{
    memory_init(x64_model);
    OPENED(opened);
    assert_ok(open_at(&opened, add_parent(memory_add_pointer(0))));
    ck_assert_ptr_null(descriptor_sub_descriptor_error(opened.descriptor));
    ck_assert_ptr_null(descriptor_contract_version(opened.descriptor, "GC"));
}

TEST(sub_descriptors_in_a_cycle_are_read_once)
{
    memory_init(x64_model);
    uint64_t back = memory_reserve();
    uint64_t child =
        add_descriptor("{'version':1,'contracts':{'GC':'c1'},'subDescriptors':{'Up':[0]}}", &back, 1);
    uint64_t parent = add_parent(memory_add_pointer(child));
    memory_write_pointer(back, parent);
    OPENED(opened);
    assert_ok(open_at(&opened, parent));
    ck_assert_ptr_null(descriptor_sub_descriptor_error(opened.descriptor));
    ck_assert_uint_eq(descriptor_contracts(opened.descriptor)->count, 1);
}

static void assert_only_gc_is_lost(uint64_t variable, enum error_code code)
{
    OPENED(opened);
    assert_ok(open_at(&opened, add_parent(variable)));
    const struct error *error = descriptor_sub_descriptor_error(opened.descriptor);
    require(error, "the loss was not reported");
    ck_assert_int_eq(error->code, code);
    assert_contains(error->message, "GC");
    ck_assert_uint_eq(global(&opened, "Shared"), 41);
    ck_assert(!has_global(&opened, "NumHeaps"));
}

TEST(an_unreadable_sub_descriptor_spares_the_rest)
{
    memory_init(x64_model);
    assert_only_gc_is_lost(memory_reserve(), ERROR_UNREADABLE);
    assert_only_gc_is_lost(memory_add_pointer(memory_reserve()), ERROR_UNREADABLE);
}

TEST(a_sub_descriptor_of_another_data_model_is_refused)
{
    for (size_t other = 1; other < MODEL_COUNT; other++) {
        // Only the header has to move: it is refused before its pointers are followed.
        memory_init(all_models[other]);
        uint64_t foreign = add_gc();
        uint8_t header[40];
        size_t size = all_models[other].pointer_size == 8 ? 40 : 32;
        for (size_t i = 0; i < size; i++)
            header[i] = (uint8_t)memory_read_uint(foreign + i, 1);
        memory_init(x64_model);
        assert_only_gc_is_lost(memory_add_pointer(memory_add(header, size)), ERROR_BAD_DATA);
    }
}

TEST(the_supplement_fills_gaps_and_the_runtime_wins)
{
    OPENED(opened);
    assert_ok(open_json(&opened, "{'version':1,'types':{'Node':{'Next':0}},'globals':{'Both':0}}"));
    assert_ok(descriptor_add_supplement(opened.descriptor,
                                        "{\"version\":0,\"types\":{\"Node\":{\"Next\":8,\"Heap\":16}},"
                                        "\"globals\":{\"Both\":2,\"Extra\":3}}"));
    struct descriptor_value value;
    ck_assert(descriptor_field(opened.descriptor, "Node", "Next", &value));
    ck_assert(value.number == 0 && !value.from_supplement);
    ck_assert(descriptor_field(opened.descriptor, "Node", "Heap", &value));
    ck_assert(value.number == 16 && value.from_supplement);
    ck_assert(descriptor_global(opened.descriptor, "Both", &value));
    ck_assert(value.number == 0 && !value.from_supplement);
    ck_assert(descriptor_global(opened.descriptor, "Extra", &value));
    ck_assert(value.number == 3 && value.from_supplement);
    ck_assert(!descriptor_field(opened.descriptor, "Node", "Neither", &value));
    ck_assert_int_eq(descriptor_format(opened.descriptor), 1);
}
