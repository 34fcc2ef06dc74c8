#include "contracts/kept_runtime.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "contracts/loader.h"
#include "contracts/range_map.h"
#include "image/metadata.h"

enum { FILE_CHECK_MILLISECONDS = 100, MAX_WEAR = 1 << 14, BYTES_PER_WEAR = 1 << 10 };

enum lifetime {
    FOR_ONE_STOP,
    UNLESS_TRANSIENT_MET, // an entry may rest on anything else that was read at its stop
    WITH_CODE,            // at the address that is its key
    WITH_MODULE,
    WITH_SECTION,
    FOR_EVER, // its owner checks each entry before use
};

static const enum lifetime lifetimes[CACHE_COUNT] = {
    [CACHE_SECTIONS] = WITH_SECTION,
    [CACHE_MODULES] = WITH_MODULE,
    [CACHE_MODULE_IMAGES] = WITH_MODULE,
    [CACHE_METADATA] = WITH_MODULE,
    [CACHE_PDBS] = WITH_MODULE,
    [CACHE_READY_TO_RUN] = FOR_EVER, // the runtime uses no precompiled code of a collectible module
    [CACHE_THREADS] = FOR_EVER,
    [CACHE_METHOD_NAMES] = UNLESS_TRANSIENT_MET,
    [CACHE_OWNER_NAMES] = UNLESS_TRANSIENT_MET,
    [CACHE_DEBUG_INFO_PARTS] = UNLESS_TRANSIENT_MET,
    [CACHE_SOURCE_MAPS] = WITH_CODE,
    [CACHE_FRAME_CODE] = WITH_CODE,
    [CACHE_CALL_SITES] = WITH_CODE,
    [CACHE_PROFILE_FUNCTIONS] = WITH_CODE,
};

// Asking for each file at each stop would cost a tenth of the stop.
static bool is_time_to_check(struct kept_runtime *kept)
{
    uint64_t step = nanoseconds_on(CLOCK_MONOTONIC_COARSE) / MILLISECOND / FILE_CHECK_MILLISECONDS;
    bool is_due = step != kept->last_check;
    kept->last_check = step;
    return is_due;
}

// A check can fail only because the process is running. So what has passed is not checked again, and what
// has failed is.
static void review_features(struct kept_runtime *kept)
{
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        struct feature_state *state = &kept->runtime->features[feature];
        if (state->checked && !state->error)
            kept->passed_features |= UINT64_C(1) << feature;
        if (state->error && state->error->code != ERROR_UNSUPPORTED)
            error_destroy(TAKE(state->error));
        state->checked = state->error || (kept->passed_features >> feature & 1);
    }
}

static void renew(struct kept_runtime *kept)
{
    uint64_t passed = kept->passed_features;
    kept_runtime_deinit(kept);
    kept->passed_features = passed;
}

struct error *kept_runtime_enter(struct kept_runtime *kept, struct target *target,
                                 const struct file_settings *search, struct runtime **runtime)
{
    if (kept->runtime && is_time_to_check(kept)) {
        review_features(kept);
        if (kept->wear > MAX_WEAR || fallback_files_changed(kept->runtime->files))
            renew(kept);
    }
    if (!kept->runtime) {
        TRY(runtime_open(target, search, &kept->runtime));
        review_features(kept);
    }
    kept->runtime->is_kept = true;
    *runtime = kept->runtime;
    return NULL;
}

// Each reading of a module's metadata leaves a copy behind.
static unsigned metadata_wear(const struct runtime *runtime, uint64_t module)
{
    const struct metadata *metadata = map_get(&runtime->caches[CACHE_METADATA], module);
    size_t size = metadata ? metadata->strings.size + metadata->blobs.size + metadata->user_strings.size : 0;
    return (unsigned)MIN(1 + size / BYTES_PER_WEAR, MAX_WEAR);
}

// Whether this is about something that can be unloaded, and its memory reused, or that grows.
static bool is_transient(const struct runtime *runtime, const struct cache_entry *entry)
{
    if (lifetimes[entry->cache] == WITH_SECTION) {
        const struct range_section *section = map_get(&runtime->caches[CACHE_SECTIONS], entry->key);
        return !section || section->collectible;
    }
    if (lifetimes[entry->cache] != WITH_MODULE)
        return false;
    const struct module *module = map_get(&runtime->caches[CACHE_MODULES], entry->key);
    return !module || module->is_collectible || module->is_dynamic;
}

static bool is_transient_code(struct runtime *runtime, uint64_t address)
{
    struct range_section section;
    CLEANUP(error_cleanup) struct error *error = range_section_find(runtime, address, &section);
    return error || section.collectible;
}

static void drop_transient_entries(struct runtime *runtime)
{
    // Looking at code can add entries for its sections.
    for (size_t i = 0; i < runtime->new_entries.count; i++) {
        struct cache_entry entry = runtime->new_entries.items[i];
        if (lifetimes[entry.cache] == WITH_CODE && is_transient_code(runtime, entry.key))
            map_remove(&runtime->caches[entry.cache], entry.key);
    }
    vector_foreach (entry, &runtime->new_entries) {
        if (lifetimes[entry->cache] == UNLESS_TRANSIENT_MET || is_transient(runtime, entry))
            map_remove(&runtime->caches[entry->cache], entry->key);
    }
}

void kept_runtime_leave(struct kept_runtime *kept)
{
    struct runtime *runtime = kept->runtime;
    if (!runtime)
        return;
    bool has_met_transient = false;
    vector_foreach (entry, &runtime->new_entries) {
        bool transient = is_transient(runtime, entry);
        has_met_transient |= transient;
        kept->wear += transient && entry->cache == CACHE_METADATA ? metadata_wear(runtime, entry->key) : 0;
    }
    if (has_met_transient)
        drop_transient_entries(runtime);
    runtime->new_entries.count = 0;
    for (size_t cache = 0; cache < CACHE_COUNT; cache++) {
        if (lifetimes[cache] == FOR_ONE_STOP)
            map_deinit(&runtime->caches[cache]);
    }
    runtime->notices.count = 0;
    kept->wear++;
}

void kept_runtime_deinit(struct kept_runtime *kept)
{
    runtime_destroy(kept->runtime);
    *kept = (struct kept_runtime){0};
}
