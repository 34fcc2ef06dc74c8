#include "pgo/method_context.h"

#include "analysis/il_names.h"
#include "base/cleanup.h"
#include "contracts/code_versions.h"
#include "contracts/ecma_metadata.h"
#include "contracts/il_body.h"
#include "contracts/method_il.h"
#include "contracts/module_image.h"
#include "image/il_instruction.h"
#include "pgo/flow_doubts.h"

// A static profile is of the IL in the image, whatever has replaced it since. Gives zero for none.
static struct error *find_il(struct method_context *context, const struct pgo_method *method,
                             uint64_t *address)
{
    struct runtime *runtime = context->runtime;
    if (token_row(method->token))
        TRY(module_metadata(runtime, method->module, &context->metadata));
    if (method->source == SOURCE_STATIC) {
        const struct module *module;
        struct method_row row;
        TRY(module_read(runtime, method->module, &module));
        TRY(metadata_method(context->metadata, method->token, &row));
        context->has_original_il = true;
        return row.rva ? module_image_address(runtime, module, (struct pe_range){row.rva, 1}, address) : NULL;
    }
    struct method_desc desc;
    struct method_il il;
    TRY(method_desc_read(runtime, method->method_desc, &desc));
    CLEANUP(error_cleanup) struct error *error = method_il_find(runtime, &desc, &il);
    if (error)
        return error->code == ERROR_NOT_FOUND || error->code == ERROR_UNSUPPORTED ? NULL : TAKE(error);
    context->has_original_il = il.source == IL_FROM_IMAGE && !il.may_be_stale;
    *address = il.address;
    return NULL;
}

static struct error *find_osr_code(const struct method_context *context, const struct pgo_method *method,
                                   bool *has_osr_code)
{
    bool has_loop = false;
    vector_foreach (edge, &context->flow.edges)
        has_loop |= edge->to <= edge->from;
    if (!has_loop || method->source != SOURCE_DYNAMIC)
        return NULL;
    struct method_desc desc;
    const code_version_list *versions;
    TRY(method_desc_read(context->runtime, method->method_desc, &desc));
    TRY(code_versions_list(context->runtime, &desc, &versions));
    vector_foreach (version, versions) {
        enum tier tier = TIER_UNKNOWN;
        if (version->node)
            TRY(code_version_tier(context->runtime, &desc, version, &tier));
        *has_osr_code |= tier == TIER_OSR;
    }
    return NULL;
}

struct error *method_context_open(struct runtime *runtime, const struct pgo_method *method,
                                  struct method_context *context)
{
    uint64_t address = 0;
    struct il_body body;
    *context = (struct method_context){.runtime = runtime};
    if (method->source != SOURCE_FILE)
        TRY(find_il(context, method, &address));
    if (!address)
        return NULL;
    TRY(il_body_read(runtime, address, &body));
    if (method->source == SOURCE_DYNAMIC && body.code.size != method->il_size)
        return NULL;
    context->code = body.code;
    CLEANUP(vector_deinit) clause_list clauses = {0};
    TRY(il_body_clauses(runtime, &body, &clauses));
    TRY(il_flow_build(body.code, &clauses, &context->flow));
    TRY(flow_counts_solve(&context->flow, &method->records, &context->counts));
    context->is_stale = !context->counts.fits && pgo_has_counts(&method->records);
    bool has_osr_code = false;
    CLEANUP(error_cleanup) struct error *error = find_osr_code(context, method, &has_osr_code);
    TRY(flow_doubts_mark(&context->flow, &clauses, has_osr_code, &context->counts));
    return error_context(TAKE(error), "cannot tell whether it has OSR code");
}

struct error *method_context_add_lines(struct method_context *context, const struct pgo_method *method)
{
    if (!context->code.size || !context->has_original_il || context->is_stale)
        return NULL;
    TRY(module_pdb_find(context->runtime, method->module, &context->pdb));
    if (!context->pdb)
        return NULL;
    return module_pdb_reject(context->runtime, context->pdb,
                             pdb_sequence_points(&context->pdb->tables, method->token, &context->points));
}

