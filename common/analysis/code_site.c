#include "analysis/code_site.h"

// The runtime's own executable memory is anonymous, or under W^X a memory file.
static bool may_hold_stubs(const struct mapping *mapping)
{
    static const char memory_file[] = "/memfd:";
    return !mapping->path[0] || strncmp(mapping->path, memory_file, strlen(memory_file)) == 0;
}

struct error *code_site_find(struct runtime *runtime, uint64_t address, struct code_site *site)
{
    *site = (struct code_site){0};
    TRY(code_block_find(runtime, address, &site->block));
    if (site->block.kind == BLOCK_METHOD || site->block.kind == BLOCK_UNPREPARED) {
        site->kind = site->block.kind == BLOCK_METHOD ? SITE_METHOD : SITE_UNPREPARED;
        return NULL;
    }
    enum site_kind otherwise = SITE_GAP;
    if (site->block.kind == BLOCK_OUTSIDE) {
        const struct mapping_list *mappings;
        TRY(target_mappings(runtime->target, &mappings));
        site->mapping = mapping_list_find(mappings, address);
        otherwise = site->mapping ? SITE_NATIVE : SITE_UNMAPPED;
        // An address with no mapping can still be a stub that a dump leaves out.
        if (site->mapping && !may_hold_stubs(site->mapping)) {
            site->kind = otherwise;
            return NULL;
        }
    }
    struct error *error = stub_find(runtime, &site->block, address, &site->stub);
    site->kind = site->stub.kind ? SITE_STUB : error ? SITE_UNKNOWN : otherwise;
    return error;
}

uint64_t code_site_method(const struct code_site *site)
{
    return site->kind == SITE_METHOD ? site->block.method_desc : site->stub.method_desc;
}
