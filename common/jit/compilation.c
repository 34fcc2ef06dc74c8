#include "jit/compilation.h"

#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_CODE_SIZE = 1 << 28, NANOSECONDS_PER_TICK = 100 };
enum { THREAD_REACH = 2048, CONFIG_REACH = 1 << 16, VERSION_IS_NODE = 1, VERSION_IS_FIRST = 2 };

static struct error *search_segment(struct target *target, uint64_t start, uint64_t size,
                                    struct jit_tally *hook, size_t *places)
{
    if (size > MAX_CODE_SIZE)
        return error_new(ERROR_BAD_DATA, "the runtime's image has damaged headers");
    CLEANUP(free_pointer) uint8_t *code = malloc(size + 1);
    if (!code)
        return error_no_memory();
    TRY(target_read(target, start, code, size));
    *places += jit_tally_find((struct span){code, size}, start, hook);
    return NULL;
}

struct error *compilation_hook_find(struct target *target, const struct runtime_image *image,
                                    struct jit_tally *hook)
{
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(elf_module_open(target, image->base, &module));
    size_t places = 0;
    vector_foreach (segment, &module.headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            TRY(search_segment(target, module.bias + segment->p_vaddr, segment->p_filesz, hook, &places));
    }
    if (places == 1)
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "the place where the runtime counts its compilations was %s in %s, so they cannot be "
                     "followed. Get a newer clrlens, or use dotnet-trace",
                     places ? "found more than once" : "not found", image->path);
}

static bool configures(struct reader *in, uint64_t config, uint64_t method)
{
    if (read_field(in, config, PrepareCodeConfig_MethodDesc) != method)
        return false;
    uint64_t kind = read_field(in, config, PrepareCodeConfig_VersionKind);
    uint64_t version = read_field(in, config, PrepareCodeConfig_Version);
    return kind == VERSION_IS_NODE ? read_field(in, version, NativeCodeVersionNode_MethodDesc) == method
                                   : kind == VERSION_IS_FIRST && version == method;
}

// The thread points to the request, which is on its stack. That field moves in servicing releases.
static struct error *find_config(struct runtime *runtime, const struct compilation *compilation, uint64_t sp,
                                 uint64_t *config)
{
    READER(in, runtime);
    for (uint64_t offset = 0; offset < THREAD_REACH; offset += pointer_size(&in)) {
        *config = read_pointer(&in, compilation->thread.address + offset);
        TRY(reader_finish(&in));
        bool is_found = *config - sp < CONFIG_REACH && configures(&in, *config, compilation->method.address);
        TRY(error_unless_fatal(reader_finish(&in)));
        if (is_found)
            return NULL;
    }
    return error_new(ERROR_BAD_DATA, "its thread does not say what it was asked to compile");
}

// The JIT can overrule the tier that it was asked for, and the runtime has yet to record that.
static struct error *read_tier(struct runtime *runtime, uint64_t config, struct compilation *compilation)
{
    READER(in, runtime);
    if (read_field(&in, config, PrepareCodeConfig_VersionKind) == VERSION_IS_NODE)
        compilation->version = read_field(&in, config, PrepareCodeConfig_Version);
    uint64_t to_min_opts = read_field(&in, config, PrepareCodeConfig_SwitchedToMinOpts);
    uint64_t to_optimized = read_field(&in, config, PrepareCodeConfig_SwitchedToOptimized);
    TRY(reader_finish(&in));
    if (to_min_opts > 1 || to_optimized > 1)
        return error_new(ERROR_BAD_DATA, "the %s supplement does not fit this runtime's requests to the JIT",
                         runtime->supplement->name);
    compilation->tier = to_min_opts ? TIER_MIN_OPTS : TIER_OPTIMIZED;
    struct code_version version = {.code = compilation->body.start, .node = compilation->version};
    return to_min_opts || to_optimized
               ? NULL
               : code_version_tier(runtime, &compilation->method, &version, &compilation->tier);
}

struct error *compilation_read(struct runtime *runtime, const struct jit_tally *hook, uint64_t os_id,
                               struct compilation *compilation)
{
    TRY(feature_require(runtime, FEATURE_COMPILATIONS));
    struct registers registers;
    TRY(target_registers(runtime->target, os_id, &registers));
    *compilation = (struct compilation){
        .il_size = (uint32_t)registers.values[hook->il_size],
        .nanoseconds = registers.values[hook->ticks] * NANOSECONDS_PER_TICK,
    };
    uint64_t code = registers.values[hook->code];
    TRY(code_block_find(runtime, code, &compilation->body));
    if (compilation->body.kind != BLOCK_METHOD || compilation->body.start != code ||
        !compilation->body.header)
        return error_new(ERROR_BAD_DATA, "no compiled method begins at 0x%" PRIx64, code);
    TRY(method_desc_read(runtime, compilation->body.method_desc, &compilation->method));
    if (compilation->method.method_class == METHOD_DYNAMIC || compilation->body.section.collectible)
        TRY(target_read(runtime->target, hook->total_ticks, &compilation->total_ticks, sizeof(uint64_t)));
    TRY(managed_thread_of(runtime, os_id, &compilation->thread));
    uint64_t config;
    TRY(find_config(runtime, compilation, registers.values[X64_RSP], &config));
    return read_tier(runtime, config, compilation);
}
