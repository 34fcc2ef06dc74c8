#include "commands/il_output.h"

#include "analysis/il_names.h"
#include "base/cleanup.h"
#include "image/il_blocks.h"
#include "image/il_instruction.h"

#include <inttypes.h>
#include <stdio.h>

// A few bytes of IL can stand for a long name, so the names of one listing are bounded together.
enum { MAX_NAME_BYTES = 1 << 26, MAX_INDENT_DEPTH = 40, INDENT_WIDTH = 2 };

struct listing {
    struct writer *out;
    const struct il_body *body;
    const struct metadata *metadata;
    clause_list clauses;
    il_block_list blocks;
    size_t next_block;
    size_t open_block; // the innermost, or NO_BLOCK
    struct text text;  // of the operand or name at hand
    size_t name_bytes;
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->clauses);
    vector_deinit(&listing->blocks);
    text_deinit(&listing->text);
}

static struct error *count_name(struct listing *listing)
{
    listing->name_bytes += listing->text.length;
    return listing->name_bytes > MAX_NAME_BYTES
               ? error_new(ERROR_BAD_DATA, "the names in this IL come to over %d bytes", MAX_NAME_BYTES)
               : text_error(&listing->text);
}

// Sets the text to the name, or as in SOS to the number of a token that cannot be resolved.
static struct error *name_token(struct listing *listing, uint32_t token, bool is_type)
{
    struct text *text = &listing->text;
    text->length = 0;
    struct error *error = NULL;
    if (listing->metadata)
        error = is_type ? il_type_token_append(listing->metadata, token, NESTING_IL, text)
                        : il_token_append(listing->metadata, token, text);
    bool is_named = listing->metadata && !error;
    TRY(out_tolerate(listing->out, error_context(error, "cannot name token 0x%08x", token)));
    TRY(count_name(listing));
    if (!is_named) {
        text->length = 0;
        text_printf(text, "TOKEN %x", token);
    }
    return text_error(text);
}

static struct error *put_local_types(struct listing *listing)
{
    struct writer *out = listing->out;
    struct cursor types;
    uint32_t count;
    TRY(il_locals_open(listing->metadata, listing->body->header.locals_token, &types, &count));
    if (count)
        out_line(out, "Locals:");
    for (uint32_t i = 0; i < count; i++) {
        listing->text.length = 0;
        TRY(il_type_append(listing->metadata, &types, &listing->text));
        TRY(count_name(listing));
        out_string(out, NULL, NULL, text_string(&listing->text));
        out_line(out, "  [%u] %s", i, text_string(&listing->text));
    }
    return NULL;
}

static struct error *put_header(struct listing *listing)
{
    struct writer *out = listing->out;
    const struct il_header *header = &listing->body->header;
    out_number(out, "code_size", "Code Size", header->code_size);
    out_number(out, "max_stack", "Max Stack", header->max_stack);
    out_bool(out, "init_locals", "Init Locals", listing->body->zeroes_locals);
    if (header->locals_token)
        out_token(out, "locals_token", "Locals Token", header->locals_token);
    else
        out_null(out, "locals_token");
    if (header->locals_token && !listing->metadata) {
        out_null(out, "locals");
        return NULL;
    }
    out_begin_array(out, "locals");
    if (header->locals_token)
        TRY(out_tolerate(out, error_context(put_local_types(listing), "locals are left out")));
    out_end(out);
    return NULL;
}

static int indent_of(unsigned depth)
{
    return (int)MIN(depth, MAX_INDENT_DEPTH) * INDENT_WIDTH;
}

// As in SOS, the handler after a filter is a catch.
static const char *block_keyword(const struct listing *listing, const struct il_block *block)
{
    if (block->part != CLAUSE_PART_HANDLER)
        return block->part == CLAUSE_PART_TRY ? "try" : "filter";
    enum clause_kind kind = listing->clauses.items[block->clause].kind;
    return clause_kind_name(kind == CLAUSE_FILTER ? CLAUSE_CATCH : kind);
}

static void close_blocks(struct listing *listing, uint32_t offset)
{
    while (listing->open_block != NO_BLOCK) {
        const struct il_block *block = &listing->blocks.items[listing->open_block];
        if (block->range.end > offset)
            return;
        out_line(listing->out, "%*s} // end .%s", indent_of(block->depth), "", block_keyword(listing, block));
        listing->open_block = block->parent;
    }
}

// Closes and opens the blocks that end and begin up to `offset`.
static struct error *put_blocks(struct listing *listing, uint32_t offset)
{
    for (; listing->next_block < listing->blocks.count; listing->next_block++) {
        const struct il_block *block = &listing->blocks.items[listing->next_block];
        const struct exception_clause *clause = &listing->clauses.items[block->clause];
        if (block->range.start > offset)
            break;
        close_blocks(listing, block->range.start);
        bool has_type = block->part == CLAUSE_PART_HANDLER && clause->kind == CLAUSE_CATCH;
        if (has_type)
            TRY(name_token(listing, clause->type_token, true));
        out_line(listing->out, "%*s.%s%s%s", indent_of(block->depth), "", block_keyword(listing, block),
                 has_type ? " " : "", has_type ? text_string(&listing->text) : "");
        out_line(listing->out, "%*s{", indent_of(block->depth), "");
        listing->open_block = listing->next_block;
    }
    close_blocks(listing, offset);
    return NULL;
}

