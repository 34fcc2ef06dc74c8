#include "profile/thread_table.h"

#include "base/cleanup.h"
#include "target/procfs.h"

void thread_entry_read_name(struct thread_entry *entry)
{
    char name[THREAD_NAME_SIZE];
    CLEANUP(close_descriptor) int file = proc_open(entry->id, "comm");
    ssize_t length = file < 0 ? 0 : read(file, name, sizeof name);
    if (length <= 0)
        return;
    memset(entry->name, 0, sizeof entry->name);
    memcpy(entry->name, name, (size_t)length - 1); // without its newline
}

struct error *thread_table_add(struct thread_table *table, pid_t id)
{
    struct thread_entry *entry = NULL;
    if (thread_table_find(table, (uint64_t)id))
        return NULL;
    TRY(vector_make_room(&table->all, sizeof entry));
    TRY(table->open(table->context, id, &entry));
    if (!entry)
        return NULL;
    *entry = (struct thread_entry){.id = id, .index = table->all.count};
    thread_entry_read_name(entry);
    table->all.items[table->all.count++] = entry;
    return map_put(&table->by_id, (uint64_t)id, entry);
}

void thread_table_remove(struct thread_table *table, uint64_t id)
{
    struct thread_entry *entry = thread_table_find(table, id);
    if (!entry)
        return;
    map_remove(&table->by_id, id);
    table->all.items[entry->index] = table->all.items[--table->all.count];
    table->all.items[entry->index]->index = entry->index;
    table->close(entry);
}

struct error *thread_table_scan(struct thread_table *table)
{
    CLEANUP(vector_deinit) thread_list ids = {0};
    TRY(proc_list_threads(table->process, &ids));
    vector_sort(&ids);
    for (size_t i = table->all.count; i--;) {
        uint64_t id = (uint64_t)table->all.items[i]->id;
        const uint64_t *listed = vector_floor(&ids, id);
        if (!listed || *listed != id)
            thread_table_remove(table, id);
    }
    // The main thread stays on the list until the parent has heard of the exit.
    struct proc_status status;
    if (ids.count <= 1 && (!proc_read_status(table->process, &status) || proc_has_exited(&status)))
        return proc_gone_error(table->process);
    vector_foreach (id, &ids)
        TRY(thread_table_add(table, (pid_t)*id));
    return NULL;
}

void thread_table_deinit(struct thread_table *table)
{
    vector_foreach (entry, &table->all)
        table->close(*entry);
    vector_deinit(&table->all);
    map_deinit(&table->by_id);
}
