#include "contracts/handlers.h"

#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/ready_to_run_sections.h"

#include <inttypes.h>

enum { CLAUSE_HAS_HANDLE = 0x10000000, MAX_CLAUSES = 1 << 20 };

// These belong to the ReadyToRun file format. An entry has the addresses of a method and of its clauses.
enum { ENTRY_SIZE = 8, ENTRY_CLAUSES = 4, IMAGE_CLAUSE_SIZE = 24 };

static struct error *list_jitted(struct reader *in, const struct code_block *body, clause_list *clauses)
{
    uint64_t table = read_field(in, body->header, RealCodeHeader_EHInfo);
    uint64_t count = table ? read_pointer(in, table - pointer_size(in)) : 0;
    if (count > MAX_CLAUSES)
        return error_new(ERROR_BAD_DATA, "the code claims %" PRIu64 " exception clauses", count);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry =
            field_address(in, table, EEILException_Clauses) + i * layout_value(in, SizeOf_EEExceptionClause);
        struct exception_clause clause = {
            .flags = (uint32_t)read_field(in, entry, EEExceptionClause_Flags),
            .guarded.start = (uint32_t)read_field(in, entry, EEExceptionClause_TryStartPC),
            .guarded.end = (uint32_t)read_field(in, entry, EEExceptionClause_TryEndPC),
            .handler.start = (uint32_t)read_field(in, entry, EEExceptionClause_HandlerStartPC),
            .handler.end = (uint32_t)read_field(in, entry, EEExceptionClause_HandlerEndPC),
        };
        // A token or a filter's offset shares the handle's place.
        if (clause.flags & CLAUSE_HAS_HANDLE)
            clause.type_handle = read_field(in, entry, EEExceptionClause_TypeHandle);
        uint64_t detail =
            read_uint(in, field_address(in, entry, EEExceptionClause_TypeHandle), sizeof(uint32_t));
        TRY(reader_finish(in));
        TRY(clause_list_add(clauses, clause, (uint32_t)detail, body->size));
    }
    return reader_finish(in);
}

// The table is sorted by method. Each method's clauses end where the next one's begin, and a last entry
// ends the last method's.
static struct error *find_in_image(struct reader *in, const struct code_block *body, struct pe_range *found)
{
    struct pe_range table;
    TRY(ready_to_run_part(in->runtime, &body->section, PART_EXCEPTION_INFO, &table));
    uint64_t base = body->section.start;
    uint64_t low = 0;
    uint64_t high = MAX(table.size / ENTRY_SIZE, 1) - 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t entry = base + table.rva + middle * ENTRY_SIZE;
        uint64_t method = base + read_constant(in, entry, sizeof(uint32_t));
        if (method == body->start) {
            found->rva = (uint32_t)read_constant(in, entry + ENTRY_CLAUSES, sizeof(uint32_t));
            found->size = (uint32_t)read_constant(in, entry + ENTRY_SIZE + ENTRY_CLAUSES, sizeof(uint32_t)) -
                          found->rva;
            break;
        }
        if (method < body->start)
            low = middle + 1;
        else
            high = middle;
    }
    return reader_finish(in);
}

static struct error *list_precompiled(struct reader *in, const struct code_block *body, clause_list *clauses)
{
    struct pe_range range = {0};
    TRY(find_in_image(in, body, &range));
    if (range.size % IMAGE_CLAUSE_SIZE || range.size / IMAGE_CLAUSE_SIZE > MAX_CLAUSES)
        return error_new(ERROR_BAD_DATA, "a ReadyToRun image's table of exception clauses is damaged");
    struct cursor entries = {0};
    if (range.size)
        TRY(fallback_view(in->runtime->files, body->section.start + range.rva, range.size, &entries.bytes));
    while (entries.position < entries.bytes.size) {
        struct exception_clause clause = {.flags = cursor_u32(&entries)};
        clause.guarded.start = cursor_u32(&entries);
        clause.guarded.end = cursor_u32(&entries);
        clause.handler.start = cursor_u32(&entries);
        clause.handler.end = cursor_u32(&entries);
        TRY(clause_list_add(clauses, clause, cursor_u32(&entries), (uint64_t)body->size + body->cold_size));
    }
    return NULL;
}

struct error *handlers_list(struct runtime *runtime, const struct code_block *body, clause_list *clauses)
{
    TRY(feature_require(runtime, FEATURE_HANDLERS));
    if (body->section.kind == SECTION_INTERPRETER_HEAP)
        return error_new(
            ERROR_UNSUPPORTED,
            "the exception clauses of interpreted code cannot be read. dumpil shows those of its IL");
    READER(in, runtime);
    return body->header ? list_jitted(&in, body, clauses) : list_precompiled(&in, body, clauses);
}

uint64_t code_block_address(const struct code_block *body, uint32_t offset)
{
    return body->cold_size && offset >= body->size ? body->cold_start + (offset - body->size)
                                                   : body->start + offset;
}
