#include "analysis/type_search.h"
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/field_table.h"
#include "commands/object_operand.h"
#include "commands/object_output.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/statics.h"

#include <ctype.h>
#include <inttypes.h>

enum { OPTION_DEPTH };
enum { MIN_ADDRESS_DIGITS = 9 };

static bool is_address(const char *word)
{
    uint64_t value;
    return isdigit((unsigned char)word[0]) || strchr("$(*&", word[0]) ||
           (strlen(word) >= MIN_ADDRESS_DIGITS && parse_hex(word, &value) != HEX_NOT);
}

static struct error *read_ee_class(struct runtime *runtime, uint64_t address, struct method_table *table)
{
    READER(in, runtime);
    uint64_t method_table = read_field(&in, address, EEClass_MethodTable);
    TRY(reader_finish(&in));
    return method_table_read(runtime, method_table, table);
}

// Makes the address of an EEClass that of its MethodTable.
static struct error *find_method_table(struct runtime *runtime, uint64_t *address)
{
    struct method_table table = {0};
    struct error *error = method_table_read(runtime, *address, &table);
    if (!error)
        return NULL;
    TRY(error_unless_fatal(error));
    error = read_ee_class(runtime, *address, &table);
    bool is_class = !error && table.ee_class == *address;
    TRY(error_unless_fatal(error));
    if (!is_class)
        return error_new(ERROR_NOT_FOUND,
                         "0x%" PRIx64
                         " is not a MethodTable or an EEClass that can be read. dumpobj shows an "
                         "object's, and dumpclass also takes a type's name",
                         *address);
    *address = table.address;
    return NULL;
}

static struct error *put_constructor(struct runtime *runtime, struct writer *out,
                                     const struct method_table *table)
{
    static const char *const words[][2] = {
        [CLASS_HAS_NO_CONSTRUCTOR] = {"none", "none"},
        [CLASS_PENDING] = {"pending", "has not run, or is running"},
        [CLASS_INITIALIZED] = {"done", "has run"},
        [CLASS_FAILED] = {"failed", "has failed with an exception"},
    };
    enum class_state state;
    struct error *error = class_state_read(runtime, table->address, &state);
    out_string(out, "constructor", NULL, error ? NULL : words[state][0]);
    out_string(out, NULL, "Class Constructor", error ? NULL : words[state][1]);
    return out_tolerate(out, error);
}

static struct error *put_counts(struct runtime *runtime, struct writer *out, const struct method_table *table)
{
    READER(in, runtime);
    uint64_t attributes = read_field(&in, table->ee_class, EEClass_CorTypeAttr);
    uint64_t instance = read_field(&in, table->ee_class, EEClass_NumInstanceFields);
    uint64_t statics = read_field(&in, table->ee_class, EEClass_NumStaticFields);
    uint64_t thread_statics = read_field(&in, table->ee_class, EEClass_NumThreadStaticFields);
    TRY(reader_finish(&in));
    out_number(out, "attributes", NULL, attributes);
    out_line(out, "Class Attributes:     %08" PRIx64, attributes);
    out_number(out, "instance_field_count", "NumInstanceFields", instance);
    out_number(out, "static_field_count", "NumStaticFields", statics);
    out_number(out, "thread_static_field_count", thread_statics ? "NumThreadStaticFields" : NULL,
               thread_statics);
    return NULL;
}

static struct error *run_dumpclass(struct invocation *call)
{
    const char *word = call->operands.items[0];
    struct writer *out = call->out;
    struct runtime *runtime;
    const struct exact_type *type;
    struct method_table table;
    uint64_t address = 0;
    unsigned depth;
    TRY(depth_parse(call->option_values[OPTION_DEPTH], &depth));
    if (is_address(word))
        TRY(address_parse(call->session, word, &address));
    TRY(invocation_runtime(call, &runtime));
    TRY(feature_require(runtime, FEATURE_FIELDS));
    if (is_address(word))
        TRY(find_method_table(runtime, &address));
    TRY(is_address(word) ? exact_type_of(runtime, address, &type) : type_find(runtime, word, &type));
    TRY(method_table_read(runtime, type->handle, &table));
    if (table.is_free)
        return error_new(ERROR_NOT_FOUND, "0x%" PRIx64 " marks the GC's free space, and has no class",
                         address);
    CLEANUP(value_printer_deinit) struct value_printer printer = {runtime, out};
    CLEANUP(text_deinit) struct text name = {0};
    const char *file;
    TRY(out_tolerate(out, type_long_name_append(runtime, type, &name)));
    TRY(type_file_find(&printer, type, &file));
    out_string(out, "type", NULL, type->name);
    out_string(out, NULL, "Class Name", text_string(&name));
    out_token(out, "token", "mdToken", table.token);
    out_string(out, "file", "File", file);
    out_address_or_null(out, "parent", "Parent", table.parent);
    out_address(out, "module_address", "Module", table.module);
    out_address(out, "mt", "Method Table", table.address);
    out_address(out, "ee_class", "EEClass", table.ee_class);
    TRY(out_tolerate(out, put_counts(runtime, out, &table)));
    TRY(put_constructor(runtime, out, &table));
    return field_table_put(&printer, type, NULL, depth - 1);
}

const struct command dumpclass_command = {
    .name = "dumpclass",
    .spelling = "DumpClass",
    .operands = "TYPE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a type's fields, and the values of its statics",
    .description = "TYPE is a MethodTable, an EEClass, or the name of a loaded type. Each generic\n"
                   "instantiation has statics of its own, and each thread its own thread statics.",
    .options = {[OPTION_DEPTH] = {"depth", "also what the statics lead to, as for dumpobj",
                                  .value_name = "N"}},
    .examples = {"dumpclass 7f12a4d24e08", "dumpclass Shop.Cache<int>"},
    .run = run_dumpclass,
};
