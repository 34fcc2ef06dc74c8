#include "heap/heap_walk.h"

#include "contracts/reader.h"
#include "heap/heap_window.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum {
    PAGE_SIZE = 4096,
    HEADER_SIZE = 2 * OBJECT_WORD, // the MethodTable, and the number of components
    BATCH_SIZE = 512,
    CACHE_BITS = 15,
    CACHE_SIZE = 1 << CACHE_BITS,
    MAX_DAMAGE = 4096,
    BYTES_PER_WALKER = 1 << 24,
    PREFETCH_DISTANCE = 1024,
};

// Walkers hold the target to change this.
struct walk {
    struct runtime *runtime;
    const struct gc_heap *heap;
    const struct heap_visitor *visitor;
    struct walk_report *report;
    uint64_t mark_bits;
    size_t next_range;
    struct error *failure;
};

struct walker {
    struct walk *walk;
    unsigned number;
    pthread_t thread;
    const struct heap_range *range;
    size_t batch_count;
    struct heap_object batch[BATCH_SIZE];
    // The sizes are here too, since the next object's address waits for them.
    struct cached_type {
        uint64_t method_table;
        uint32_t base_size;
        uint32_t component_size;
        const struct object_type *type;
    } types[CACHE_SIZE];
    size_t type_count;
    struct heap_window window;
};

static bool is_in_window(const struct walker *walker, uint64_t address)
{
    return heap_window_holds(&walker->window, address, HEADER_SIZE);
}

