#include "base/cleanup.h"
#include "base/hash.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "image/elf_module.h"
#include "memory/claims.h"

enum { MAX_ROOM_BETWEEN_SEGMENTS = 128 << 10 };

// Reading a page makes it resident, so this looks only where an image can begin: at a file that is mapped
// in several parts, or at the vDSO, which has no name in a dump.
static bool may_begin_image(const struct claims *claims, const struct mapping *mapping)
{
    const struct mapping *after = mapping + 1;
    if (mapping->offset || mapping->is_inaccessible || address_space_find(claims->space, mapping->start))
        return false;
    if (mapping->path[0] != '/')
        return mapping->is_executable;
    const struct mapping *end = claims->mappings->all.items + claims->mappings->all.count;
    while (after < end && !strings_are_equal(after->path, mapping->path) &&
           (!after->path[0] || after->end - mapping->end <= MAX_ROOM_BETWEEN_SEGMENTS))
        after++;
    return after < end && strings_are_equal(after->path, mapping->path);
}

// Zero unless the segments are where a loader would have put them: a program can map a library as data.
static uint64_t loaded_end(const struct claims *claims, const struct mapping *header,
                           const struct elf_module *module)
{
    uint64_t end = 0;
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        uint64_t start = module->bias + segment->p_vaddr;
        const struct mapping *mapping = mapping_list_find(claims->mappings, start);
        if (segment->p_filesz && (!mapping || !strings_are_equal(mapping->path, header->path) ||
                                  (mapping == header && start - header->start != segment->p_offset)))
            return 0;
        end = MAX(end, page_ceiling(claims, start + segment->p_memsz));
    }
    return header->path[0] == '/' ? end : header->end;
}

// The kernel does not reserve the room between the segments of what it loads itself. On arm64 that is wide
// enough for other mappings.
static bool is_stranger(const struct mapping *mapping, const struct mapping *header,
                        const struct elf_module *module)
{
    vector_foreach (segment, &module->headers.segments) {
        uint64_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < mapping->end && mapping->start < start + segment->p_memsz)
            return false;
    }
    return !mapping->is_inaccessible && !strings_are_equal(mapping->path, header->path);
}

static struct error *claim_loaded(struct claims *claims, const struct mapping *header,
                                  const struct elf_module *module, struct region_use use)
{
    const struct mapping *last = claims->mappings->all.items + claims->mappings->all.count;
    uint64_t start = header->start;
    uint64_t end = loaded_end(claims, header, module);
    for (const struct mapping *mapping = header + 1; mapping < last && mapping->start < end; mapping++) {
        if (!is_stranger(mapping, header, module))
            continue;
        TRY(claim_range(claims, start, mapping->start, use));
        start = mapping->end;
    }
    return claim_range(claims, start, end, use);
}

struct error *claim_native_images(struct claims *claims)
{
    vector_foreach (mapping, &claims->mappings->all) {
        if (!may_begin_image(claims, mapping))
            continue;
        CLEANUP(elf_module_deinit) struct elf_module module = {0};
        struct error *error = elf_module_open(claims->runtime->target, mapping->start, &module);
        if (error) {
            TRY(error_unless_fatal(error));
            continue;
        }
        struct region_use use = {
            .kind = REGION_NATIVE_IMAGE,
            .name = mapping->path[0] ? mapping->path : "[vdso]",
            .base = mapping->start,
            .load_bias = module.bias,
            .build_id = module.build_id.hex[0] ? module.build_id.hex : NULL,
        };
        TRY(claim_loaded(claims, mapping, &module, use));
    }
    return NULL;
}

static uint64_t hash_path(const char *path)
{
    return hash_bytes(0, path, strlen(path));
}

// `files` gets the path as the kernel spells it.
static struct error *claim_module(struct claims *claims, uint64_t address, struct map *files)
{
    const struct module *module;
    TRY(module_read(claims->runtime, address, &module));
    if (!module->base)
        return NULL;
    // In a single-file application, assemblies can share a page.
    uint64_t end = module->base + module->size;
    const struct mapping *mapping = mapping_list_find(claims->mappings, module->base);
    const char *path = mapping && mapping->path[0] == '/' ? mapping->path : module->path;
    if (module->path[0])
        TRY(map_put(files, hash_path(path), (void *)path));
    return claim_range(
        claims, module->base, module->base % claims->page_size ? end : page_ceiling(claims, end),
        (struct region_use){REGION_MANAGED_IMAGE, .name = module->path[0] ? module->path : NULL,
                            .base = module->base});
}

struct error *claim_managed_images(struct claims *claims)
{
    TRY(feature_require(claims->runtime, FEATURE_MODULES));
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(map_deinit) struct map files = {0};
    TRY(claims_tolerate(claims, "managed images", modules_list(claims->runtime, &modules)));
    vector_foreach (module, &modules)
        TRY(claims_tolerate(claims, "a managed image", claim_module(claims, *module, &files)));
    // The runtime also maps an assembly as it is in its file.
    vector_foreach (mapping, &claims->mappings->all) {
        if (strings_are_equal(map_get(&files, hash_path(mapping->path)), mapping->path) &&
            !address_space_find(claims->space, mapping->start))
            TRY(claim_range(claims, mapping->start, mapping->end,
                            (struct region_use){REGION_MANAGED_IMAGE, .name = mapping->path,
                                                .base = mapping->start - mapping->offset}));
    }
    return NULL;
}