// With the fewest digits that give the same number back, and a point whatever the debugger's locale.
static void append_real(struct text *text, const struct il_instruction *instruction)
{
    union {
        uint64_t bits;
        double value;
    } wide = {(uint64_t)il_instruction_number(instruction)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    bool is_wide = instruction->kind == OPERAND_R64;
    text_append_real(text, is_wide ? wide.value : narrow.value, !is_wide);
}

static struct error *put_targets(struct listing *listing, const struct il_instruction *instruction)
{
    bool is_switch = instruction->kind == OPERAND_SWITCH;
    bool leaves_code = false;
    text_append(&listing->text, is_switch ? "(" : "");
    out_begin_array(listing->out, "targets");
    for (uint32_t i = 0; i < instruction->target_count; i++) {
        uint32_t target = il_instruction_target(instruction, i);
        leaves_code |= target >= listing->body->code.size;
        out_number(listing->out, NULL, NULL, target);
        text_printf(&listing->text, "%sIL_%04x", i ? ", " : "", target);
    }
    out_end(listing->out);
    text_append(&listing->text, is_switch ? ")" : "");
    if (!leaves_code)
        return NULL;
    return out_tolerate(listing->out,
                        error_new(ERROR_BAD_DATA, "IL_%04x branches out of the code", instruction->offset));
}

// Writes the operand's keys, and sets the text to it.
static struct error *put_operand(struct listing *listing, const struct il_instruction *instruction)
{
    listing->text.length = 0;
    int64_t number = il_instruction_number(instruction);
    switch (instruction->kind) {
    case OPERAND_NONE:
        return NULL;
    case OPERAND_TOKEN:
        out_token(listing->out, "token", NULL, (uint32_t)number);
        TRY(name_token(listing, (uint32_t)number, false));
        break;
    case OPERAND_SHORT_BRANCH:
    case OPERAND_BRANCH:
    case OPERAND_SWITCH:
        TRY(put_targets(listing, instruction));
        break;
    case OPERAND_R32:
    case OPERAND_R64:
        append_real(&listing->text, instruction);
        break;
    default:
        text_printf(&listing->text, "%" PRId64, number);
    }
    out_string(listing->out, "operand", NULL, text_string(&listing->text));
    return text_error(&listing->text);
}

static struct error *put_instruction(struct listing *listing, const struct il_instruction *instruction)
{
    struct writer *out = listing->out;
    TRY(put_blocks(listing, instruction->offset));
    out_begin_object(out, NULL);
    out_number(out, "offset", NULL, instruction->offset);
    out_string(out, "opcode", NULL, instruction->name);
    TRY(put_operand(listing, instruction));
    out_end(out);
    unsigned depth =
        listing->open_block == NO_BLOCK ? 0 : listing->blocks.items[listing->open_block].depth + 1;
    out_line(out, "%*sIL_%04x: %s%s%s", indent_of(depth), "", instruction->offset, instruction->name,
             listing->text.length ? " " : "", text_string(&listing->text));
    return out_stream(out);
}

static struct error *put_instructions(struct listing *listing)
{
    struct span code = listing->body->code;
    out_begin_array(listing->out, "instructions");
    for (struct il_instruction instruction = {0}; instruction.end < code.size;) {
        struct error *error = il_instruction_decode(code, instruction.end, &instruction);
        if (error) {
            TRY(out_tolerate(listing->out, error_context(error, "the rest of the IL is left out")));
            break;
        }
        TRY(put_instruction(listing, &instruction));
    }
    close_blocks(listing, UINT32_MAX);
    out_end(listing->out);
    return NULL;
}

static void put_range(struct writer *out, const char *key, struct code_range range)
{
    out_begin_object(out, key);
    out_number(out, "start_offset", NULL, range.start);
    out_number(out, "end_offset", NULL, range.end);
    out_end(out);
}

// Text has these as blocks around the instructions.
static struct error *put_clauses(struct listing *listing)
{
    struct writer *out = listing->out;
    out_begin_array(out, "clauses");
    vector_foreach (clause, &listing->clauses) {
        out_begin_object(out, NULL);
        out_string(out, "kind", NULL, clause_kind_name(clause->kind));
        if (clause->kind == CLAUSE_CATCH) {
            TRY(name_token(listing, clause->type_token, true));
            out_token(out, "token", NULL, clause->type_token);
            out_string(out, "type", NULL, text_string(&listing->text));
        }
        put_range(out, "try", clause->guarded);
        put_range(out, "handler", clause->handler);
        if (clause->kind == CLAUSE_FILTER)
            put_range(out, "filter", (struct code_range){clause->filter_start, clause->handler.start});
        out_end(out);
    }
    out_end(out);
    return NULL;
}

struct error *il_put_listing(struct runtime *runtime, struct writer *out, const struct il_body *body,
                             const struct metadata *metadata)
{
    CLEANUP(listing_deinit)
    struct listing listing = {.out = out, .body = body, .metadata = metadata, .open_block = NO_BLOCK};
    TRY(out_tolerate(out, error_context(il_body_clauses(runtime, body, &listing.clauses),
                                        "exception clauses are left out")));
    TRY(out_tolerate(out, il_blocks_list(&listing.clauses, &listing.blocks)));
    TRY(put_header(&listing));
    out_blank_line(out);
    out_address(out, "il_address", NULL, body->address);
    out_line(out, "ilAddr = %016" PRIx64, body->address);
    TRY(put_instructions(&listing));
    return put_clauses(&listing);
}
