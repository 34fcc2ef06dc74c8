#include "contracts/code_versions.h"

#include "base/chain.h"
#include "contracts/call_counting.h"
#include "contracts/ecma_metadata.h"
#include "contracts/execution_manager.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { FIRST_VERSION_IS_ACTIVE = 0x4, NODE_IS_ACTIVE = 0x1, IL_VERSION_IS_NODE = 1 };
enum { MAX_DEBUG_INFO_SIZE = 1 << 24 };

static struct error *read_active_il_version(struct reader *in, const struct method_desc *method, uint64_t *id)
{
    *id = 0;
    uint64_t state = 0;
    if (token_row(method->token))
        TRY(module_look_up(in->runtime, method->table.module, Module_MethodDefToILCodeVersioningStateMap,
                           method->token, &state));
    if (state && read_field(in, state, ILCodeVersioningState_ActiveVersionKind) == IL_VERSION_IS_NODE)
        *id = read_field(in, read_field(in, state, ILCodeVersioningState_ActiveVersionNode),
                         ILCodeVersionNode_VersionId);
    return reader_finish(in);
}

// In place of code, a method outside tiering can have a native implementation, a stub, or what a
// collected predecessor left behind.
static struct error *add_if_its_own(struct runtime *runtime, const struct method_desc *method,
                                    struct code_version version, code_version_list *versions)
{
    if (!version.code)
        return NULL;
    struct range_section section;
    TRY(range_section_find(runtime, version.code, &section));
    version.is_ready_to_run = section.kind == SECTION_READY_TO_RUN;
    bool is_own = version.is_ready_to_run || section.heap_node;
    if (section.heap_node && !method->is_tiered) {
        struct code_block block;
        TRY(code_block_find(runtime, version.code, &block));
        is_own = block.method_desc == method->address;
    }
    return is_own ? vector_push(versions, version) : NULL;
}

static struct error *read_versions(struct runtime *runtime, const struct method_desc *method,
                                   code_version_list *versions)
{
    READER(in, runtime);
    uint64_t active_il;
    TRY(read_active_il_version(&in, method, &active_il));
    uint64_t code_data = read_field(&in, method->address, MethodDesc_CodeData);
    uint64_t state = code_data ? read_field(&in, code_data, MethodDescCodeData_VersioningState) : 0;

    struct chain chain = {.name = "a method's list of code versions"};
    uint64_t node = state ? read_field(&in, state, MethodDescVersioningState_NativeCodeVersionNode) : 0;
    for (; node; node = read_field(&in, node, NativeCodeVersionNode_Next)) {
        TRY(chain_step(&chain, node));
        struct code_version version = {
            .code = read_field(&in, node, NativeCodeVersionNode_NativeCode),
            .node = node,
            .il_version = read_field(&in, node, NativeCodeVersionNode_ILVersionId),
        };
        version.is_current = version.il_version == active_il &&
                             (read_field(&in, node, NativeCodeVersionNode_Flags) & NODE_IS_ACTIVE);
        if (read_field(&in, node, NativeCodeVersionNode_MethodDesc) != method->address && !in.error)
            return error_new(ERROR_BAD_DATA, "the code version at 0x%" PRIx64 " belongs to another method",
                             node);
        TRY(reader_finish(&in));
        TRY(add_if_its_own(runtime, method, version, versions));
    }

    struct code_version first = {0};
    first.is_current =
        !active_il &&
        (!state || (read_field(&in, state, MethodDescVersioningState_Flags) & FIRST_VERSION_IS_ACTIVE));
    TRY(reader_finish(&in));
    TRY(method_first_code(runtime, method, &first.code));
    return add_if_its_own(runtime, method, first, versions);
}

struct error *code_versions_list(struct runtime *runtime, const struct method_desc *method,
                                 const code_version_list **result)
{
    *result = map_get(&runtime->caches[CACHE_VERSIONS], method->address);
    if (*result)
        return NULL;
    TRY(feature_require(runtime, FEATURE_CODE_VERSIONS));
    CLEANUP(vector_deinit) code_version_list newest_first = {0};
    TRY(read_versions(runtime, method, &newest_first));
    code_version_list kept = {0};
    TRY(runtime_keep_vector(runtime, &kept, &newest_first));
    for (size_t i = 0; i < kept.count; i++)
        kept.items[i] = newest_first.items[kept.count - 1 - i];
    return runtime_remember(runtime, CACHE_VERSIONS, method->address, &kept, sizeof kept, result);
}

