// Each frame is an svg element of its own, which clips its label, and is placed in percent of the window.
#include "base/cleanup.h"
#include "base/hash.h"
#include "output/escape.h"
#include "output/profile_writers.h"

#include <inttypes.h>

extern const char flame_graph_script[]; // flame_graph.js

enum {
    ROW_HEIGHT = 17,
    HEADER_HEIGHT = 92,
    LEGEND_STEP = 90,
    SHADES = 3,
    MAX_FRAMES = 20000, // browsers get slow beyond
    MAX_LEVELS = 4000,
    MAX_UPRIGHT_LEVELS = 48, // a taller graph hangs from its root, which would be off the first screen
};

static const double labelled_share = 0.015;

static const struct colour {
    unsigned hue;
    unsigned saturation;
} colours[FUNCTION_KIND_COUNT] = {
    [FUNCTION_THREAD] = {215, 25}, [FUNCTION_KERNEL] = {28, 95}, [FUNCTION_NATIVE] = {0, 80},
    [FUNCTION_RUNTIME] = {52, 85}, [FUNCTION_STUB] = {190, 70},  [FUNCTION_MANAGED] = {115, 55},
    [FUNCTION_UNKNOWN] = {0, 0},
};

struct graph {
    const struct profile *profile;
    struct text *bytes;
    uint64_t min_samples;
    size_t frames;
    uint32_t levels; // with that of "all"
};

static bool is_drawn(const struct graph *graph, const struct ordered_call *call)
{
    return call->total >= graph->min_samples && call->depth < MAX_LEVELS;
}

static void choose_frames(struct graph *graph, const struct call_order *calls)
{
    do {
        graph->min_samples += graph->min_samples / 4 + 1;
        graph->frames = 0;
        graph->levels = 1;
        vector_foreach (call, calls) {
            if (!is_drawn(graph, call))
                continue;
            graph->frames++;
            graph->levels = MAX(graph->levels, call->depth + 2);
        }
    } while (graph->frames > MAX_FRAMES);
}

// With a point in any locale.
static void put_percent(const struct graph *graph, uint64_t samples, int decimals)
{
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    uint64_t whole = graph->profile->samples;
    uint64_t scaled = whole ? (uint64_t)((double)samples * 100 * (double)scale / (double)whole + 0.5) : 0;
    text_printf(graph->bytes, "%" PRIu64 ".%0*" PRIu64 "%%", scaled / scale, decimals, scaled % scale);
}

static void put_style(struct text *bytes)
{
    text_append(bytes, "<style>\ntext{font:12px sans-serif;fill:#111}\n#heading{font-size:15px}\n"
                       "#search{fill:#05a}\n#search,#frames{cursor:pointer}\n.caller{opacity:.5}\n"
                       "#frames rect{stroke:#fff;stroke-width:.5}\n#frames svg:hover rect{stroke:#000}\n"
                       "#frames .match rect{fill:#e68af5}\n");
    for (enum function_kind kind = 0; kind < FUNCTION_KIND_COUNT; kind++) {
        for (unsigned shade = 0; shade < SHADES; shade++)
            text_printf(bytes, ".%s%u{fill:hsl(%u,%u%%,%u%%)}\n", function_kind_name(kind), shade,
                        colours[kind].hue, colours[kind].saturation, 66 + 5 * shade);
    }
    text_append(bytes, "</style>\n");
}

