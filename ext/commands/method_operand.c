#include "commands/method_operand.h"

#include "analysis/code_site.h"
#include "base/cleanup.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>

static struct error *find_method(struct runtime *runtime, uint64_t address, uint64_t *method_desc,
                                 struct code_block *body)
{
    struct method_desc method;
    CLEANUP(error_cleanup) struct error *error = method_desc_verify(runtime, address, &method);
    *method_desc = address;
    if (!error || error_is_fatal(error))
        return TAKE(error);
    struct code_site site;
    TRY(error_context(code_site_find(runtime, address, &site), "cannot tell what is at 0x%" PRIx64, address));
    *method_desc = code_site_method(&site);
    *body = site.block;
    if (*method_desc)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "0x%" PRIx64
                     " is neither a MethodDesc that can be read nor in the code of a known method. "
                     "ip2md says what is there, and name2ee finds a method by its name",
                     address);
}

struct error *method_operand_open(struct runtime *runtime, struct writer *out, uint64_t address,
                                  struct method_view *view, struct code_block *body)
{
    *body = (struct code_block){0};
    TRY(feature_require(runtime, FEATURE_TYPES));
    uint64_t method_desc;
    struct method_desc method;
    TRY(find_method(runtime, address, &method_desc, body));
    TRY(error_context(method_desc_read(runtime, method_desc, &method), "cannot read the method at 0x%" PRIx64,
                      address));
    if (method.is_vacant)
        return error_new(ERROR_NOT_FOUND,
                         "the dynamic method at 0x%" PRIx64
                         " was collected, or is yet to be made. 'codeheaps -methods' lists the live ones",
                         address);
    return method_view_open(runtime, out, method_desc, view);
}
