#include "contracts/feature_checks.h"

#include "base/cleanup.h"
#include "contracts/call_counting.h"
#include "contracts/code_heaps.h"
#include "contracts/code_versions.h"
#include "contracts/execution_manager.h"
#include "contracts/fields.h"
#include "contracts/gc_heap.h"
#include "contracts/gc_mode.h"
#include "contracts/handles.h"
#include "contracts/loaded_images.h"
#include "contracts/method_debug_info.h"
#include "contracts/pgo_manager.h"
#include "contracts/stubs.h"
#include "contracts/sync_block.h"

#define NEEDS(feature) (UINT64_C(1) << FEATURE_##feature)

// Version numbers were reset in .NET 11, so each contract has one name in each series.
struct known_contract {
    const char *name;
    const char *numbered_version;
    const char *named_version;
};

// The hook that follows the JIT is found by its instructions.
static struct error *compilations_check(struct runtime *runtime)
{
    if (runtime->cpu == &cpu_x64)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "clrlens follows running processes on x64 only. On %s, take a dump",
                     runtime->architecture);
}

static const struct feature_rules {
    const char *name;
    uint64_t needs;
    struct known_contract contracts[2];
    struct error *(*check)(struct runtime *runtime);
} rules[FEATURE_COUNT] = {
    [FEATURE_MODULES] = {"modules", 0, {{"Loader", "1", "c1"}, {"EcmaMetadata", "1", "c1"}}},
    [FEATURE_EDITED_METADATA] = {"edited-metadata", NEEDS(MODULES)},
    [FEATURE_IMAGE_SHAPES] = {"assembly-shapes", NEEDS(MODULES), .check = image_shapes_check},
    [FEATURE_TYPES] = {"types", NEEDS(MODULES), {{"RuntimeTypeSystem", "1", "c1"}}},
    [FEATURE_CODE_LOOKUP] = {"code-lookup", 0, {{"ExecutionManager", "2", "c1"}}, execution_manager_check},
    [FEATURE_CODE_HEAPS] = {"code-heaps", NEEDS(CODE_LOOKUP), .check = code_heaps_check},
    [FEATURE_HEAP_USAGE] = {"code-heap-usage", NEEDS(CODE_HEAPS), .check = code_heap_usage_check},
    [FEATURE_INTERPRETER] = {"interpreter", NEEDS(CODE_LOOKUP)},
    [FEATURE_CODE_VERSIONS] = {"code-versions",
                               NEEDS(TYPES) | NEEDS(CODE_LOOKUP),
                               {{"CodeVersions", "1", "c1"}}},
    [FEATURE_CALL_COUNTING_TABLE] = {"call-counting-table", NEEDS(TYPES), .check = call_counting_check},
    [FEATURE_TIERS] = {"tiers", NEEDS(CODE_VERSIONS), .check = tiers_check},
    [FEATURE_PRECODES] = {"precodes",
                          NEEDS(CODE_LOOKUP),
                          {{"PrecodeStubs", "3", "c1"}, {"PlatformMetadata", "1", "c1"}}},
    [FEATURE_STUB_KINDS] = {"stub-kinds", NEEDS(PRECODES) | NEEDS(TYPES), .check = stub_kinds_check},
    [FEATURE_GC_MODE] = {"gc-mode", .check = gc_mode_check},
    [FEATURE_HANDLERS] = {"exception-handlers", NEEDS(CODE_LOOKUP) | NEEDS(TYPES)},
    [FEATURE_DEBUG_INFO] = {"debug-info", NEEDS(CODE_LOOKUP), .check = debug_info_check},
    [FEATURE_OBJECTS] = {"objects", NEEDS(TYPES), {{"Object", "1", "c1"}}},
    [FEATURE_FIELDS] = {"fields", NEEDS(OBJECTS), .check = fields_check},
    [FEATURE_THREADS] = {"threads", 0, {{"Thread", "1", "c1"}}},
    [FEATURE_COMPILATIONS] = {"compilations", NEEDS(CODE_VERSIONS) | NEEDS(THREADS),
                              .check = compilations_check},
    [FEATURE_STACKS] = {"stacks", NEEDS(THREADS) | NEEDS(CODE_LOOKUP), {{"StackWalk", "1", "c1"}}},
    [FEATURE_EXCEPTIONS] = {"exceptions", NEEDS(OBJECTS), {{"Exception", "1", "c1"}}},
    [FEATURE_STATICS] = {"statics", NEEDS(FIELDS) | NEEDS(THREADS)},
    [FEATURE_GC_HEAP] = {"gc-heap", NEEDS(GC_MODE) | NEEDS(OBJECTS) | NEEDS(THREADS), .check = gc_heap_check},
    [FEATURE_HANDLES] = {"handles", NEEDS(GC_HEAP), .check = handles_check},
    [FEATURE_FINALIZER_QUEUE] = {"finalizer-queue", NEEDS(GC_HEAP)},
    [FEATURE_COLLECTIBLE] = {"collectible-types", NEEDS(FIELDS)},
    [FEATURE_STACK_ROOTS] = {"stack-roots", NEEDS(STACKS) | NEEDS(GC_HEAP) | NEEDS(HANDLERS)},
    [FEATURE_SYNC_BLOCKS] = {"sync-blocks", NEEDS(OBJECTS), .check = sync_blocks_check},
    [FEATURE_WAITS] = {"waits", NEEDS(SYNC_BLOCKS) | NEEDS(STATICS)},
    [FEATURE_PGO] = {"dynamic-pgo", NEEDS(TYPES), .check = pgo_managers_check},
};

