#include "target/address_space.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <search.h>

// Both trees hold disjoint ranges, and their items begin with the bounds.
struct bounds {
    uint64_t start;
    uint64_t end;
};

struct mapping_node {
    union {
        struct bounds bounds;
        struct tracked_mapping mapping;
    };
    char strings[];
};

// Addresses that have all had the same code in them.
struct code_piece {
    struct bounds bounds;
    VECTOR(struct tenant {
        uint64_t born;
        size_t code; // index
    }) tenants;      // sorted
};

struct address_space {
    void *mappings;
    VECTOR(struct mapping_node *) unplaced;
    void *pieces;
    VECTOR(struct tracked_code) code;
};

static int compare_bounds(const void *one, const void *other)
{
    const struct bounds *left = one;
    const struct bounds *right = other;
    return left->end <= right->start ? -1 : right->end <= left->start;
}

struct probe {
    uint64_t address;
    const void **lowest;
};

// The last item at which a search turns left, or ends, is the first that ends after the address.
static int compare_probe(const void *key, const void *item)
{
    const struct probe *probe = key;
    const struct bounds *bounds = item;
    if (bounds->end <= probe->address)
        return 1;
    *probe->lowest = item;
    return probe->address < bounds->start ? -1 : 0;
}

static void *first_ending_after(void *const *tree, uint64_t address)
{
    const void *lowest = NULL;
    tfind(&(struct probe){address, &lowest}, tree, compare_probe);
    return (void *)lowest;
}

static void *item_at(void *const *tree, uint64_t address)
{
    struct bounds *item = first_ending_after(tree, address);
    return item && item->start <= address ? item : NULL;
}

struct address_space *address_space_create(void)
{
    return calloc(1, sizeof(struct address_space));
}

static void destroy_piece(void *item)
{
    struct code_piece *piece = item;
    vector_deinit(&piece->tenants);
    free(piece);
}

void address_space_destroy(struct address_space *space)
{
    if (!space)
        return;
    tdestroy(space->mappings, free);
    tdestroy(space->pieces, destroy_piece);
    vector_foreach (node, &space->unplaced)
        free(*node);
    vector_deinit(&space->unplaced);
    vector_deinit(&space->code);
    free(space);
}

static struct mapping_node *copy_mapping(const struct tracked_mapping *mapping)
{
    const char *path = mapping->path ? mapping->path : "";
    const char *build_id = mapping->build_id ? mapping->build_id : "";
    size_t path_size = strlen(path) + 1;
    size_t id_size = strlen(build_id) + 1;
    struct mapping_node *node = malloc(sizeof *node + path_size + id_size);
    if (!node)
        return NULL;
    node->mapping = *mapping;
    node->mapping.path = memcpy(node->strings, path, path_size);
    node->mapping.build_id = memcpy(node->strings + path_size, build_id, id_size);
    return node;
}

static void drop_front(struct tracked_mapping *mapping, uint64_t start)
{
    if (mapping->path[0])
        mapping->offset += start - mapping->start;
    mapping->start = start;
}

static struct error *punch_hole(struct address_space *space, struct mapping_node *node, struct bounds hole)
{
    struct mapping_node *rest = copy_mapping(&node->mapping);
    if (!rest)
        return error_no_memory();
    drop_front(&rest->mapping, hole.end);
    node->mapping.end = hole.start;
    if (tsearch(rest, &space->mappings, compare_bounds))
        return NULL;
    node->mapping.end = rest->mapping.end;
    free(rest);
    return error_no_memory();
}

struct error *address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    struct mapping_node *node;
    while (start < end && (node = first_ending_after(&space->mappings, start)) && node->mapping.start < end) {
        bool keeps_front = node->mapping.start<start, keeps_back = node->mapping.end> end;
        if (keeps_front && keeps_back)
            return punch_hole(space, node, (struct bounds){start, end});
        if (keeps_front) {
            node->mapping.end = start;
        } else if (keeps_back) {
            drop_front(&node->mapping, end);
        } else {
            tdelete(node, &space->mappings, compare_bounds);
            free(node);
        }
    }
    return NULL;
}

// Takes the node unless it fails.
static struct error *add_unplaced(struct address_space *space, struct mapping_node *node)
{
    vector_foreach (known, &space->unplaced) {
        if (strings_are_equal((*known)->mapping.path, node->mapping.path) &&
            strings_are_equal((*known)->mapping.build_id, node->mapping.build_id)) {
            free(*known);
            *known = node;
            return NULL;
        }
    }
    return vector_push(&space->unplaced, node);
}

static struct error *add_placed(struct address_space *space, struct mapping_node *node)
{
    TRY(address_space_unmap(space, node->mapping.start, node->mapping.end));
    return tsearch(node, &space->mappings, compare_bounds) ? NULL : error_no_memory();
}

