#include "heap/heap_lanes.h"

#include "base/cleanup.h"

enum {
    PAGE_SIZE = 4096,
    HEADER_SIZE = 2 * OBJECT_WORD, // the MethodTable, and the number of components
    CACHE_SIZE = 1 << TYPE_CACHE_BITS,
    MAX_DAMAGE = 4096,
    MAX_TRIED_SIZE = 256 << 20,
    PREFETCH_DISTANCE = 512,
};

static bool is_in_window(const struct lane *lane, uint64_t address)
{
    return heap_window_holds(&lane->window, address, HEADER_SIZE);
}

// The type's entry, or the empty one that it would have.
static struct cached_type *cache_entry(struct heap_lanes *lanes, uint64_t method_table)
{
    size_t index = (method_table * 0x9e3779b97f4a7c15) >> (64 - TYPE_CACHE_BITS);
    while (lanes->types[index].method_table != method_table && lanes->types[index].method_table)
        index = (index + 1) % CACHE_SIZE;
    return &lanes->types[index];
}

struct error *heap_lanes_hand_over(struct heap_lanes *lanes)
{
    while (lanes->type_count) {
        struct cached_type *entry = &lanes->types[lanes->used[--lanes->type_count]];
        if (lanes->visitor->totals && entry->count)
            TRY(totals_add(lanes->visitor->totals,
                           (struct type_total){entry->bytes, entry->count, entry->type}));
        *entry = (struct cached_type){0};
    }
    return NULL;
}

// Does nothing if there is no such type.
static struct error *learn_type(struct heap_lanes *lanes, uint64_t method_table)
{
    HOLD_TARGET(lanes->runtime->target);
    const struct object_type *type;
    struct error *error = object_type_find(lanes->runtime, method_table, &type);
    if (error)
        return error_unless_fatal(error);
    if (lanes->type_count == CACHE_SIZE * 3 / 4)
        TRY(heap_lanes_hand_over(lanes));
    struct cached_type *entry = cache_entry(lanes, method_table);
    *entry = (struct cached_type){method_table, type->base_size, type->component_size, type};
    lanes->used[lanes->type_count++] = (uint16_t)(entry - lanes->types);
    return NULL;
}

// Gives a NULL type, and the kind of damage, if no object is there.
static struct error *read_object(struct heap_lanes *lanes, struct lane *lane, uint64_t address,
                                 struct heap_object *object, struct heap_damage *damage)
{
    *object = (struct heap_object){address};
    damage->kind = DAMAGE_MISSING;
    if (!is_in_window(lane, address))
        TRY(heap_window_move(&lane->window, lanes->runtime->target, address, HEADER_SIZE, lane->range->end));
    if (!is_in_window(lane, address))
        return NULL;
    const uint8_t *header = heap_window_at(&lane->window, address);
    uint64_t method_table = decode_uint(header, OBJECT_WORD, false) & ~lanes->mark_bits;
    damage->kind = DAMAGE_NO_TYPE;
    if (method_table >= PAGE_SIZE && !cache_entry(lanes, method_table)->type)
        TRY(learn_type(lanes, method_table));
    const struct cached_type *entry = cache_entry(lanes, method_table);
    if (!entry->type)
        return NULL;
    damage->kind = DAMAGE_TOO_LARGE;
    object->size =
        object_size(entry->type, (uint32_t)decode_uint(header + OBJECT_WORD, sizeof(uint32_t), false));
    object->type = object_end(object) <= lane->limit ? entry->type : NULL;
    return NULL;
}

static struct error *flush(const struct heap_lanes *lanes, struct lane *lane)
{
    const struct heap_visitor *visitor = lanes->visitor;
    size_t count = lane->batch_count;
    lane->batch_count = 0;
    return count && visitor->visit
               ? visitor->visit(visitor->context, lanes->walker, lane->range, lane->batch, count)
               : NULL;
}

// What the inner loop keeps of a lane.
struct stride {
    uint64_t address;
    uint64_t end; // of the addresses whose headers are in the window, and before the limit
    uint64_t limit;
    const uint8_t *header;
    struct heap_object *next;
};

static inline bool take_known_object(struct heap_lanes *lanes, struct stride *stride, uint64_t mask)
{
    if (stride->address >= stride->end)
        return false;
    __builtin_prefetch(stride->header + PREFETCH_DISTANCE);
    struct cached_type *entry = cache_entry(lanes, decode_uint(stride->header, OBJECT_WORD, false) & mask);
    uint64_t components = decode_uint(stride->header + OBJECT_WORD, sizeof(uint32_t), false);
    struct heap_object object = {stride->address, entry->base_size + entry->component_size * components,
                                 entry->type};
    uint64_t padded = (object.size + OBJECT_WORD - 1) & -(uint64_t)OBJECT_WORD;
    // An empty entry has no size.
    if (object.size < MIN_OBJECT_SIZE || stride->address + padded > stride->limit)
        return false;
    *stride->next++ = object;
    entry->count++;
    entry->bytes += object.size;
    stride->address += padded;
    stride->header += padded;
    return true;
}

