// The contract descriptor. The input is memory that begins with its header.
#include "descriptor/layout.h"
#include "input.h"

static void visit(const struct descriptor *descriptor)
{
    static struct layout layout;
    layout_resolve(descriptor, &layout);
    for (int feature = 0; feature < FEATURE_COUNT; feature++) {
        accepted(layout_require(&layout, feature));
        layout_uses_supplement(&layout, feature);
    }
    descriptor_format(descriptor);
    vector_foreach (contract, descriptor_contracts(descriptor))
        touch_string(descriptor_contract_version(descriptor, contract->name));
    struct descriptor_value value;
    if (descriptor_global(descriptor, "Architecture", &value))
        touch_string(value.string);
}

void fuzz_one_input(struct cursor *input)
{
    static const struct file_settings search;
    struct target *target = input_as_memory(&input->bytes);
    struct file_fallback *files = file_fallback_create(target, &search);
    struct descriptor *descriptor = NULL;
    if (accepted(descriptor_read(target, files, INPUT_ADDRESS, &descriptor)))
        visit(descriptor);
    descriptor_destroy(descriptor);
    file_fallback_destroy(files);
    target_destroy(target);
}
