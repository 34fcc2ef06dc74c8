#include "contracts/gc_mode.h"

#include "contracts/dac_table.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

enum { DAC_WORKSTATION = 1, DAC_SERVER = 2, DAC_VARIABLES_MAJOR = 2 };

static struct error *read_from_dac_table(struct reader *in, struct gc_mode *mode)
{
    uint64_t slot = 0;
    TRY(dac_table_find(in->runtime, Global_GCThread, &slot));
    uint64_t kind =
        read_uint(in, read_element(in, slot, layout_value(in, Global_DacSlotsToGCKind)), sizeof(uint32_t));
    uint64_t variables =
        read_pointer(in, read_element(in, slot, layout_value(in, Global_DacSlotsToGCVariables)));
    uint64_t major = read_field(in, variables, GcDacVars_MajorVersion);
    TRY(reader_finish(in));
    if ((kind != DAC_WORKSTATION && kind != DAC_SERVER) || major != DAC_VARIABLES_MAJOR)
        return error_new(ERROR_BAD_DATA, "the GC's variables are not where they are expected");
    if (kind == DAC_SERVER)
        *mode =
            (struct gc_mode){GC_SERVER, (uint32_t)read_uint(in, read_field(in, variables, GcDacVars_NumHeaps),
                                                            sizeof(uint32_t))};
    mode->dac_variables = variables;
    return reader_finish(in);
}

static struct error *read_mode(struct runtime *runtime, struct gc_mode *mode)
{
    READER(in, runtime);
    *mode = (struct gc_mode){GC_WORKSTATION, 1};
    if (reader_has(&in, Global_DacSlotsToGCKind))
        return read_from_dac_table(&in, mode);
    struct descriptor_value identifiers;
    if (!descriptor_global(runtime->descriptor, "GCIdentifiers", &identifiers) || !identifiers.string)
        return error_new(ERROR_UNSUPPORTED, "this runtime's GC has not published its descriptor");
    if (strstr(identifiers.string, "server"))
        *mode = (struct gc_mode){
            GC_SERVER, (uint32_t)read_uint(&in, layout_value(&in, Global_NumHeaps), sizeof(uint32_t))};
    return reader_finish(&in);
}

struct error *gc_mode_check(struct runtime *runtime)
{
    struct gc_mode mode;
    return read_mode(runtime, &mode);
}

struct error *gc_mode_read(struct runtime *runtime, struct gc_mode *mode)
{
    TRY(feature_require(runtime, FEATURE_GC_MODE));
    return read_mode(runtime, mode);
}
