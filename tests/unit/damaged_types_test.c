// Types whose parts contradict each other, which the code that shows values would trip over.
#include "contracts/method_desc.h"
#include "support/fake_method.h"
#include "support/test.h"

enum { CATEGORY_VECTOR = 0xa0000, TAG_TYPE_DESC = 0x2 };

static uint64_t add_class(void)
{
    fake_runtime_init(x64_model);
    uint64_t address = fake_method_add(fake_module_add(), 1);
    struct method_desc method;
    assert_ok(method_desc_read(fake_runtime_open(), address, &method));
    return method.table.address;
}

TEST(an_array_type_must_have_an_element_type)
{
    uint64_t table = add_class();
    struct type type;
    put_uint(table, "MethodTable.MTFlags", CATEGORY_VECTOR, 4);
    put_pointer(table, "MethodTable.PerInstInfo", 0x1000);
    assert_ok(type_read(fake_runtime_open(), table, &type));
    ck_assert(type.rank == 1 && type.inner == 0x1000);
    put_pointer(table, "MethodTable.PerInstInfo", 0);
    assert_fails(type_read(fake_runtime_open(), table, &type), ERROR_BAD_DATA, "not a MethodTable");
}

TEST(a_pointer_type_must_point_to_a_type)
{
    uint64_t table = add_class();
    uint64_t pointer = memory_reserve();
    struct type type;
    put_uint(pointer, "TypeDesc.TypeAndFlags", ELEMENT_POINTER, 4);
    put_pointer(pointer, "ParamTypeDesc.TypeArg", table);
    assert_ok(type_read(fake_runtime_open(), pointer | TAG_TYPE_DESC, &type));
    ck_assert_uint_eq(type.inner, table);
    put_pointer(pointer, "ParamTypeDesc.TypeArg", 0);
    assert_fails(type_read(fake_runtime_open(), pointer | TAG_TYPE_DESC, &type), ERROR_BAD_DATA,
                 "not a type handle");
}
