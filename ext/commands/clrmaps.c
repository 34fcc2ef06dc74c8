#include "base/cleanup.h"
#include "commands/command.h"
#include "commands/heap_output.h"
#include "commands/region_output.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { OPTION_SUMMARY, OPTION_KIND };

// The rows of the summary: the generations, the GC's free memory, and then the other kinds.
enum { GC_CLASSES = GENERATION_NONE + 1, CLASS_COUNT = GC_CLASSES + REGION_KIND_COUNT - 1 };

struct class_total {
    uint64_t regions;
    struct byte_counts bytes;
};

static unsigned class_of(const struct region_use *use)
{
    return use->kind == REGION_GC_HEAP ? use->generation : GC_CLASSES + use->kind - 1;
}

static struct region_use use_of(unsigned class)
{
    return class < GC_CLASSES ? (struct region_use){REGION_GC_HEAP, class} : (struct region_use)
    {
        class - GC_CLASSES + 1
    };
}

// Gives a bit for each class that the word names.
static struct error *parse_kind(const char *word, unsigned *classes)
{
    *classes = 0;
    for (unsigned class = 0; class < CLASS_COUNT; class ++) {
        struct region_use use = use_of(class);
        if (!word || strcasecmp(word, region_kind_name(use.kind)) == 0 ||
            (class == GENERATION_NONE && strcasecmp(word, region_generation_name(&use)) == 0))
            *classes |= 1U << class;
    }
    if (*classes)
        return NULL;
    unsigned skipped;
    CLEANUP(error_cleanup) struct error *error = generation_parse(word, &skipped);
    if (!error) {
        *classes = ~skipped;
        return NULL;
    }
    CLEANUP(text_deinit) struct text kinds = {0};
    for (unsigned kind = 0; kind < REGION_KIND_COUNT; kind++)
        text_printf(&kinds, "%s, ", region_kind_name(kind));
    return error_new(ERROR_USAGE,
                     "'%s' is no kind of region. They are %sand for a part of the GC heap gen0, gen1, gen2, "
                     "large, pinned, frozen and free",
                     word, text_string(&kinds));
}

struct size_cells {
    char text[3 * 24];
};

// Puts the sizes in JSON, and gives them for a line of text.
static struct size_cells put_sizes(struct writer *out, const struct memory_map *map, struct byte_counts bytes)
{
    out_number(out, "reserved", NULL, bytes.reserved);
    out_number(out, "committed", NULL, bytes.committed);
    char resident[24] = "-";
    if (map->has_resident) {
        out_number(out, "resident", NULL, bytes.resident);
        snprintf(resident, sizeof resident, "%" PRIu64, bytes.resident);
    } else {
        out_null(out, "resident");
    }
    struct size_cells cells;
    snprintf(cells.text, sizeof cells.text, "%13" PRIu64 " %12" PRIu64 " %12s", bytes.reserved,
             bytes.committed, resident);
    return cells;
}

static struct error *put_regions(struct writer *out, const struct memory_map *map, unsigned classes)
{
    CLEANUP(text_deinit) struct text details = {0};
    out_heading(out, "%-16s %-16s %13s %12s %12s %-14s Details", "Start", "End", "Reserved", "Committed",
                "Resident", "Kind");
    out_begin_array(out, "regions");
    vector_foreach (region, &map->regions) {
        if (!(classes >> class_of(&region->use) & 1))
            continue;
        details.length = 0;
        region_details_append(region, &details);
        out_begin_object(out, NULL);
        region_put_members(out, region);
        struct size_cells sizes = put_sizes(out, map, region->bytes);
        out_end(out);
        out_line(out, "%016" PRIx64 " %016" PRIx64 " %s %-*s%s", region->start, region->end, sizes.text,
                 details.length ? 15 : 0, region_kind_name(region->use.kind), text_string(&details));
        TRY(out_stream(out));
    }
    out_end(out);
    out_blank_line(out);
    return text_error(&details);
}

static void add_region(struct class_total *total, const struct region *region)
{
    total->regions++;
    total->bytes.reserved += region->bytes.reserved;
    total->bytes.committed += region->bytes.committed;
    total->bytes.resident += region->bytes.resident;
}

static void put_row(struct writer *out, const struct memory_map *map, const char *kind,
                    const char *generation, const struct class_total *total)
{
    out_number(out, "count", NULL, total->regions);
    struct size_cells sizes = put_sizes(out, map, total->bytes);
    out_line(out, "%-14s %-6s %7" PRIu64 " %s", kind, generation ? generation : "", total->regions,
             sizes.text);
}

static void put_summary(struct writer *out, const struct memory_map *map, unsigned classes)
{
    struct class_total totals[CLASS_COUNT] = {0};
    struct class_total all = {0};
    vector_foreach (region, &map->regions) {
        if (classes >> class_of(&region->use) & 1) {
            add_region(&totals[class_of(&region->use)], region);
            add_region(&all, region);
        }
    }
    out_heading(out, "%-21s %7s %13s %12s %12s", "Kind", "Regions", "Reserved", "Committed", "Resident");
    out_begin_array(out, "summary");
    for (unsigned class = 0; class < CLASS_COUNT; class ++) {
        struct region_use use = use_of(class);
        if (!totals[class].regions)
            continue;
        out_begin_object(out, NULL);
        out_string(out, "kind", NULL, region_kind_name(use.kind));
        out_string(out, "generation", NULL, region_generation_name(&use));
        put_row(out, map, region_kind_name(use.kind), region_generation_name(&use), &totals[class]);
        out_end(out);
    }
    out_end(out);
    out_begin_object(out, "total");
    put_row(out, map, "Total", NULL, &all);
    out_end(out);
}

static void put_repeated(struct writer *out, const struct memory_map *map)
{
    out_begin_object(out, "second_views");
    struct size_cells sizes = put_sizes(out, map, map->repeated);
    out_end(out);
    if (map->repeated.reserved)
        out_line(out, "%-29s %s", "Second views, not counted", sizes.text);
}

static struct error *run_clrmaps(struct invocation *call)
{
    unsigned classes;
    struct runtime *runtime;
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    TRY(parse_kind(call->option_values[OPTION_KIND], &classes));
    TRY(invocation_runtime(call, &runtime));
    TRY(memory_map_read(runtime, true, &map));
    TRY(memory_map_put_warnings(call->out, &map));
    if (!call->option_values[OPTION_SUMMARY])
        TRY(put_regions(call->out, &map, classes));
    put_summary(call->out, &map, classes);
    if (!call->option_values[OPTION_KIND])
        put_repeated(call->out, &map);
    if (target_about(runtime->target)->core_path)
        out_line(call->out, "A dump can leave out memory, so reserved and committed bytes may be too low.");
    return NULL;
}

const struct command clrmaps_command = {
    .name = "clrmaps",
    .spelling = "ClrMaps",
    .summary = "Show what each region of the process's memory is used for",
    .description = "Lists every region with its reserved, committed and, in a live process,\n"
                   "resident bytes, and sums them by kind: gc-heap, gc-bookkeeping, handle-table,\n"
                   "loader-heap, code-heap, stubs, managed-image, native-image, thread-stack,\n"
                   "malloc-arena and other. Memory that W^X maps twice is counted once.",
    .options =
        {
            [OPTION_SUMMARY] = {"summary", "only the totals of each kind"},
            [OPTION_KIND] = {"kind", "only regions of this kind or generation", .value_name = "K"},
        },
    .examples = {"clrmaps -summary", "clrmaps -kind malloc-arena", "clrmaps -kind gen2"},
    .run = run_clrmaps,
};