// Takes objects from `count` lanes in turn for as long as all is as usual. Returns the lane that needs care.
__attribute__((always_inline)) static inline struct lane *
take_known_objects(struct heap_lanes *lanes, struct lane *first, unsigned count)
{
    const uint64_t mask = ~lanes->mark_bits;
    struct stride strides[MAX_LANES];
    struct lane *stopped = first;
    for (unsigned i = 0; i < count; i++) {
        struct lane *lane = &first[i];
        if (!is_in_window(lane, lane->address))
            return lane;
        strides[i] = (struct stride){
            lane->address, MIN(lane->limit, lane->window.start + lane->window.bytes.size - HEADER_SIZE + 1),
            lane->limit, heap_window_at(&lane->window, lane->address), lane->batch + lane->batch_count};
        stopped = lane->batch_count > stopped->batch_count ? lane : stopped;
    }
    bool is_usual = true;
    for (size_t rounds = LANE_BATCH_SIZE - stopped->batch_count; rounds && is_usual; rounds--) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < count; i++) {
            if (!take_known_object(lanes, &strides[i], mask)) {
                is_usual = false;
                stopped = &first[i];
                break;
            }
        }
    }
    for (unsigned i = 0; i < count; i++) {
        first[i].address = strides[i].address;
        first[i].batch_count = (size_t)(strides[i].next - first[i].batch);
    }
    return stopped;
}

// Moves to the last word of what is missing. One damaged word can make a range span terabytes, which are too
// many to try page by page.
static struct error *pass_missing(struct heap_lanes *lanes, const struct lane *lane, uint64_t *address)
{
    uint64_t next = *address + PAGE_SIZE - *address % PAGE_SIZE;
    if (lane->limit - *address > MAX_TRIED_SIZE) {
        HOLD_TARGET(lanes->runtime->target);
        const struct mapping_list *mappings;
        TRY(target_mappings(lanes->runtime->target, &mappings));
        const struct mapping *before = vector_floor(&mappings->all, next);
        const struct mapping *all = mappings->all.items;
        size_t i = before ? (size_t)(before - all) : 0;
        while (i < mappings->all.count && (all[i].end <= next || all[i].is_inaccessible))
            i++;
        if (mappings->all.count)
            next = MAX(next, MIN(i < mappings->all.count ? all[i].start : UINT64_MAX, lane->limit));
    }
    *address = (next - 1) / OBJECT_WORD * OBJECT_WORD;
    return NULL;
}

// A word can look like an object's start by chance, but seldom with another where that object would end.
static struct error *find_sound_object(struct heap_lanes *lanes, struct lane *lane, uint64_t *address)
{
    struct heap_damage ignored;
    for (; *address < lane->limit; *address += OBJECT_WORD) {
        struct heap_object first;
        struct heap_object second;
        TRY(read_object(lanes, lane, *address, &first, &ignored));
        if (!first.type && ignored.kind == DAMAGE_MISSING)
            TRY(pass_missing(lanes, lane, address));
        if (!first.type)
            continue;
        if (object_end(&first) == lane->limit)
            return NULL;
        TRY(read_object(lanes, lane, object_end(&first), &second, &ignored));
        if (second.type)
            return NULL;
    }
    *address = lane->limit;
    return NULL;
}

static struct error *report_damage(struct heap_lanes *lanes, struct heap_damage damage)
{
    HOLD_TARGET(lanes->runtime->target);
    lanes->report->skipped_bytes += damage.end - damage.start;
    return lanes->report->damage.count < MAX_DAMAGE ? vector_push(&lanes->report->damage, damage) : NULL;
}

static void find_limit(const struct gc_heap *heap, struct lane *lane)
{
    bool has_gap = lane->next_gap < heap->gaps.count;
    lane->limit = has_gap ? MIN(heap->gaps.items[lane->next_gap].start, lane->range->end) : lane->range->end;
}

void lane_begin(const struct heap_lanes *lanes, struct lane *lane, const struct heap_range *range)
{
    const struct heap_gap *before = vector_floor(&lanes->heap->gaps, range->start - 1);
    lane->range = range;
    lane->address = range->start;
    lane->next_gap = before ? (size_t)(before - lanes->heap->gaps.items) + 1 : 0;
    find_limit(lanes->heap, lane);
}

static struct error *pass_limit(struct heap_lanes *lanes, struct lane *lane)
{
    if (lane->limit == lane->range->end) {
        TRY(flush(lanes, lane));
        lane->range = NULL;
        return NULL;
    }
    uint64_t gap_end = lanes->heap->gaps.items[lane->next_gap++].end;
    lane->address = MAX(lane->address, gap_end);
    find_limit(lanes->heap, lane);
    return NULL;
}

static struct error *take_unusual_step(struct heap_lanes *lanes, struct lane *lane)
{
    if (lane->batch_count == LANE_BATCH_SIZE)
        return flush(lanes, lane);
    if (lane->address >= lane->limit)
        return pass_limit(lanes, lane);
    struct heap_object object;
    struct heap_damage damage = {lane->address, lane->address + OBJECT_WORD};
    TRY(read_object(lanes, lane, lane->address, &object, &damage));
    if (object.type) {
        struct cached_type *entry = cache_entry(lanes, object.type->method_table);
        entry->count++;
        entry->bytes += object.size;
        lane->batch[lane->batch_count++] = object;
    } else {
        TRY(find_sound_object(lanes, lane, &damage.end));
        TRY(report_damage(lanes, damage));
    }
    lane->address = object.type ? object_end(&object) : damage.end;
    return NULL;
}

struct error *heap_lanes_step(struct heap_lanes *lanes)
{
    return take_unusual_step(lanes, take_known_objects(lanes, lanes->lanes, 1));
}

struct error *heap_lanes_run(struct heap_lanes *lanes)
{
    struct lane *busy = NULL;
    unsigned count = 0;
    for (struct lane *lane = lanes->lanes; lane < lanes->lanes + MAX_LANES; lane++) {
        busy = lane->range ? lane : busy;
        count += lane->range != NULL;
    }
    for (struct lane *stopped = busy; stopped && stopped->range;) {
        stopped = count == MAX_LANES ? take_known_objects(lanes, lanes->lanes, MAX_LANES)
                                     : take_known_objects(lanes, busy, 1);
        TRY(take_unusual_step(lanes, stopped));
    }
    return NULL;
}
