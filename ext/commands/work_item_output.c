#include "commands/work_item_output.h"

#include "base/cleanup.h"

void work_listing_deinit(struct work_listing *listing)
{
    task_reader_deinit(&listing->reader);
    vector_deinit(&listing->queues);
    vector_deinit(&listing->items);
}

static struct error *describe(struct task_reader *reader, struct work_item *item)
{
    struct value value;
    struct async_site *site;
    enum task_role role;
    TRY(value_of_object(reader->runtime, item->address, &value));
    item->type = value.type;
    item->name = value.type->name;
    TRY(task_role_of(reader, value.type, &role));
    item->is_task = role_is_awaitable(role) && role != ROLE_POOLED_BOX;
    struct error *error = work_item_site(reader, item->address, &site);
    if (site) {
        item->method = site->method;
        item->name = site->method ? site->method : site->name;
    }
    return error;
}

struct error *work_listing_read(struct work_listing *listing, struct writer *out)
{
    struct runtime *runtime = listing->reader.runtime;
    CLEANUP(vector_deinit) address_list addresses = {0};
    struct error *error =
        error_context(work_queues_list(runtime, &listing->queues), "cannot list the thread pool's queues");
    TRY(listing->queues.count ? out_tolerate(out, error) : error);
    TRY(out_tolerate(out, work_queues_find_owners(runtime, &listing->queues)));
    vector_foreach (queue, &listing->queues) {
        uint64_t length = 0;
        addresses.count = 0;
        TRY(out_tolerate(out, work_queue_read(runtime, queue, &length, &addresses)));
        vector_foreach (address, &addresses) {
            struct work_item item = {*address, queue, .name = "<unreadable>"};
            TRY(out_tolerate(out, describe(&listing->reader, &item)));
            TRY(vector_push(&listing->items, item));
        }
    }
    return NULL;
}

void work_item_put(struct writer *out, const struct work_item *item)
{
    static const char *const queues[] = {
        [QUEUE_HIGH_PRIORITY] = "high-priority",
        [QUEUE_GLOBAL] = "global",
        [QUEUE_LOW_PRIORITY] = "low-priority",
        [QUEUE_ASSIGNABLE] = "assignable",
        [QUEUE_LOCAL] = "local",
    };
    out_begin_object(out, NULL);
    out_address(out, "address", NULL, item->address);
    out_string(out, "queue", NULL, queues[item->queue->kind]);
    if (item->queue->os_id)
        out_number(out, "os_id", NULL, item->queue->os_id);
    else
        out_null(out, "os_id");
    out_string(out, "kind", NULL, item->is_task ? "task" : "work");
    out_string(out, "type", NULL, item->type ? item->type->name : NULL);
    out_string(out, "method", NULL, item->method);
    out_end(out);
}

struct total {
    uint64_t count;
    const struct work_item *item;
};

static int compare_items(const void *first, const void *second)
{
    const struct work_item *a = first;
    const struct work_item *b = second;
    return a->is_task != b->is_task ? b->is_task - a->is_task : strcmp(a->name, b->name);
}

static int compare_totals(const void *first, const void *second)
{
    const struct total *a = first;
    const struct total *b = second;
    if (a->item->is_task == b->item->is_task && a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return compare_items(a->item, b->item);
}

struct error *work_listing_put_statistics(struct work_listing *listing, struct writer *out)
{
    CLEANUP(vector_deinit) VECTOR(struct total) totals = {0};
    if (listing->items.count)
        qsort(listing->items.items, listing->items.count, sizeof(struct work_item), compare_items);
    vector_foreach (item, &listing->items) {
        if (!totals.count || compare_items(item, item - 1) != 0)
            TRY(vector_push(&totals, (struct total){0, item}));
        totals.items[totals.count - 1].count++;
    }
    if (totals.count)
        qsort(totals.items, totals.count, sizeof(struct total), compare_totals);
    else
        out_line(out, "No queued work items.");
    size_t sum = 0;
    out_begin_array(out, "statistics");
    vector_foreach (total, &totals) {
        bool is_task = total->item->is_task;
        out_begin_object(out, NULL);
        out_number(out, "count", NULL, total->count);
        out_string(out, "kind", NULL, is_task ? "task" : "work");
        out_string(out, "name", NULL, total->item->name);
        out_end(out);
        out_line(out, " %4zu %s  %s", (size_t)total->count, is_task ? "Task" : "Work", total->item->name);
        sum += total->count;
        if (total + 1 < totals.items + totals.count && total[1].item->is_task == is_task)
            continue;
        out_line(out, " ----");
        out_line(out, " %4zu", sum);
        out_blank_line(out);
        sum = 0;
    }
    out_end(out);
    out_number(out, "count", NULL, listing->items.count);
    return NULL;
}
