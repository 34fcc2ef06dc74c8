#include "contracts/method_il.h"

#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/method_body.h"
#include "contracts/reader.h"

enum { IL_VERSION_IS_NODE = 1, MODULE_IS_EDITABLE = 0x8, MAX_TABLE_SIZE = 1 << 26 };

static struct error *no_il(const char *reason)
{
    return error_new(ERROR_NOT_FOUND, "it has no IL: %s", reason);
}

static struct error *check_kind(struct runtime *runtime, const struct method_desc *method)
{
    if (method->method_class == METHOD_DYNAMIC)
        return error_new(ERROR_UNSUPPORTED, "it is %s, whose IL the runtime does not publish. %s",
                         method->is_il_stub ? "an IL stub" : "a DynamicMethod",
                         method->is_il_stub ? "Disassemble its code instead" : "dotnet-dump can show it");
    if (method->method_class == METHOD_PINVOKE)
        return no_il("it is a P/Invoke, which calls native code");
    if (method->method_class == METHOD_FCALL || !token_row(method->token))
        return no_il("the runtime implements it");
    enum async_role role;
    TRY(method_async_role(runtime, method, &role));
    return role == ASYNC_THUNK ? no_il("it is a runtime-async thunk. name2ee gives the method of the same "
                                       "name that has the body")
                               : NULL;
}

static struct error *find_in_version(struct reader *in, const struct method_desc *method,
                                     struct method_il *il)
{
    TRY(feature_require(in->runtime, FEATURE_CODE_VERSIONS));
    uint64_t state;
    TRY(module_look_up(in->runtime, method->table.module, Module_MethodDefToILCodeVersioningStateMap,
                       method->token, &state));
    if (!state || read_field(in, state, ILCodeVersioningState_ActiveVersionKind) != IL_VERSION_IS_NODE)
        return reader_finish(in);
    if (!reader_has(in, ILCodeVersionNode_ILAddress))
        return error_new(ERROR_UNSUPPORTED,
                         "a profiler or a debugger has asked to replace its IL, and this runtime "
                         "does not publish the new IL. dotnet-dump can show it");
    // A version without IL of its own is the same IL compiled again.
    uint64_t node = read_field(in, state, ILCodeVersioningState_ActiveVersionNode);
    il->version = read_field(in, node, ILCodeVersionNode_VersionId);
    il->address = read_field(in, node, ILCodeVersionNode_ILAddress);
    return reader_finish(in);
}

static struct error *damaged_table(void)
{
    return error_new(ERROR_BAD_DATA, "its module's table of IL is damaged");
}

// The table is open-addressed, with double hashing, and a token is its own hash.
static struct error *find_in_module_table(struct reader *in, const struct method_desc *method,
                                          uint64_t *address)
{
    uint64_t table = read_field(in, method->table.module, Module_DynamicILBlobTable);
    uint64_t size = table ? read_field(in, table, DynamicILBlobTable_TableSize) : 0;
    if (size > MAX_TABLE_SIZE)
        return damaged_table();
    uint64_t step = size > 1 ? method->token % (size - 1) + 1 : 0;
    for (uint64_t probe = 0; probe < size; probe++) {
        uint64_t entry = read_field(in, table, DynamicILBlobTable_Table) +
                         (method->token + probe * step) % size * layout_value(in, SizeOf_DynamicILBlobTable);
        uint64_t token = read_field(in, entry, DynamicILBlobTable_EntryMethodToken);
        if (token && token_table((uint32_t)token) != TABLE_METHOD_DEF)
            return damaged_table();
        if (token == method->token)
            *address = read_field(in, entry, DynamicILBlobTable_EntryIL);
        if (token == method->token || !token)
            break;
    }
    return reader_finish(in);
}

static struct error *explain_absence(struct reader *in, const struct method_desc *method,
                                     const struct module *module)
{
    const struct metadata *metadata;
    struct method_row row;
    TRY(module_metadata(in->runtime, module->address, &metadata));
    TRY(metadata_method(metadata, method->token, &row));
    if (row.is_abstract)
        return no_il("it is abstract. 'dumpmt -md' lists the methods of a type that implements it");
    if (module->is_dynamic && method->method_class != METHOD_EE_IMPL &&
        !reader_has(in, Module_DynamicILBlobTable))
        return error_new(ERROR_UNSUPPORTED,
                         "it was made with Reflection.Emit, and this runtime does not publish "
                         "the IL of such modules; .NET 11 does");
    return no_il("the runtime implements it");
}

struct error *method_il_find(struct runtime *runtime, const struct method_desc *method, struct method_il *il)
{
    *il = (struct method_il){0};
    TRY(check_kind(runtime, method));
    const struct module *module;
    TRY(module_read(runtime, method->table.module, &module));
    READER(in, runtime);
    bool has_table = reader_has(&in, Module_DynamicILBlobTable);
    TRY(find_in_version(&in, method, il));
    bool is_versioned = il->address;
    if (!is_versioned && has_table)
        TRY(find_in_module_table(&in, method, &il->address));
    if (il->address) {
        il->source = module->is_dynamic && !is_versioned ? IL_EMITTED : IL_REPLACED;
        return NULL;
    }
    TRY(method_body_find(runtime, method, &il->address));
    if (!il->address)
        return explain_absence(&in, method, module);
    il->may_be_stale = !has_table && (module->flags & MODULE_IS_EDITABLE);
    return NULL;
}
