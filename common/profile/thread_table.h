// The threads of a running process, each with what a source of samples keeps for it.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "profile/sample_queue.h"

#include <sys/types.h>

// The first member of the source's own structure.
struct thread_entry {
    pid_t id;
    char name[THREAD_NAME_SIZE];
    size_t index;
};

struct thread_table {
    pid_t process;
    void *context;
    // Leaves the entry NULL for a thread that is gone.
    struct error *(*open)(void *context, pid_t id, struct thread_entry **entry);
    void (*close)(struct thread_entry *entry);
    VECTOR(struct thread_entry *) all;
    struct map by_id;
};

// Adds and removes what the kernel's list says. Fails with ERROR_NO_TARGET if the process has ended.
MUST_CHECK struct error *thread_table_scan(struct thread_table *table);

// These do nothing where there is nothing to do.
MUST_CHECK struct error *thread_table_add(struct thread_table *table, pid_t id);
void thread_table_remove(struct thread_table *table, uint64_t id);

static inline struct thread_entry *thread_table_find(const struct thread_table *table, uint64_t id)
{
    return map_get(&table->by_id, id);
}

void thread_entry_read_name(struct thread_entry *entry);
void thread_table_deinit(struct thread_table *table);
