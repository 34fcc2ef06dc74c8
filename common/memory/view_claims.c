// Under W^X the runtime keeps its code in a memory file, and maps parts of that again to write to them.
#include "base/cleanup.h"
#include "memory/claims.h"

static bool is_of_code_file(const struct mapping *mapping)
{
    return strings_are_equal(mapping->path, CODE_FILE);
}

static bool is_original(const struct claims *claims, const struct mapping *mapping)
{
    const struct claim *claim;
    uint64_t end = claims_stretch(claims, mapping->start, mapping->end, &claim);
    return mapping->is_executable || mapping->is_inaccessible || claim || end < mapping->end;
}

// `file` has the originals by their offsets, each labelled with the distance from offset to address.
static struct error *claim_view(struct claims *claims, const struct address_space *file,
                                const struct mapping *view)
{
    uint64_t to_view = view->start - view->offset;
    uint64_t end = view->end - to_view;
    for (uint64_t offset = view->offset; offset < end;) {
        const struct tracked_mapping *original = address_space_next(file, offset);
        if (!original || original->start >= end)
            break;
        offset = MAX(offset, original->start);
        const struct claim *claim;
        uint64_t shown = offset + original->label;
        uint64_t size =
            claims_stretch(claims, shown, MIN(end, original->end) + original->label, &claim) - shown;
        TRY(claim_range(claims, offset + to_view, offset + to_view + size,
                        claim ? claim->use : (struct region_use){REGION_OTHER, .name = view->path}));
        claims->all.items[claims->all.count - 1].view_distance = original->label - to_view;
        offset += size;
    }
    return NULL;
}

static struct error *claim_views(struct claims *claims, struct address_space *file)
{
    vector_foreach (mapping, &claims->mappings->all) {
        if (is_of_code_file(mapping) && is_original(claims, mapping))
            TRY(address_space_map(file, &(struct tracked_mapping){
                                            mapping->offset, mapping->offset + mapping->end - mapping->start,
                                            .label = mapping->start - mapping->offset}));
    }
    vector_foreach (mapping, &claims->mappings->all) {
        // Where the source gives no offsets, all would seem to be views of the file's first page.
        bool has_offset = mapping->offset || mapping->inode;
        if (is_of_code_file(mapping) && has_offset && !is_original(claims, mapping))
            TRY(claim_view(claims, file, mapping));
    }
    return NULL;
}

struct error *claim_writable_views(struct claims *claims)
{
    struct address_space *file = address_space_create();
    struct error *error = file ? claim_views(claims, file) : error_no_memory();
    address_space_destroy(file);
    return error;
}
