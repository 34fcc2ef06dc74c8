#include "commands/thin_lock_output.h"

#include "contracts/object_header.h"

struct error *thin_lock_table_begin(struct thin_lock_table *table)
{
    static const struct column columns[] = {
        {"address", "Object", ADDRESS_WIDTH},
        {"thread", "Thread", ADDRESS_WIDTH},
        {"os_id", "OSId", 10},
        {"reentries", "Recursion", 9},
        {"type", "Type", 0},
        {0},
    };
    out_begin_table(table->view->out, "locks", columns);
    return out_tolerate(table->view->out, managed_threads_list(table->view->runtime, &table->threads));
}

struct error *thin_lock_table_add(void *context, const struct heap_object *object)
{
    const struct thin_lock_table *table = context;
    struct writer *out = table->view->out;
    struct thin_lock lock = {0};
    if (!object->type->is_free)
        TRY(object_thin_lock(table->view->runtime, object->address, &lock));
    if (!lock.owner)
        return NULL;
    struct managed_thread owner = {0};
    vector_foreach (thread, &table->threads)
        owner = thread->id == lock.owner ? *thread : owner;
    const char *type;
    TRY(heap_view_type_name(table->view, object->type, &type));
    out_begin_row(out);
    out_address(out, "address", NULL, object->address);
    out_address_or_null(out, "thread", NULL, owner.address);
    if (owner.os_id)
        out_hex_number(out, "os_id", NULL, owner.os_id);
    else
        out_null(out, "os_id");
    out_number(out, "id", NULL, lock.owner);
    out_number(out, "reentries", NULL, lock.recursion);
    out_string(out, "type", NULL, type);
    out_end(out);
    return NULL;
}

void thin_lock_table_deinit(struct thin_lock_table *table)
{
    vector_deinit(&table->threads);
}
