#include "hang/await_point.h"

#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/il_body.h"
#include "contracts/loader.h"
#include "contracts/method_debug_info.h"
#include "contracts/method_il.h"
#include "contracts/module_pdb.h"
#include "contracts/reader.h"
#include "image/il_instruction.h"

// In a 64-bit PE file: where the offset of the PE header is, and the preferred base within that header.
enum { PE_HEADER_POINTER = 0x3c, PE_PREFERRED_BASE = 48 };

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The code stays empty unless it is that of the image, which the PDB describes.
static struct error *read_original_il(struct runtime *runtime, const struct method_desc *method,
                                      struct il_body *body)
{
    struct method_il il;
    TRY(method_il_find(runtime, method, &il));
    return il.source == IL_FROM_IMAGE && !il.may_be_stale ? il_body_read(runtime, il.address, body) : NULL;
}

// `await using` and `await foreach` await the disposal after a handler that the compiler made, with no
// sequence point of its own. The point before that handler is another statement's.
static struct error *follows_handler(struct runtime *runtime, const struct il_body *body, uint64_t point,
                                     uint32_t il_offset, bool *follows)
{
    CLEANUP(vector_deinit) clause_list clauses = {0};
    TRY(il_body_clauses(runtime, body, &clauses));
    vector_foreach (clause, &clauses)
        *follows |= point < clause->handler.end && clause->handler.end <= il_offset;
    return NULL;
}

static struct error *find_line(struct runtime *runtime, struct module_pdb *pdb, uint32_t token,
                               const struct il_body *body, uint32_t il_offset, struct source_place *place)
{
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    TRY(module_pdb_reject(runtime, pdb, pdb_sequence_points(&pdb->tables, token, &points)));
    const struct sequence_point *point = pdb->is_usable ? vector_floor(&points, il_offset) : NULL;
    bool is_hidden = false;
    const char *file = NULL;
    if (point)
        TRY(follows_handler(runtime, body, point->il_offset, il_offset, &is_hidden));
    if (!point || is_hidden)
        return NULL;
    TRY(module_pdb_reject(runtime, pdb, module_pdb_document(runtime, pdb, point->document, &file)));
    if (pdb->is_usable && file && file[0])
        *place = (struct source_place){0, file, point->line};
    return NULL;
}

static struct error *find_move_next(struct runtime *runtime, const struct exact_type *machine,
                                    const struct metadata *metadata, uint64_t *address)
{
    CLEANUP(vector_deinit) token_list methods = {0};
    TRY(metadata_type_methods(metadata, machine->token, &methods));
    vector_foreach (token, &methods) {
        struct method_row row;
        TRY(metadata_method(metadata, *token, &row));
        if (strcmp(row.name, "MoveNext") == 0)
            return module_look_up(runtime, machine->module, Module_MethodDefToDescMap, *token, address);
    }
    return NULL;
}

static int64_t constant_of(const struct il_instruction *instruction)
{
    if (instruction->kind != OPERAND_NONE)
        return il_instruction_number(instruction);
    const char *suffix = instruction->name + strlen("ldc.i4.");
    return *suffix == 'm' ? -1 : *suffix - '0';
}

// States need not be numbered in the order of the awaits, so the code is asked: an await stores its state,
// which is where it yields, and then its awaiter.
static struct error *find_yield(const struct metadata *metadata, struct span code, int32_t state,
                                uint32_t *yield, const char **awaiter)
{
    int64_t constant = -1;
    uint32_t stored = 0;
    struct il_instruction instruction = {0};
    while (instruction.end < code.size) {
        TRY(il_instruction_decode(code, instruction.end, &instruction));
        if (begins_with(instruction.name, "ldc.i4"))
            constant = constant_of(&instruction);
        if (strcmp(instruction.name, "stfld") != 0)
            continue;
        struct member_row field;
        TRY(metadata_member(metadata, (uint32_t)il_instruction_number(&instruction), &field));
        if (stored && begins_with(field.name, "<>u__")) {
            *yield = stored;
            *awaiter = field.name;
            return NULL;
        }
        stored = constant == state && strcmp(field.name, "<>1__state") == 0 ? instruction.end : 0;
    }
    return NULL;
}

