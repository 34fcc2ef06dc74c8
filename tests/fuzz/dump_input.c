#include "dump_input.h"

#include "base/cleanup.h"
#include "contracts/code_heaps.h"
#include "target/core_file.h"

#include <stdio.h>

void must(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error->message);
    _exit(EXIT_FAILURE);
}

struct target *dump_open(const char *path)
{
    struct target *target;
    uint64_t stop_id;
    must(core_file_open(path, &target));
    must(target_stop(target, &stop_id));
    return target;
}

struct runtime *dump_open_runtime(struct target *target)
{
    static const struct file_settings search;
    struct runtime *runtime;
    must(runtime_open(target, &search, &runtime));
    return runtime;
}

void dump_list_bodies(struct runtime *runtime, code_block_list *bodies)
{
    struct jit_manager manager;
    CLEANUP(vector_deinit) address_list nodes = {0};
    CLEANUP(vector_deinit) address_list starts = {0};
    must(jit_manager_read(runtime, MANAGER_JIT, &manager));
    must(code_heap_nodes(runtime, &manager, &nodes));
    vector_foreach (node, &nodes) {
        struct code_heap heap;
        must(code_heap_read(runtime, *node, &heap));
        must(code_heap_methods(runtime, &heap, &starts));
    }
    vector_foreach (start, &starts) {
        struct code_block body;
        must(code_block_find(runtime, *start, &body));
        if (body.kind == BLOCK_METHOD)
            must(vector_push(bodies, body));
    }
}
