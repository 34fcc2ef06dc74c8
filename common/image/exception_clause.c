#include "image/exception_clause.h"

#include "base/cleanup.h"

enum { FLAG_FILTER = 0x1, FLAG_FINALLY = 0x2, FLAG_FAULT = 0x4, KIND_MASK = 0x7 };
enum { SECTION_KIND_MASK = 0x3f, SECTION_CLAUSES = 0x1, SECTION_FAT = 0x40, SECTION_MORE = 0x80 };
enum { SMALL_CLAUSE_SIZE = 12, FAT_CLAUSE_SIZE = 24 };

const char *clause_kind_name(enum clause_kind kind)
{
    static const char *const names[] = {[CLAUSE_CATCH] = "catch",
                                        [CLAUSE_FILTER] = "filter",
                                        [CLAUSE_FINALLY] = "finally",
                                        [CLAUSE_FAULT] = "fault"};
    return names[kind];
}

static bool fits(struct code_range range, uint64_t code_size)
{
    return range.start <= range.end && range.end <= code_size;
}

struct error *clause_list_add(clause_list *clauses, struct exception_clause clause, uint32_t detail,
                              uint64_t code_size)
{
    switch (clause.flags & KIND_MASK) {
    case 0:
        clause.kind = CLAUSE_CATCH;
        clause.type_token = clause.type_handle ? 0 : detail;
        break;
    case FLAG_FILTER:
        clause.kind = CLAUSE_FILTER;
        clause.filter_start = detail;
        break;
    case FLAG_FINALLY:
        clause.kind = CLAUSE_FINALLY;
        break;
    case FLAG_FAULT:
        clause.kind = CLAUSE_FAULT;
        break;
    default:
        return error_new(ERROR_BAD_DATA, "exception clause %zu is of no known kind", clauses->count);
    }
    if (!fits(clause.guarded, code_size) || !fits(clause.handler, code_size) ||
        clause.handler.start == clause.handler.end || clause.filter_start >= code_size)
        return error_new(ERROR_BAD_DATA, "exception clause %zu does not lie within its method",
                         clauses->count);
    return vector_push(clauses, clause);
}

struct il_section il_section_parse(const uint8_t header[IL_SECTION_HEADER_SIZE])
{
    bool is_fat = header[0] & SECTION_FAT;
    uint32_t size = (uint32_t)decode_uint(header + 1, is_fat ? IL_SECTION_HEADER_SIZE - 1 : 1, false);
    return (struct il_section){
        .size = MAX(size, IL_SECTION_HEADER_SIZE),
        .has_clauses = (header[0] & SECTION_KIND_MASK) == SECTION_CLAUSES,
        .is_fat = is_fat,
        .is_last = !(header[0] & SECTION_MORE),
    };
}

// A length that wraps around makes the range end before it starts.
static struct code_range read_range(struct cursor *in, bool is_fat)
{
    uint32_t start = is_fat ? cursor_u32(in) : cursor_u16(in);
    return (struct code_range){start, start + (is_fat ? cursor_u32(in) : cursor_u8(in))};
}

struct error *il_clauses_parse(struct span contents, bool is_fat, uint32_t code_size, clause_list *clauses)
{
    struct cursor in = {.bytes = contents};
    for (size_t left = contents.size / (is_fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE); left; left--) {
        struct exception_clause clause = {.flags = is_fat ? cursor_u32(&in) : cursor_u16(&in)};
        clause.guarded = read_range(&in, is_fat);
        clause.handler = read_range(&in, is_fat);
        TRY(clause_list_add(clauses, clause, cursor_u32(&in), code_size));
    }
    return NULL;
}