static void put_header(const struct graph *graph, const char *summary, size_t left_out)
{
    struct text *bytes = graph->bytes;
    text_printf(bytes,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n<title>",
                HEADER_HEIGHT + (graph->levels + 1) * ROW_HEIGHT);
    escape_for_xml(bytes, summary);
    text_append(bytes, "</title>\n");
    put_style(bytes);
    text_append(bytes, "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
                       "<svg x=\"1%\" width=\"98%\">\n<text id=\"heading\" y=\"22\">");
    escape_for_xml(bytes, summary);
    text_append(bytes, "</text>\n<g id=\"legend\">\n");
    for (enum function_kind kind = 0; kind < FUNCTION_KIND_COUNT; kind++)
        text_printf(bytes,
                    "<rect class=\"%s1\" x=\"%u\" y=\"33\" width=\"13\" height=\"13\"/>"
                    "<text x=\"%u\" y=\"44\">%s</text>\n",
                    function_kind_name(kind), kind * LEGEND_STEP, kind * LEGEND_STEP + 18,
                    function_kind_name(kind));
    text_append(bytes, "</g>\n<text id=\"search\" x=\"100%\" y=\"44\" text-anchor=\"end\">Search</text>\n"
                       "<text id=\"note\" y=\"64\">Click a frame to zoom, / to search, Escape to reset.");
    if (left_out)
        text_printf(bytes, " %zu frames are not drawn or searched: those", left_out);
    if (left_out && graph->min_samples > 1)
        text_printf(bytes, " with fewer than %" PRIu64 " samples or", graph->min_samples);
    if (left_out)
        text_printf(bytes, " more than %d deep.", MAX_LEVELS);
    text_append(bytes, "</text>\n<text id=\"details\" y=\"83\"></text>\n");
}

static void put_frame(const struct graph *graph, const struct profile_function *function,
                      const struct ordered_call *call, uint32_t level)
{
    struct text *bytes = graph->bytes;
    uint32_t row = graph->levels > MAX_UPRIGHT_LEVELS ? level : graph->levels - 1 - level;
    const char *kind = function_kind_name(function->kind);
    text_append(bytes, "<svg x=\"");
    put_percent(graph, call->start, 4);
    text_append(bytes, "\" width=\"");
    put_percent(graph, call->total, 4);
    text_printf(bytes, "\" y=\"%u\" height=\"%d\" data-at=\"%" PRIu64 " %" PRIu64 " %u\"><title>",
                HEADER_HEIGHT + row * ROW_HEIGHT, ROW_HEIGHT, call->start, call->total, level);
    profile_append_label(bytes, function, escape_for_xml);
    text_printf(bytes, "\n%" PRIu64 " samples (", call->total);
    put_percent(graph, call->total, 2);
    text_printf(bytes, "), %" PRIu64 " self\n%s", call->self, kind);
    if (function->module) {
        text_append(bytes, ", ");
        escape_for_xml(bytes, function->module);
    }
    text_printf(bytes, "</title><rect class=\"%s%u\" width=\"100%%\" height=\"%d\"/><text x=\"3\" y=\"13\">",
                kind, (unsigned)(hash_bytes(0, function->name, strlen(function->name)) % SHADES), ROW_HEIGHT);
    if ((double)call->total >= labelled_share * (double)graph->profile->samples)
        profile_append_label(bytes, function, escape_for_xml);
    text_append(bytes, "</text></svg>\n");
}

struct error *profile_write_flame_graph(const struct profile *profile, struct text *bytes)
{
    CLEANUP(call_order_deinit) struct call_order calls = {0};
    TRY(call_order_init(&calls, profile));
    CLEANUP(text_deinit) struct text summary = {0};
    profile_append_summary(&summary, profile);
    TRY(text_error(&summary));
    struct graph graph = {.profile = profile, .bytes = bytes};
    choose_frames(&graph, &calls);
    put_header(&graph, text_string(&summary), calls.count - graph.frames);
    text_append(bytes, "<g id=\"frames\">\n");
    put_frame(&graph, &(struct profile_function){"all", FUNCTION_THREAD},
              &(struct ordered_call){.total = profile->samples}, 0);
    vector_foreach (call, &calls) {
        if (is_drawn(&graph, call))
            put_frame(&graph, &profile->functions.items[call->function], call, call->depth + 1);
    }
    text_printf(bytes, "</g>\n</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
    return text_error(bytes);
}