const char *feature_name(enum feature feature)
{
    return rules[feature].name;
}

static struct error *require_contract(const struct runtime *runtime, const struct known_contract *contract)
{
    const char *version = descriptor_contract_version(runtime->descriptor, contract->name);
    if (!version)
        return error_new(ERROR_UNSUPPORTED, "this runtime does not publish the %s contract", contract->name);
    if (strcmp(version, contract->numbered_version) == 0 || strcmp(version, contract->named_version) == 0)
        return NULL;
    return error_new(
        ERROR_UNSUPPORTED,
        "this runtime has version %s of the %s contract, and this clrlens knows %s and %s. Get a newer "
        "clrlens, or use dotnet-dump",
        version, contract->name, contract->numbered_version, contract->named_version);
}

static struct error *evaluate(struct runtime *runtime, enum feature feature)
{
    const struct feature_rules *rule = &rules[feature];
    for (unsigned needed = 0; needed < FEATURE_COUNT; needed++) {
        const struct error *reason = NULL;
        if (rule->needs >> needed & 1)
            TRY(feature_status(runtime, needed, &reason));
        if (reason)
            return error_copy(reason);
    }
    for (size_t i = 0; i < COUNT_OF(rule->contracts) && rule->contracts[i].name; i++)
        TRY(require_contract(runtime, &rule->contracts[i]));
    TRY(layout_require(&runtime->layout, feature));
    struct error *error = rule->check ? rule->check(runtime) : NULL;
    if (error && error->code == ERROR_BAD_DATA && layout_uses_supplement(&runtime->layout, feature))
        return error_context(error, "the %s supplement does not fit this runtime, or its memory is damaged",
                             runtime->supplement->name);
    return error;
}

struct error *feature_status(struct runtime *runtime, enum feature feature, const struct error **reason)
{
    if (!runtime->features[feature].checked) {
        struct error *error = evaluate(runtime, feature);
        if (error && error_is_fatal(error))
            return error;
        runtime->features[feature].checked = true;
        runtime->features[feature].error = error;
    }
    *reason = runtime->features[feature].error;
    return NULL;
}

struct error *feature_require(struct runtime *runtime, enum feature feature)
{
    const struct error *reason;
    TRY(feature_status(runtime, feature, &reason));
    return reason
               ? error_new(reason->code, "the %s feature is off: %s", feature_name(feature), reason->message)
               : NULL;
}
