#include "symbols/code_names.h"

#include "analysis/method_name.h"
#include "contracts/code_versions.h"
#include "contracts/nibble_map.h"
#include "contracts/ready_to_run.h"

struct namer {
    struct runtime *runtime;
    named_code_list *names;
    struct omissions *omissions;
};

static struct error *tolerate(struct namer *namer, struct error *error)
{
    if (!error || error_is_fatal(error))
        return error;
    if (namer->omissions->count++)
        error_destroy(error);
    else
        namer->omissions->first = error;
    return NULL;
}

static struct error *add_stubs(struct namer *namer, uint64_t start, uint64_t end, enum stub_kind kind)
{
    const char *name = stub_kind_name(kind == STUB_NONE ? STUB_UNKNOWN : kind);
    return end > start ? vector_push(namer->names, (struct named_code){start, end - start, NAMED_STUBS, name})
                       : NULL;
}

static struct error *add_body(struct namer *namer, const struct code_block *body)
{
    bool is_precompiled = body->section.kind == SECTION_READY_TO_RUN;
    struct named_code code = {body->start, body->size, is_precompiled ? NAMED_READY_TO_RUN : NAMED_JIT};
    struct method_desc method;
    TRY(method_desc_read(namer->runtime, body->method_desc, &method));
    TRY(tolerate(namer, method_name(namer->runtime, &method, &code.name)));
    enum tier tier = is_precompiled ? TIER_READY_TO_RUN : TIER_UNKNOWN;
    if (!is_precompiled)
        TRY(tolerate(namer, code_body_tier(namer->runtime, &method, body->start, &tier)));
    code.tier = tier_name(tier);
    TRY(vector_push(namer->names, code));
    code.start = body->cold_start;
    code.size = body->cold_size;
    return code.size ? vector_push(namer->names, code) : NULL;
}

static struct error *add_block(struct namer *namer, const struct code_area *area, uint64_t start,
                               uint64_t end)
{
    struct code_block block;
    struct stub stub = {0};
    TRY(code_block_at(namer->runtime, &area->section, start, &block));
    if (block.kind == BLOCK_METHOD)
        return add_body(namer, &block);
    TRY(error_unless_fatal(stub_find(namer->runtime, &block, start, &stub)));
    return add_stubs(namer, start, end, stub.kind);
}

static struct error *add_heap(struct namer *namer, const struct code_area *area)
{
    READER(in, namer->runtime);
    struct nibble_map map = nibble_map_of(&in, area->section.heap_node);
    map.end = MIN(map.end, area->end);
    for (uint64_t start = nibble_map_next(&in, &map, MAX(map.start, area->start)), next; start;
         start = next) {
        next = nibble_map_next(&in, &map, start + 1);
        TRY(tolerate(namer, add_block(namer, area, start, next ? next - pointer_size(&in) : map.end)));
    }
    return reader_finish(&in);
}

static struct error *add_entry(struct namer *namer, const struct code_area *area, uint64_t entry)
{
    struct code_block body = {.kind = BLOCK_GAP, .section = area->section};
    TRY(ready_to_run_find(namer->runtime, entry, &body));
    return body.kind == BLOCK_METHOD ? add_body(namer, &body) : NULL;
}

// Only prepared methods can have run.
static struct error *add_image(struct namer *namer, const struct code_area *area)
{
    CLEANUP(vector_deinit) address_list entries = {0};
    TRY(tolerate(namer, ready_to_run_entries(namer->runtime, &area->section, &entries)));
    vector_foreach (entry, &entries)
        TRY(tolerate(namer, add_entry(namer, area, *entry)));
    if (!entries.count)
        return NULL;
    struct pe_range thunks;
    TRY(ready_to_run_thunks(namer->runtime, &area->section, &thunks));
    uint64_t start = area->section.start + thunks.rva;
    return add_stubs(namer, start, start + thunks.size, STUB_CALL_THUNK);
}

struct error *code_names_list(struct runtime *runtime, const struct code_survey *survey,
                              named_code_list *names, struct omissions *omissions)
{
    struct namer namer = {runtime, names, omissions};
    vector_foreach (area, &survey->areas) {
        enum section_kind kind = area->section.kind;
        TRY(tolerate(&namer, kind == SECTION_CODE_HEAP ? add_heap(&namer, area)
                             : kind == SECTION_READY_TO_RUN
                                 ? add_image(&namer, area)
                                 : add_stubs(&namer, area->start, area->end, area->stubs)));
    }
    vector_sort(names);
    return NULL;
}
