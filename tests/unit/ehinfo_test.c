// ehinfo, on damaged clauses.
#include "support/fake_code.h"
#include "support/fake_host.h"
#include "support/fake_method.h"

enum { BODY_SIZE = 0x80, CAT_TOKEN = 0x02000001 };

struct guarded_body {
    uint64_t start;
    uint64_t table;
    uint64_t second_clause;
};

// A body that catches Zoo.Cat twice. The second handler ends with the body.
static struct guarded_body add_guarded_body(void)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
    struct guarded_body body = {fake_body_add(&heap, 0x40, BODY_SIZE, fake_method_add(fake_module_add(), 1))};
    body.table = memory_add_pointer(2) + 8;
    put_pointer(memory_read_uint(body.start - 8, 8), "RealCodeHeader.EHInfo", body.table);
    for (uint64_t i = 0; i < 2; i++) {
        uint64_t clause =
            body.table + offset_of("EEILException.Clauses") + i * offset_of("EEExceptionClause.!");
        put_uint(clause, "EEExceptionClause.Flags", 0, 4);
        put_uint(clause, "EEExceptionClause.TryStartPC", 0x8, 4);
        put_uint(clause, "EEExceptionClause.TryEndPC", 0x18, 4);
        put_uint(clause, "EEExceptionClause.HandlerStartPC", 0x40 + i * 0x20, 4);
        put_uint(clause, "EEExceptionClause.HandlerEndPC", 0x60 + i * 0x20, 4);
        put_uint(clause, "EEExceptionClause.TypeHandle", CAT_TOKEN, 4);
        body.second_clause = clause;
    }
    return body;
}

TEST(a_clause_may_end_with_its_body)
{
    struct guarded_body body = add_guarded_body();
    struct answer *answer = run_json("ehinfo %" PRIx64, body.start + 1);
    assert_complete(answer);
    const json_t *clause = answer_item(answer, "clauses", 1, 2);
    ck_assert_str_eq(string_at(clause, "type"), "Zoo.Cat");
    ck_assert_uint_eq(address_at(json_object_get(clause, "handler"), "end"), body.start + BODY_SIZE);
}

static const struct {
    const char *field;
    uint32_t value;
    const char *warning;
    size_t kept;
} faults[] = {
    {"EEExceptionClause.HandlerEndPC", BODY_SIZE + 1, "clause 1 does not lie within", 1},
    {"EEExceptionClause.HandlerStartPC", BODY_SIZE, "clause 1 does not lie within", 1},
    {"EEExceptionClause.TryStartPC", 0x19, "clause 1 does not lie within", 1},
    {"EEExceptionClause.Flags", 1, "clause 1 does not lie within", 1}, // a filter at the token
    {"EEExceptionClause.Flags", 3, "no known kind", 1},
    {"EEExceptionClause.TypeHandle", 0x06000001, "cannot name a caught type", 2},
};

TEST_EACH(a_damaged_clause_keeps_those_before_it, COUNT_OF(faults))
{
    struct guarded_body body = add_guarded_body();
    put_uint(body.second_clause, faults[_i].field, faults[_i].value, 4);
    struct answer *answer = run_json("ehinfo %" PRIx64, body.start);
    assert_partial(answer, faults[_i].warning);
    ck_assert_str_eq(string_at(answer_item(answer, "clauses", 0, faults[_i].kept), "type"), "Zoo.Cat");
}

TEST(a_wild_count_of_clauses_fails)
{
    struct guarded_body body = add_guarded_body();
    memory_write_pointer(body.table - 8, UINT64_MAX);
    assert_failed(run_json("ehinfo %" PRIx64, body.start), STATUS_FAILED, "bad_data", "claims");
}