// The type's entry, or the empty one that it would have.
static struct cached_type *cache_entry(struct walker *walker, uint64_t method_table)
{
    size_t index = (method_table * 0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
    while (walker->types[index].method_table != method_table && walker->types[index].method_table)
        index = (index + 1) % CACHE_SIZE;
    return &walker->types[index];
}

// Does nothing if there is no such type.
static struct error *learn_type(struct walker *walker, uint64_t method_table)
{
    HOLD_TARGET(walker->walk->runtime->target);
    const struct object_type *type;
    struct error *error = object_type_find(walker->walk->runtime, method_table, &type);
    if (error)
        return error_unless_fatal(error);
    if (++walker->type_count > CACHE_SIZE * 3 / 4) {
        memset(walker->types, 0, sizeof walker->types);
        walker->type_count = 1;
    }
    *cache_entry(walker, method_table) =
        (struct cached_type){method_table, type->base_size, type->component_size, type};
    return NULL;
}

// Gives a NULL type, and the kind of damage, if no object is there.
static struct error *read_object(struct walker *walker, uint64_t address, uint64_t limit,
                                 struct heap_object *object, struct heap_damage *damage)
{
    *object = (struct heap_object){address};
    damage->kind = DAMAGE_MISSING;
    if (!is_in_window(walker, address))
        TRY(heap_window_move(&walker->window, walker->walk->runtime->target, address, HEADER_SIZE,
                             walker->range->end));
    if (!is_in_window(walker, address))
        return NULL;
    const uint8_t *header = heap_window_at(&walker->window, address);
    uint64_t method_table = decode_uint(header, OBJECT_WORD, false) & ~walker->walk->mark_bits;
    damage->kind = DAMAGE_NO_TYPE;
    if (method_table >= PAGE_SIZE && !cache_entry(walker, method_table)->type)
        TRY(learn_type(walker, method_table));
    const struct cached_type *entry = cache_entry(walker, method_table);
    if (!entry->type)
        return NULL;
    damage->kind = DAMAGE_TOO_LARGE;
    object->size =
        object_size(entry->type, (uint32_t)decode_uint(header + OBJECT_WORD, sizeof(uint32_t), false));
    object->type = object_end(object) <= limit ? entry->type : NULL;
    return NULL;
}

static struct error *flush(struct walker *walker)
{
    const struct heap_visitor *visitor = walker->walk->visitor;
    size_t count = walker->batch_count;
    walker->batch_count = 0;
    return count ? visitor->visit(visitor->context, walker->number, walker->range, walker->batch, count)
                 : NULL;
}

// Takes objects for as long as all is as usual, and returns where it stopped.
static uint64_t take_known_objects(struct walker *walker, uint64_t address, uint64_t limit)
{
    if (!is_in_window(walker, address))
        return address;
    const uint8_t *data = walker->window.bytes.data;
    const uint64_t start = walker->window.start;
    const uint64_t last = MIN(limit - 1, start + walker->window.bytes.size - HEADER_SIZE);
    const uint64_t mask = ~walker->walk->mark_bits;
    size_t count = walker->batch_count;
    while (address <= last && count < BATCH_SIZE) {
        const uint8_t *header = data + (address - start);
        __builtin_prefetch(header + PREFETCH_DISTANCE);
        uint64_t method_table = decode_uint(header, OBJECT_WORD, false) & mask;
        const struct cached_type *entry = cache_entry(walker, method_table);
        uint64_t size = entry->base_size +
                        entry->component_size * decode_uint(header + OBJECT_WORD, sizeof(uint32_t), false);
        struct heap_object object = {address, size, entry->type};
        // An empty entry has no size.
        if (size < MIN_OBJECT_SIZE || object_end(&object) > limit)
            break;
        walker->batch[count++] = object;
        address = object_end(&object);
    }
    walker->batch_count = count;
    return address;
}

// A word can look like an object's start by chance, but seldom with another where that object would end.
static struct error *find_sound_object(struct walker *walker, uint64_t limit, uint64_t *address)
{
    struct heap_damage ignored;
    for (; *address < limit; *address += OBJECT_WORD) {
        struct heap_object first;
        struct heap_object second;
        TRY(read_object(walker, *address, limit, &first, &ignored));
        if (!first.type && ignored.kind == DAMAGE_MISSING)
            *address += PAGE_SIZE - *address % PAGE_SIZE - OBJECT_WORD;
        if (!first.type)
            continue;
        if (object_end(&first) == limit)
            return NULL;
        TRY(read_object(walker, object_end(&first), limit, &second, &ignored));
        if (second.type)
            return NULL;
    }
    *address = limit;
    return NULL;
}

static struct error *report_damage(struct walk *walk, struct heap_damage damage)
{
    HOLD_TARGET(walk->runtime->target);
    walk->report->skipped_bytes += damage.end - damage.start;
    return walk->report->damage.count < MAX_DAMAGE ? vector_push(&walk->report->damage, damage) : NULL;
}

static struct error *walk_between_gaps(struct walker *walker, uint64_t address, uint64_t limit)
{
    while (address < limit) {
        address = take_known_objects(walker, address, limit);
        if (walker->batch_count == BATCH_SIZE) {
            TRY(flush(walker));
            continue;
        }
        if (address == limit)
            break;
        struct heap_object object;
        struct heap_damage damage = {address, address + OBJECT_WORD};
        TRY(read_object(walker, address, limit, &object, &damage));
        if (object.type) {
            walker->batch[walker->batch_count++] = object;
        } else {
            TRY(find_sound_object(walker, limit, &damage.end));
            TRY(report_damage(walker->walk, damage));
        }
        address = object.type ? object_end(&object) : damage.end;
    }
    return NULL;
}

static struct error *walk_range(struct walker *walker)
{
    const struct heap_range *range = walker->range;
    const struct gc_heap *heap = walker->walk->heap;
    const struct heap_gap *before = vector_floor(&heap->gaps, range->start - 1);
    uint64_t address = range->start;
    for (size_t i = before ? (size_t)(before - heap->gaps.items) + 1 : 0; i < heap->gaps.count; i++) {
        const struct heap_gap *gap = &heap->gaps.items[i];
        if (gap->start >= range->end)
            break;
        TRY(walk_between_gaps(walker, address, gap->start));
        address = MAX(address, gap->end);
    }
    TRY(walk_between_gaps(walker, address, range->end));
    return flush(walker);
}

static bool is_wanted(const struct heap_visitor *visitor, const struct heap_range *range)
{
    return range->end > visitor->start && range->start < visitor->end;
}

// Consumes `error`, that of the range before.
static bool take_range(struct walker *walker, struct error *error)
{
    struct walk *walk = walker->walk;
    HOLD_TARGET(walk->runtime->target);
    if (!error && walk->visitor->activity)
        error = target_progress(walk->runtime->target, walk->visitor->activity, walk->next_range,
                                walk->heap->ranges.count);
    if (walk->failure)
        error_destroy(error);
    else
        walk->failure = error;
    while (!walk->failure && walk->next_range < walk->heap->ranges.count) {
        walker->range = &walk->heap->ranges.items[walk->next_range++];
        if (is_wanted(walk->visitor, walker->range))
            return true;
    }
    return false;
}

static void *run_walker(void *walker)
{
    for (struct error *error = NULL; take_range(walker, error);)
        error = walk_range(walker);
    return NULL;
}

// Only a dump is read by our own code alone, and without copies.
static unsigned count_walkers(const struct walk *walk)
{
    cpu_set_t cpus;
    if (!walk->visitor->is_parallel || !target_about(walk->runtime->target)->core_path ||
        sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    uint64_t bytes = 0;
    vector_foreach (range, &walk->heap->ranges)
        bytes += is_wanted(walk->visitor, range) ? range->end - range->start : 0;
    return (unsigned)MIN(MIN((uint64_t)CPU_COUNT(&cpus), MAX_WALKERS), bytes / BYTES_PER_WALKER + 1);
}

struct error *heap_walk(struct runtime *runtime, const struct gc_heap *heap,
                        const struct heap_visitor *visitor, struct walk_report *report)
{
    READER(in, runtime);
    struct walk walk = {runtime, heap, visitor, report, layout_value(&in, Global_ObjectToMethodTableUnmask)};
    TRY(reader_finish(&in));
    unsigned count = count_walkers(&walk);
    CLEANUP(free_pointer) struct walker *walkers = calloc(count, sizeof *walkers);
    if (!walkers)
        return error_no_memory();
    for (unsigned i = 0; i < count; i++) {
        walkers[i].walk = &walk;
        walkers[i].number = i;
    }
    // The debugger's signals are not for our threads. If one cannot start, the others do its share.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    unsigned started = 1;
    while (started < count &&
           pthread_create(&walkers[started].thread, NULL, run_walker, &walkers[started]) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    run_walker(walkers);
    while (--started)
        pthread_join(walkers[started].thread, NULL);
    vector_sort(&report->damage);
    return walk.failure;
}

void walk_report_deinit(struct walk_report *report)
{
    vector_deinit(&report->damage);
}

static struct error *keep_holder(void *context, unsigned walker, const struct heap_range *range,
                                 const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    struct heap_object *wanted = context;
    const struct heap_object *before =
        wanted->type ? NULL : sorted_floor(objects, count, sizeof *objects, wanted->address);
    if (before && wanted->address < object_end(before))
        *wanted = *before;
    return NULL;
}

struct error *heap_object_at(struct runtime *runtime, const struct gc_heap *heap, uint64_t address,
                             struct heap_object *object, struct walk_report *report)
{
    *object = (struct heap_object){address};
    return heap_walk(runtime, heap, &(struct heap_visitor){keep_holder, object, false, address, address + 1},
                     report);
}
