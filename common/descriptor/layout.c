#include "descriptor/layout.h"

enum need { REQUIRED, OPTIONAL, ON_X64, ON_ARM64 };
enum width { EMBEDDED = 0, U8 = 1, U16 = 2, U32 = 4, POINTER = 0xff };

// No structure of the runtime comes near this, and it keeps sums of offsets from wrapping.
enum { MAX_OFFSET = 1 << 24 };

static const struct declaration {
    const char *type; // NULL for a global
    const char *name;
    enum feature feature;
    enum need need;
    enum width width;
} declarations[LAYOUT_ENTRY_COUNT] = {
#define FIELD(feature, need, type, field, width) {#type, #field, FEATURE_##feature, need, width},
#define SIZE(feature, need, type) {#type, "!", FEATURE_##feature, need, EMBEDDED},
#define GLOBAL(feature, need, name) {NULL, #name, FEATURE_##feature, need, EMBEDDED},
#include "descriptor/layout.def"
};

static bool is_size(const struct declaration *declaration)
{
    return declaration->name[0] == '!';
}

static bool look_up(const struct descriptor *descriptor, const struct declaration *declaration,
                    struct descriptor_value *value)
{
    if (!declaration->type)
        return descriptor_global(descriptor, declaration->name, value) && value->is_number;
    return descriptor_field(descriptor, declaration->type, declaration->name, value) &&
           value->number < MAX_OFFSET && (value->number || !is_size(declaration));
}

void layout_resolve(const struct descriptor *descriptor, struct layout *layout)
{
    struct descriptor_value cpu;
    layout->is_arm64 =
        descriptor_global(descriptor, "Architecture", &cpu) && cpu.string && strcmp(cpu.string, "arm64") == 0;
    for (size_t i = 0; i < LAYOUT_ENTRY_COUNT; i++) {
        const struct declaration *declaration = &declarations[i];
        struct descriptor_value value;
        layout->entries[i] = (struct resolved_entry){0};
        if (!look_up(descriptor, declaration, &value))
            continue;
        layout->entries[i] = (struct resolved_entry){
            .value = value.number,
            .width = declaration->width == POINTER ? descriptor_data_model(descriptor).pointer_size
                                                   : declaration->width,
            .present = true,
            .from_supplement = value.from_supplement,
        };
    }
}

struct error *layout_require(const struct layout *layout, enum feature feature)
{
    for (size_t i = 0; i < LAYOUT_ENTRY_COUNT; i++) {
        enum need need = declarations[i].need;
        bool is_needed = need == REQUIRED || need == (layout->is_arm64 ? ON_ARM64 : ON_X64);
        if (declarations[i].feature == feature && is_needed && !layout->entries[i].present)
            return layout_missing_error((enum layout_entry)i);
    }
    return NULL;
}

bool layout_uses_supplement(const struct layout *layout, enum feature feature)
{
    for (size_t i = 0; i < LAYOUT_ENTRY_COUNT; i++) {
        if (declarations[i].feature == feature && layout->entries[i].from_supplement)
            return true;
    }
    return false;
}

struct error *layout_missing_error(enum layout_entry entry)
{
    const struct declaration *declaration = &declarations[entry];
    if (!declaration->type)
        return error_new(ERROR_UNSUPPORTED, "this runtime does not publish %s", declaration->name);
    if (is_size(declaration))
        return error_new(ERROR_UNSUPPORTED, "this runtime does not publish the size of %s",
                         declaration->type);
    return error_new(ERROR_UNSUPPORTED, "this runtime does not publish %s.%s", declaration->type,
                     declaration->name);
}