void method_context_deinit(struct method_context *context)
{
    il_flow_deinit(&context->flow);
    flow_counts_deinit(&context->counts);
    vector_deinit(&context->points);
}

struct error *method_context_line(const struct method_context *context, uint32_t start, uint32_t end,
                                  struct source_line *line)
{
    *line = (struct source_line){0};
    if (!context->points.count || !context->pdb->is_usable || start >= context->code.size)
        return NULL;
    const struct sequence_point *point = vector_floor(&context->points, start);
    const struct sequence_point *next = point ? point + 1 : context->points.items;
    if ((!point || point->il_offset != start) && next < context->points.items + context->points.count &&
        next->il_offset < end)
        point = next;
    const char *file = NULL;
    if (point)
        TRY(module_pdb_reject(context->runtime, context->pdb,
                              module_pdb_document(context->runtime, context->pdb, point->document, &file)));
    if (file && file[0] && context->pdb->is_usable)
        *line = (struct source_line){file, point->line};
    return NULL;
}

static bool is_cast(const char *name)
{
    return strcmp(name, "isinst") == 0 || strcmp(name, "castclass") == 0 || strcmp(name, "unbox.any") == 0;
}

// A site of a stale profile can lie anywhere, even inside an instruction.
static bool find_instruction(const struct method_context *context, uint32_t offset,
                             struct il_instruction *found)
{
    const struct flow_block *block = context->is_stale ? NULL : vector_floor(&context->flow.blocks, offset);
    if (!block || offset >= block->end)
        return false;
    // The name of a prefix ends with a dot.
    *found = (struct il_instruction){.end = (uint32_t)block->start, .name = "."};
    for (bool is_at_site = false; !is_at_site || found->name[strlen(found->name) - 1] == '.';) {
        is_at_site |= found->end == offset;
        CLEANUP(error_cleanup) struct error *error = il_instruction_decode(context->code, found->end, found);
        if (error || (!is_at_site && found->end > offset))
            return false;
    }
    return is_cast(found->name) || strstr(found->name, "call") || strstr(found->name, "blk") ||
           strcmp(found->name, "localloc") == 0;
}

struct error *method_context_describe(const struct method_context *context, struct pgo_site *site,
                                      struct text *instruction)
{
    struct il_instruction found;
    if (!find_instruction(context, site->il_offset, &found))
        return NULL;
    if (is_cast(found.name) && site->kind != PGO_VALUE)
        site->kind = PGO_CAST;
    else if (site->kind == PGO_VIRTUAL_OR_CAST && strcmp(found.name, "callvirt") == 0)
        site->kind = PGO_VIRTUAL;
    text_append(instruction, found.name);
    if (found.kind != OPERAND_TOKEN || !context->metadata)
        return NULL;
    text_append_char(instruction, ' ');
    return il_token_append(context->metadata, (uint32_t)il_instruction_number(&found), instruction);
}

struct site_calls method_context_site_calls(const struct method_context *context, const struct pgo_site *site)
{
    struct site_calls calls = {0};
    if (site->counter) {
        calls = (struct site_calls){site->counter->values[0], true, pgo_site_is_full(site)};
        if (!calls.is_minimum)
            return calls;
    }
    struct il_instruction found;
    bool is_placed = context->counts.fits && find_instruction(context, site->il_offset, &found);
    const struct flow_block *block = is_placed ? vector_floor(&context->flow.blocks, site->il_offset) : NULL;
    struct flow_count runs = {0};
    if (block)
        runs = context->counts.blocks[block - context->flow.blocks.items];
    if (!count_is_known(runs) || runs.value < calls.count)
        return calls;
    return (struct site_calls){runs.value, true, runs.is_doubtful, runs.state == COUNT_DERIVED, true};
}
