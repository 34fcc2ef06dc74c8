// An ECMA-335 signature, in the parsers that look its types up in a runtime: that of the dump FUZZ_DUMP. The
// input takes the place of the signature of one of its compiled methods.
#include "analysis/exact_type.h"
#include "analysis/il_names.h"
#include "analysis/method_name.h"
#include "analysis/parameter_list.h"
#include "analysis/variables.h"
#include "contracts/ecma_metadata.h"
#include "dump_input.h"
#include "input.h"
#include "pgo/file_names.h"

// A runtime keeps each type that is built in it.
enum { INPUTS_PER_RUNTIME = 2000, COLUMN_SIGNATURE = 4, MAX_SIZE = 0x3fff };

static struct runtime *runtime;
static code_block_list bodies;

static void prepare(void)
{
    static struct target *target;
    static unsigned inputs;
    if (inputs++ % INPUTS_PER_RUNTIME)
        return;
    promise(getenv("FUZZ_DUMP"));
    target = target ? target : dump_open(getenv("FUZZ_DUMP"));
    runtime_destroy(runtime);
    runtime = dump_open_runtime(target);
    if (!bodies.count)
        dump_list_bodies(runtime, &bodies);
}

static void visit_alone(const struct method_desc *method, struct span signature)
{
    CLEANUP(text_deinit) struct text text = {0};
    struct signature_scope scope;
    const struct exact_type *owner;
    const struct exact_type *type;
    const struct metadata *metadata;
    if (accepted(method_scope(runtime, method, &scope)))
        accepted(parameter_list_append(runtime, &scope, signature, &text));
    if (accepted(exact_type_of(runtime, method->table.address, &owner)) &&
        accepted(exact_type_of_field(runtime, owner, signature, &type)))
        touch_string(type->name);
    struct cursor in = {.bytes = signature};
    cursor_u8(&in);
    text.length = 0;
    if (accepted(module_metadata(runtime, method->table.module, &metadata)))
        accepted(il_type_append(metadata, &in, &text));
}

// Gives the method's module a heap of blobs that ends with the signature, just where the method looks for it.
static void visit_in_place(const struct code_block *body, const struct method_desc *method,
                           struct span signature)
{
    const struct metadata *shared;
    uint32_t index;
    if (!accepted(module_metadata(runtime, method->table.module, &shared)) ||
        !accepted(metadata_cell(shared, method->token, COLUMN_SIGNATURE, &index)) || index > MAX_SIZE ||
        signature.size > MAX_SIZE)
        return;
    struct metadata *metadata = (struct metadata *)shared;
    struct span original = metadata->blobs;
    size_t size = index + 2 + signature.size;
    CLEANUP(free_pointer) uint8_t *blobs = malloc(size);
    memcpy(blobs, original.data, index);
    blobs[index] = (uint8_t)(0x80 | signature.size >> 8);
    blobs[index + 1] = (uint8_t)signature.size;
    memcpy(blobs + index + 2, signature.data, signature.size);
    metadata->blobs = (struct span){blobs, size};

    CLEANUP(text_deinit) struct text text = {0};
    CLEANUP(variables_deinit) struct variables variables = {0};
    accepted(file_signature_append(runtime, method, &text));
    accepted(variables_list(runtime, body, &variables));
    text.length = 0;
    accepted(il_token_append(metadata, method->token, &text));
    metadata->blobs = original;
}

void fuzz_one_input(struct cursor *input)
{
    prepare();
    const struct code_block *body = &bodies.items[cursor_u16(input) % bodies.count];
    struct method_desc method;
    must(method_desc_read(runtime, body->method_desc, &method));
    visit_alone(&method, input_rest(input));
    visit_in_place(body, &method, input_rest(input));
}