struct error *address_space_map(struct address_space *space, const struct tracked_mapping *mapping)
{
    bool is_placed = mapping->placement != UNPLACED;
    if (is_placed && mapping->start >= mapping->end)
        return NULL;
    struct mapping_node *node = copy_mapping(mapping);
    if (!node)
        return error_no_memory();
    struct error *error = is_placed ? add_placed(space, node) : add_unplaced(space, node);
    if (error)
        free(node);
    return error;
}

const struct tracked_mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    return item_at(&space->mappings, address);
}

const struct tracked_mapping *address_space_next(const struct address_space *space, uint64_t address)
{
    return first_ending_after(&space->mappings, address);
}

const struct tracked_mapping *address_space_unplaced(const struct address_space *space, size_t index)
{
    return index < space->unplaced.count ? &space->unplaced.items[index]->mapping : NULL;
}

// The piece starts with the tenants of `model`, which may be NULL. Returns NULL without memory.
static struct code_piece *add_piece(struct address_space *space, struct bounds bounds,
                                    const struct code_piece *model)
{
    struct code_piece *piece = calloc(1, sizeof *piece);
    if (!piece)
        return NULL;
    piece->bounds = bounds;
    // Most pieces only ever have one tenant.
    piece->tenants.count = model ? model->tenants.count : 0;
    piece->tenants.capacity = piece->tenants.count + 1;
    piece->tenants.items = calloc(piece->tenants.capacity, sizeof(struct tenant));
    if (!piece->tenants.items || !tsearch(piece, &space->pieces, compare_bounds)) {
        destroy_piece(piece);
        return NULL;
    }
    if (model)
        memcpy(piece->tenants.items, model->tenants.items, model->tenants.count * sizeof(struct tenant));
    return piece;
}

static struct error *split_piece_at(struct address_space *space, uint64_t address)
{
    struct code_piece *piece = item_at(&space->pieces, address);
    if (!piece || piece->bounds.start == address)
        return NULL;
    struct bounds back = {address, piece->bounds.end};
    piece->bounds.end = address;
    if (add_piece(space, back, piece))
        return NULL;
    piece->bounds.end = back.end;
    return error_no_memory();
}

static struct error *move_in(struct address_space *space, struct code_piece *piece, size_t index)
{
    struct tracked_code *code = &space->code.items[index];
    TRY(vector_make_room(&piece->tenants, sizeof(struct tenant)));
    struct tenant *tenants = piece->tenants.items;
    size_t place = piece->tenants.count++;
    for (; place > 0 && tenants[place - 1].born > code->born; place--) {
        tenants[place] = tenants[place - 1];
        code->died = MIN(code->died, tenants[place].born);
    }
    tenants[place] = (struct tenant){code->born, index};
    if (place > 0) {
        struct tracked_code *earlier = &space->code.items[tenants[place - 1].code];
        earlier->died = MIN(earlier->died, code->born);
    }
    return NULL;
}

struct error *address_space_add_code(struct address_space *space, const struct tracked_code *code)
{
    struct tracked_code added = *code;
    added.died = UINT64_MAX;
    if (added.start >= added.end)
        return NULL;
    TRY(split_piece_at(space, added.start));
    TRY(split_piece_at(space, added.end));
    TRY(vector_push(&space->code, added));
    for (uint64_t address = added.start; address < added.end;) {
        struct code_piece *piece = first_ending_after(&space->pieces, address);
        if (!piece || piece->bounds.start > address) {
            uint64_t end = piece ? MIN(piece->bounds.start, added.end) : added.end;
            piece = add_piece(space, (struct bounds){address, end}, NULL);
        }
        if (!piece)
            return error_no_memory();
        TRY(move_in(space, piece, space->code.count - 1));
        address = piece->bounds.end;
    }
    return NULL;
}

static struct tracked_code *find_code(const struct address_space *space, uint64_t address, uint64_t time)
{
    const struct code_piece *piece = item_at(&space->pieces, address);
    const struct tenant *tenant = piece ? vector_floor(&piece->tenants, time) : NULL;
    struct tracked_code *code = tenant ? &space->code.items[tenant->code] : NULL;
    return code && (time < code->died || code->died == UINT64_MAX) ? code : NULL;
}

const struct tracked_code *address_space_code_at(const struct address_space *space, uint64_t address,
                                                 uint64_t time)
{
    return find_code(space, address, time);
}

void address_space_end_code(struct address_space *space, uint64_t address, uint64_t time)
{
    struct tracked_code *code = find_code(space, address, time);
    if (code)
        code->died = time;
}