const struct code_version *code_version_current(const code_version_list *versions)
{
    vector_foreach (version, versions) {
        if (version->is_current)
            return version;
    }
    return NULL;
}

const struct code_version *code_version_at(const code_version_list *versions, uint64_t code)
{
    vector_foreach (version, versions) {
        if (version->code == code)
            return version;
    }
    return NULL;
}

static struct error *decode_tier(uint64_t stored, enum tier *tier)
{
    static const enum tier tiers[] = {
        TIER_0, TIER_1, TIER_OSR, TIER_OPTIMIZED, TIER_0_INSTRUMENTED, TIER_1_INSTRUMENTED};
    if (stored >= COUNT_OF(tiers))
        return error_new(ERROR_BAD_DATA, "a code version has the unknown tier %" PRIu64, stored);
    *tier = tiers[stored];
    return NULL;
}

// The runtime records the tier of a first version only when it is not tier 0.
static struct error *first_tier_of_tiered(struct reader *in, const struct method_desc *method,
                                          enum tier *tier)
{
    if (!reader_has(in, MethodDescCodeData_OptimizationTier)) {
        bool disabled;
        TRY(call_counting_is_disabled(in->runtime, method->address, &disabled));
        *tier = disabled ? TIER_OPTIMIZED : TIER_0;
        return NULL;
    }
    uint64_t code_data = read_field(in, method->address, MethodDesc_CodeData);
    uint64_t stored = code_data ? read_field(in, code_data, MethodDescCodeData_OptimizationTier) : UINT32_MAX;
    TRY(reader_finish(in));
    return decode_tier(stored == UINT32_MAX ? 0 : stored, tier);
}

static struct error *tier_of_untiered(struct reader *in, const struct method_desc *method, enum tier *tier)
{
    const struct module *module;
    TRY(module_read(in->runtime, method->table.module, &module));
    struct method_row row = {0};
    if (token_row(method->token)) {
        const struct metadata *metadata;
        TRY(module_metadata(in->runtime, module->address, &metadata));
        TRY(metadata_method(metadata, method->token, &row));
    }
    bool optimized =
        !row.no_optimization && (module->flags & layout_value(in, Global_ModuleAllowsOptimizationFlag));
    *tier = optimized ? TIER_OPTIMIZED : TIER_MIN_OPTS;
    return reader_finish(in);
}

struct error *code_version_tier(struct runtime *runtime, const struct method_desc *method,
                                const struct code_version *version, enum tier *tier)
{
    *tier = version->is_ready_to_run ? TIER_READY_TO_RUN : TIER_UNKNOWN;
    if (version->is_ready_to_run)
        return NULL;
    TRY(feature_require(runtime, FEATURE_TIERS));
    READER(in, runtime);
    if (!method->is_tiered)
        return tier_of_untiered(&in, method, tier);
    if (!version->node)
        return first_tier_of_tiered(&in, method, tier);
    uint64_t stored = read_field(&in, version->node, NativeCodeVersionNode_OptimizationTier);
    TRY(reader_finish(&in));
    return decode_tier(stored, tier);
}

struct error *code_body_tier(struct runtime *runtime, const struct method_desc *method, uint64_t code,
                             enum tier *tier)
{
    *tier = TIER_UNKNOWN;
    if (!method->is_tiered)
        return code_version_tier(runtime, method, &(struct code_version){.code = code}, tier);
    const code_version_list *versions;
    TRY(code_versions_list(runtime, method, &versions));
    const struct code_version *version = code_version_at(versions, code);
    return version ? code_version_tier(runtime, method, version, tier) : NULL;
}

