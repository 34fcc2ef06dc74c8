// A portable PDB, in a file or embedded.
#include "image/portable_pdb.h"
#include "input.h"

enum { METHODS_VISITED = 32 };

static void visit_method(const struct metadata *pdb, uint32_t token)
{
    CLEANUP(vector_deinit) sequence_point_list points = {0};
    CLEANUP(vector_deinit) pdb_local_list locals = {0};
    CLEANUP(text_deinit) struct text name = {0};
    bool yields;
    if (accepted(pdb_sequence_points(pdb, token, &points)) && points.count) {
        for (size_t i = 1; i < points.count; i++)
            promise(points.items[i - 1].il_offset <= points.items[i].il_offset);
        accepted(pdb_document_name(pdb, points.items[points.count - 1].document, &name));
    }
    accepted(pdb_yields_at(pdb, token, token_row(token), &yields));
    accepted(pdb_locals(pdb, token, &locals));
    vector_foreach (local, &locals)
        touch_string(local->name);
}

void fuzz_one_input(struct cursor *input)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct span bytes = input_rest(input);
    struct span unpacked;
    struct metadata pdb;
    if (accepted(pdb_inflate(bytes, &arena, &unpacked)))
        bytes = unpacked;
    if (!accepted(pdb_parse(bytes, &pdb)))
        return;
    // The methods of state machines come last, and the first is one past the end.
    uint32_t end = pdb.tables[TABLE_METHOD_DEBUG_INFO].count + 1;
    for (uint32_t row = end; row && row + METHODS_VISITED > end; row--)
        visit_method(&pdb, make_token(TABLE_METHOD_DEF, token_row(row)));
}
