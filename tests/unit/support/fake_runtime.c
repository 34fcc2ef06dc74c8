#include "support/fake_runtime.h"

#include "support/test.h"

// Every field has an offset of its own, so derived types never collide with their bases. Embedded
// structures follow, with room for such fields, and a type's size covers them all.
enum { FIRST_OFFSET = 0x208, FIELD_STEP = 8, EMBEDDED_STEP = 0x2000, FIRST_SIZE = 0xa008 };

// layout.def only keeps the descriptor complete. Tests spell out the names and widths that they write.
static const struct entry {
    const char *type; // NULL for a global
    const char *name;
    const char *need;
    const char *width;
} entries[] = {
#define FIELD(feature, need, type, field, width) {#type, #field, #need, #width},
#define SIZE(feature, need, type) {#type, "!", #need, ""},
#define GLOBAL(feature, need, name) {NULL, #name, #need, ""},
#include "descriptor/layout.def"
};

static struct fake_runtime {
    json_t *descriptor;
    json_t *offsets; // by "Type.Field", including those that are hidden
    uint64_t range_map;
    uint64_t jit_manager;
    struct target *target;
    struct runtime *runtime;
} fake;

static json_t *section(const char *name)
{
    return json_object_get(fake.descriptor, name);
}

static void set_or_remove(json_t *object, const char *name, json_t *value)
{
    require((value ? json_object_set_new(object, name, value) : json_object_del(object, name)) == 0,
            "cannot change %s", name);
}

static void publish_field(const char *type, const char *name, uint64_t offset)
{
    if (!json_object_get(section("types"), type))
        set_or_remove(section("types"), type, json_object());
    set_or_remove(json_object_get(section("types"), type), name, json_integer((json_int_t)offset));
    CLEANUP(text_deinit) struct text field = {0};
    text_printf(&field, "%s.%s", type, name);
    set_or_remove(fake.offsets, text_string(&field), json_integer((json_int_t)offset));
}

static void publish_required_entries(void)
{
    json_auto_t *embedded_counts = json_object();
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const struct entry *entry = &entries[i];
        uint64_t value = (entry->name[0] == '!' ? FIRST_SIZE : FIRST_OFFSET) + i * FIELD_STEP;
        if (strcmp(entry->need, "OPTIONAL") == 0)
            continue;
        if (entry->type && strcmp(entry->width, "EMBEDDED") == 0) {
            json_int_t count = json_integer_value(json_object_get(embedded_counts, entry->type)) + 1;
            set_or_remove(embedded_counts, entry->type, json_integer(count));
            value = (uint64_t)count * EMBEDDED_STEP;
        }
        if (entry->type)
            publish_field(entry->type, entry->name, value);
        else
            publish_global(entry->name, json_integer((json_int_t)value));
    }
    require(FIRST_OFFSET + COUNT_OF(entries) * FIELD_STEP <= EMBEDDED_STEP, "raise EMBEDDED_STEP");
}

static void publish_address(const char *name, uint64_t address)
{
    publish_global(name, json_sprintf("0x%" PRIx64, address));
}

void fake_runtime_init(struct data_model model)
{
    fake_runtime_release();
    memory_init(model);
    fake.offsets = json_object();
    fake.descriptor =
        json_pack("{si ss s{} s{} s{}}", "version", 2, "baseline", "empty", "types", "globals", "contracts");
    static const char *const contracts[] = {"Loader",           "EcmaMetadata", "RuntimeTypeSystem",
                                            "ExecutionManager", "CodeVersions", "PrecodeStubs",
                                            "PlatformMetadata"};
    for (size_t i = 0; i < COUNT_OF(contracts); i++)
        publish_contract(contracts[i], json_string("c1"));

    publish_required_entries();
    publish_field("CodeHeap", "HeapType", FIRST_OFFSET - 3);
    publish_field("MethodDescCodeData", "OptimizationTier", FIRST_OFFSET - 12);
    publish_global("InterpreterJitManagerAddress", NULL);
    publish_global("RuntimeProductVersionString", json_string("11.0.0"));
    publish_global("Architecture", json_string("x64"));
    publish_global("GCInfoVersion", json_integer(5));
    publish_global("StubCodeBlockLast", json_integer(STUB_CODE_BLOCK_LAST));
    publish_global("StubKindJump", json_integer(STUB_CODE_JUMP));
    publish_global("MethodDescAlignment", json_integer(METHOD_DESC_ALIGNMENT));
    publish_global("MethodDescTokenRemainderBitCount", json_integer(TOKEN_REMAINDER_BITS));
    publish_address("FreeObjectMethodTable", memory_add_pointer(memory_reserve()));

    uint64_t map = memory_reserve();
    publish_address("ExecutionManagerCodeRangeMapAddress", map);
    fake.range_map = map + offset_of("RangeSectionMap.TopLevelData");
    memory_zero(fake.range_map, (size_t)256 * model.pointer_size);
    fake.jit_manager = fake_manager_add("EEJitManagerAddress");
}

static void close_runtime(void)
{
    runtime_destroy(TAKE(fake.runtime));
    target_destroy(TAKE(fake.target));
}

void fake_runtime_release(void)
{
    close_runtime();
    json_decref(TAKE(fake.descriptor));
    json_decref(TAKE(fake.offsets));
}

uint64_t offset_of(const char *field)
{
    const json_t *offset = json_object_get(fake.offsets, field);
    require(offset, "the fake runtime has no %s", field);
    return (uint64_t)json_integer_value(offset);
}

void put_pointer(uint64_t object, const char *field, uint64_t value)
{
    memory_write_pointer(object + offset_of(field), value);
}

void put_uint(uint64_t object, const char *field, uint64_t value, size_t size)
{
    memory_write_uint(object + offset_of(field), value, size);
}

uint64_t get_pointer(uint64_t object, const char *field)
{
    return memory_read_uint(object + offset_of(field), memory_model().pointer_size);
}

void hide_field_at(const char *field, uint64_t offset)
{
    set_or_remove(fake.offsets, field, json_integer((json_int_t)offset));
    size_t dot = strcspn(field, ".");
    json_object_del(json_object_getn(section("types"), field, dot), field + dot + 1);
}

void hide_field(const char *field)
{
    hide_field_at(field, offset_of(field));
}

void publish_global(const char *name, json_t *value)
{
    set_or_remove(section("globals"), name, value);
}

void publish_contract(const char *name, json_t *version)
{
    set_or_remove(section("contracts"), name, version);
}

void publish_format(int format)
{
    set_or_remove(fake.descriptor, "version", json_integer(format));
}

uint64_t fake_range_map(void)
{
    return fake.range_map;
}

uint64_t fake_jit_manager(void)
{
    return fake.jit_manager;
}

uint64_t fake_manager_add(const char *name)
{
    uint64_t manager = memory_reserve();
    put_pointer(manager, "EEJitManager.AllCodeHeaps", 0);
    publish_address(name, memory_add_pointer(manager));
    return manager;
}

struct error *fake_runtime_open_on(struct target *target, struct runtime **runtime)
{
    static const struct file_settings no_directories;
    CLEANUP(free_pointer) char *json = json_dumps(fake.descriptor, JSON_COMPACT);
    require(json, "out of memory");
    struct runtime_image image = {.descriptor = memory_add_descriptor(json, NULL, 0)};
    return runtime_open_image(target, &no_directories, &image, runtime);
}

struct runtime *fake_runtime_open(void)
{
    close_runtime();
    fake.target = memory_create_target();
    assert_ok(fake_runtime_open_on(fake.target, &fake.runtime));
    return fake.runtime;
}