// An OSR version points to the description of its parent's frame, which is a part of the parent's debug info.
static struct error *choose_by_patchpoints(struct runtime *runtime, const struct code_version *osr,
                                           const address_list *candidates, uint64_t *parent)
{
    READER(in, runtime);
    uint64_t patchpoints = read_field(&in, osr->node, NativeCodeVersionNode_PatchpointInfo);
    uint64_t nearest = MAX_DEBUG_INFO_SIZE;
    vector_foreach (code, candidates) {
        struct code_block block;
        TRY(code_block_find(runtime, *code, &block));
        uint64_t debug_info = read_field(&in, block.header, RealCodeHeader_DebugInfo);
        if (debug_info && patchpoints - debug_info < nearest) {
            nearest = patchpoints - debug_info;
            *parent = *code;
        }
    }
    TRY(reader_finish(&in));
    return *parent ? NULL
                   : error_new(ERROR_BAD_DATA,
                               "no version of its method leads into the OSR code at 0x%" PRIx64, osr->code);
}

// A call that began in tier 0 can ask for its OSR body after newer versions were made, so order does not
// tell.
static struct error *osr_continues(struct runtime *runtime, const struct method_desc *method,
                                   const code_version_list *versions, const struct code_version *osr,
                                   const struct code_version *current, bool *continues)
{
    *continues = false;
    bool is_candidate = false;
    CLEANUP(vector_deinit) address_list candidates = {0};
    for (const struct code_version *older = versions->items; older < osr; older++) {
        enum tier tier;
        TRY(code_version_tier(runtime, method, older, &tier));
        if (older->il_version != osr->il_version || (tier != TIER_0 && tier != TIER_0_INSTRUMENTED))
            continue;
        is_candidate |= older == current;
        TRY(vector_push(&candidates, older->code));
    }
    if (!is_candidate)
        return NULL;
    uint64_t parent = candidates.count == 1 ? current->code : 0;
    if (!parent)
        TRY(choose_by_patchpoints(runtime, osr, &candidates, &parent));
    *continues = parent == current->code;
    return NULL;
}

struct error *code_body_is_superseded(struct runtime *runtime, const struct method_desc *method,
                                      uint64_t code, bool *is_superseded)
{
    *is_superseded = false;
    if (method->method_class == METHOD_DYNAMIC)
        return NULL;
    const code_version_list *versions;
    TRY(code_versions_list(runtime, method, &versions));
    const struct code_version *version = code_version_at(versions, code);
    const struct code_version *current = code_version_current(versions);
    if (!version) {
        // An edit takes the old body off the list. With tiering, a body on no list is about to join it.
        *is_superseded = current && !method->is_tiered;
        return NULL;
    }
    if (version == current)
        return NULL;
    READER(in, runtime);
    uint64_t active_il;
    TRY(read_active_il_version(&in, method, &active_il));
    *is_superseded = version->il_version != active_il;
    if (*is_superseded || !current)
        return NULL;
    enum tier tier;
    TRY(code_version_tier(runtime, method, version, &tier));
    // Any other version that is newer than the current one is about to replace it.
    bool is_in_use = version > current;
    if (tier == TIER_OSR)
        TRY(osr_continues(runtime, method, versions, version, current, &is_in_use));
    *is_superseded = !is_in_use;
    return NULL;
}

const char *tier_name(enum tier tier)
{
    static const char *const names[TIER_COUNT] = {
        [TIER_READY_TO_RUN] = "readytorun",
        [TIER_0] = "tier0",
        [TIER_0_INSTRUMENTED] = "tier0-instrumented",
        [TIER_OSR] = "osr",
        [TIER_1] = "tier1",
        [TIER_1_INSTRUMENTED] = "tier1-instrumented",
        [TIER_OPTIMIZED] = "optimized",
        [TIER_MIN_OPTS] = "minopts",
    };
    return names[tier];
}

struct error *tiers_check(struct runtime *runtime)
{
    if (layout_has(&runtime->layout, MethodDescCodeData_OptimizationTier))
        return NULL;
    const struct error *reason;
    TRY(feature_status(runtime, FEATURE_CALL_COUNTING_TABLE, &reason));
    return reason ? error_new(ERROR_UNSUPPORTED, "%s", reason->message) : NULL;
}
