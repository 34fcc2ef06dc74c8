#include "commands/variable_output.h"

#include "analysis/type_name.h"
#include "analysis/value_text.h"
#include "base/cleanup.h"
#include "contracts/object.h"

#include <inttypes.h>

enum { MAX_SHOWN_LENGTH = 1024 };

static const struct {
    const char *key;
    const char *words;
} states[] = {
    [VALUE_OPTIMIZED_AWAY] = {"optimized-away", "optimised away"},
    [VALUE_UNAVAILABLE] = {"unavailable", "unavailable"},
    [VALUE_OUT_OF_SCOPE] = {"out-of-scope", "out of scope"},
    [VALUE_KNOWN] = {"known"},
};

struct reading {
    struct variable_value value;
    bool has_text;
    struct text text;
    const char *quote;
    struct text object_type;
};

static void reading_deinit(struct reading *reading)
{
    text_deinit(&reading->text);
    text_deinit(&reading->object_type);
}

static struct error *describe_object(struct runtime *runtime, uint64_t object, struct reading *reading)
{
    struct method_table table;
    bool is_string;
    const char *string;
    TRY(object_method_table(runtime, object, &table));
    TRY(type_name_append(runtime, table.address, &reading->object_type));
    TRY(object_is_string(runtime, object, &is_string));
    if (!is_string)
        return NULL;
    TRY(object_string(runtime, object, MAX_SHOWN_LENGTH, &string));
    text_append(&reading->text, string);
    reading->has_text = true;
    reading->quote = "\"";
    return NULL;
}

static struct error *describe(struct runtime *runtime, const struct variable *variable,
                              struct reading *reading)
{
    uint64_t bits = reading->value.bits;
    if (variable->storage == ELEMENT_CLASS && bits)
        return describe_object(runtime, bits, reading);
    reading->has_text = variable->storage == ELEMENT_CLASS || primitive_size(variable->storage, 1);
    reading->quote = variable->storage == ELEMENT_CHAR ? "'" : "";
    if (variable->storage == ELEMENT_CLASS)
        text_append(&reading->text, "null");
    else if (reading->has_text)
        primitive_append(variable->storage, bits, &reading->text);
    return NULL;
}

static void put_members(struct writer *out, const struct variable *variable, struct reading *reading)
{
    const struct variable_value *value = &reading->value;
    out_string(out, "name", NULL, variable->name);
    out_string(out, "type", NULL, variable->type);
    out_string(out, "state", NULL, states[value->state].key);
    out_string(out, "register", NULL, value->in_register[0] ? value->in_register : NULL);
    out_address_or_null(out, "address", NULL, value->address);
    if (value->has_bits)
        out_address(out, "raw", NULL, value->bits);
    else
        out_null(out, "raw");
    out_string(out, "value", NULL, reading->has_text ? text_string(&reading->text) : NULL);
    out_string(out, "object_type", NULL,
               reading->object_type.length ? text_string(&reading->object_type) : NULL);
}

static void append_line(const struct variable *variable, size_t index, struct reading *reading,
                        struct text *line)
{
    const struct variable_value *value = &reading->value;
    if (variable->name)
        text_append(line, variable->name);
    else
        text_printf(line, "%s_%zu", variable->is_parameter ? "A" : "V", index);
    if (value->address)
        text_printf(line, " (0x%016" PRIx64 ")", value->address);
    else if (value->in_register[0])
        text_printf(line, " (%s)", value->in_register);
    if (value->state != VALUE_KNOWN)
        text_printf(line, " = <%s>", states[value->state].words);
    else if (value->has_bits)
        text_printf(line, " = 0x%016" PRIx64, value->bits);
    else
        text_append(line, " = <struct>");
    if (reading->has_text)
        text_printf(line, " %s%s%s", reading->quote, text_string(&reading->text), reading->quote);
    else
        text_printf(line, " %s",
                    reading->object_type.length ? text_string(&reading->object_type) : variable->type);
}

static struct error *put_variable(struct writer *out, const struct variable_frame *frame,
                                  const struct variable *variable, size_t index)
{
    CLEANUP(reading_deinit) struct reading reading = {0};
    TRY(out_tolerate(out, variable_read(frame, variable, &reading.value)));
    // A reference that has yet to be assigned need not lead to an object.
    if (reading.value.state == VALUE_KNOWN)
        TRY(error_unless_fatal(describe(frame->runtime, variable, &reading)));
    CLEANUP(text_deinit) struct text line = {0};
    append_line(variable, index, &reading, &line);
    out_line(out, "        %s", text_string(&line));
    out_begin_object(out, NULL);
    put_members(out, variable, &reading);
    out_end(out);
    return text_error(&line);
}

static struct error *put_group(struct writer *out, const struct variable_frame *frame,
                               const struct variables *variables, bool of_parameters)
{
    size_t index = 0;
    out_begin_array(out, of_parameters ? "parameters" : "locals");
    vector_foreach (variable, &variables->all) {
        if (variable->is_parameter != of_parameters)
            continue;
        if (!index)
            out_line(out, "    %s:", of_parameters ? "PARAMETERS" : "LOCALS");
        TRY(put_variable(out, frame, variable, index++));
    }
    out_end(out);
    return NULL;
}

struct error *variables_put(struct writer *out, struct variable_frame *frame, unsigned shown)
{
    CLEANUP(variables_deinit) struct variables variables = {0};
    // Without their places, variables would pass for optimised away.
    struct error *error = variable_frame_open(frame);
    if (!error)
        error = variables_list(frame->runtime, &frame->frame->code->body, &variables);
    TRY(out_tolerate(out, error_context(error, "variables are missing")));
    if (shown & SHOW_PARAMETERS)
        TRY(put_group(out, frame, &variables, true));
    if (shown & SHOW_LOCALS)
        TRY(put_group(out, frame, &variables, false));
    out_blank_line(out);
    return NULL;
}
