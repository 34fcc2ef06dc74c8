// Profiles: the runtime's text files, which are merged and written again, and a schema with its values and
// IL.
#include "il_input.h"
#include "input.h"
#include "pgo/flow_doubts.h"
#include "pgo/merge.h"
#include "pgo/sites.h"
#include "pgo/text_format.h"

static void visit_sites(const struct pgo_method *method)
{
    static struct site_shares shares;
    pgo_method_heat(method);
    for (size_t i = 0; i < method->records.count; i++) {
        struct pgo_site site;
        if (pgo_site_at(method, i, &site))
            pgo_site_shares(&site, &shares);
    }
}

// The text can hold two files, with a form feed between them.
static void visit_text(struct span bytes)
{
    CLEANUP(pgo_profile_deinit) struct pgo_profile profile = {0};
    const uint8_t *feed = memchr(bytes.data, '\f', bytes.size);
    struct span files[2] = {bytes, bytes};
    if (feed) {
        files[0].size = (size_t)(feed - bytes.data);
        files[1] = (struct span){feed + 1, bytes.size - files[0].size - 1};
    }
    struct merged_file merged[COUNT_OF(files)] = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!accepted(pgo_text_parse(files[i], "input", &profile)))
            return;
        merged[i].end = profile.methods.count;
    }
    CLEANUP(text_deinit) struct text text = {0};
    if (!accepted(profile_merge(&profile, merged, COUNT_OF(merged))) ||
        !accepted(pgo_text_append(&profile, &text)))
        return;
    vector_foreach (method, &profile.methods)
        visit_sites(method);
    CLEANUP(pgo_profile_deinit) struct pgo_profile again = {0};
    promise(
        accepted(pgo_text_parse((struct span){(const uint8_t *)text.data, text.length}, "output", &again)));
    promise(again.methods.count == profile.methods.count);
}

static void visit_schema(struct cursor *input)
{
    struct data_model model = {.pointer_size = sizeof(uint64_t)};
    CLEANUP(part_free) struct span body = input_part(input);
    CLEANUP(part_free) struct span schema = input_part(input);
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    size_t size;
    if (!accepted(pgo_schema_parse(schema, model, &records, &size)))
        return;
    struct span values = input_rest(input);
    bool is_whole = accepted(pgo_values_parse(values, model, &arena, &records));
    promise(is_whole == (values.size >= size));
    if (!is_whole)
        return;
    visit_sites(&(struct pgo_method){.records = records});
    CLEANUP(il_input_deinit) struct il_input il = {0};
    CLEANUP(flow_counts_deinit) struct flow_counts counts = {0};
    if (il_input_parse(body, &il) && accepted(flow_counts_solve(&il.flow, &records, &counts)))
        accepted(flow_doubts_mark(&il.flow, &il.clauses, values.size % 2, &counts));
}

void fuzz_one_input(struct cursor *input)
{
    if (cursor_u8(input) == 'T')
        visit_text(input_rest(input));
    else
        visit_schema(input);
}