struct error *await_point_of_state(struct runtime *runtime, const struct exact_type *machine, int32_t state,
                                   struct await_point *point)
{
    *point = (struct await_point){0};
    const struct metadata *metadata;
    uint64_t address = 0;
    TRY(module_metadata(runtime, machine->module, &metadata));
    TRY(find_move_next(runtime, machine, metadata, &address));
    if (!address)
        return NULL;
    struct method_desc method;
    struct il_body body = {0};
    uint32_t yield = 0;
    TRY(method_desc_read(runtime, address, &method));
    TRY(read_original_il(runtime, &method, &body));
    TRY(find_yield(metadata, body.code, state, &yield, &point->awaiter));
    struct module_pdb *pdb = NULL;
    bool is_listed = false;
    if (yield)
        TRY(module_pdb_find(runtime, machine->module, &pdb));
    if (!pdb)
        return NULL;
    TRY(module_pdb_reject(runtime, pdb, pdb_yields_at(&pdb->tables, method.token, yield, &is_listed)));
    return is_listed ? find_line(runtime, pdb, method.token, &body, yield, &point->place) : NULL;
}

struct error *resume_info_code(struct runtime *runtime, uint64_t resume_info, uint64_t *ip)
{
    READER(in, runtime);
    *ip = read_field(&in, resume_info, AsyncResumeInfo_DiagnosticIP);
    if (!in.error || in.error->code != ERROR_UNREADABLE)
        return reader_finish(&in);
    struct range_section image;
    TRY(range_section_find(runtime, resume_info, &image));
    if (image.kind != SECTION_READY_TO_RUN)
        return reader_finish(&in);
    // That of precompiled code is in its image, which a heap dump leaves out. The file's is not relocated.
    struct found_file file;
    error_destroy(reader_finish(&in));
    uint64_t slot = field_address(&in, resume_info, AsyncResumeInfo_DiagnosticIP);
    uint64_t stored = read_constant(&in, slot, pointer_size(&in));
    TRY(reader_finish(&in));
    TRY(fallback_find_file(runtime->files, image.start, &file));
    struct cursor header = {.bytes = file.contents};
    cursor_seek(&header, PE_HEADER_POINTER);
    cursor_seek(&header, (uint64_t)cursor_u32(&header) + PE_PREFERRED_BASE);
    uint64_t offset = stored - cursor_uint(&header, sizeof(uint64_t));
    if (header.overrun || offset >= image.end - image.start)
        return error_new(ERROR_BAD_DATA, "a continuation names code outside its image");
    *ip = image.start + offset;
    return NULL;
}

struct error *await_point_of_code(struct runtime *runtime, const struct code_block *body,
                                  const struct method_desc *method, struct await_point *point)
{
    *point = (struct await_point){0};
    enum async_role role;
    struct module_pdb *pdb = NULL;
    bool is_original = false;
    TRY(method_async_role(runtime, method, &role));
    if (role != ASYNC_THUNK && token_row(method->token))
        TRY(module_pdb_find(runtime, method->table.module, &pdb));
    if (pdb)
        TRY(body_has_original_il(runtime, body, method, &is_original));
    if (!is_original)
        return NULL;
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    TRY(body_il_bounds(runtime, body, &bounds));
    // The code that suspends lies apart from its statement, so a bound that merely precedes it says nothing.
    const struct il_bound *bound = vector_floor(&bounds, body->offset);
    if (!bound || bound->native_offset != body->offset || bound->il_offset < 0)
        return NULL;
    struct il_body il = {0};
    TRY(read_original_il(runtime, method, &il));
    return il.code.size
               ? find_line(runtime, pdb, method->token, &il, (uint32_t)bound->il_offset, &point->place)
               : NULL;
}
