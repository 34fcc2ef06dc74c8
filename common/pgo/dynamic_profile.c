#include "pgo/target_profile.h"

#include "analysis/method_name.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/feature_checks.h"
#include "contracts/pgo_manager.h"
#include "pgo/file_names.h"

#include <inttypes.h>

// The runtime records these in place of collectible types and of targets that it cannot name.
enum { LAST_UNKNOWN_HANDLE = 33 };

static struct error *name_type(const struct pgo_query *query, struct pgo_handle *handle)
{
    CLEANUP(text_deinit) struct text name = {0};
    TRY(type_name_append(query->runtime, handle->address, &name));
    TRY(pgo_profile_keep_text(query->profile, &name, &handle->name));
    if (!query->for_file)
        return NULL;
    name.length = 0;
    TRY(file_type_name_append(query->runtime, handle->address, &name));
    return pgo_profile_keep_text(query->profile, &name, &handle->file_name);
}

static struct error *name_target(const struct pgo_query *query, struct pgo_handle *handle)
{
    struct method_desc method;
    TRY(method_desc_verify(query->runtime, handle->address, &method));
    TRY(method_name(query->runtime, &method, &handle->name));
    if (!query->for_file)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(file_target_name_append(query->runtime, &method, &name));
    return pgo_profile_keep_text(query->profile, &name, &handle->file_name);
}

// Replaces an address with a handle's number.
static struct error *number_handle(const struct pgo_query *query, bool is_type, uint64_t *value)
{
    struct pgo_handle handle = {.address = *value};
    if (handle.address <= LAST_UNKNOWN_HANDLE) {
        *value = handle.address ? HANDLE_UNKNOWN : HANDLE_NULL;
        return NULL;
    }
    *value = pgo_profile_find_handle(query->profile, handle.address);
    if (*value != HANDLE_NULL)
        return NULL;
    TRY(pgo_tolerate(query, error_context(is_type ? name_type(query, &handle) : name_target(query, &handle),
                                          "cannot name the %s at 0x%" PRIx64, is_type ? "type" : "method",
                                          handle.address)));
    CLEANUP(text_deinit) struct text stand_in = {0};
    text_printf(&stand_in, "<%s 0x%" PRIx64 ">", is_type ? "MethodTable" : "MethodDesc", handle.address);
    if (!handle.name)
        TRY(pgo_profile_keep_text(query->profile, &stand_in, &handle.name));
    return pgo_profile_add_handle(query->profile, handle.address, handle, value);
}

// A name that cannot be had spoils nothing else, since the runtime finds a method by its hashes.
static struct error *name_method(const struct pgo_query *query, const struct method_desc *desc,
                                 struct pgo_method *method)
{
    CLEANUP(text_deinit) struct text name = {0};
    TRY(pgo_tolerate(query, method_name(query->runtime, desc, &method->name)));
    TRY(error_unless_fatal(method_bare_name_append(query->runtime, desc, &name)));
    TRY(pgo_profile_keep_text(query->profile, &name, &method->instance));
    if (!query->for_file)
        return NULL;
    name.length = 0;
    TRY(pgo_tolerate(query, file_method_name_append(query->runtime, desc, &name)));
    TRY(pgo_profile_keep_text(query->profile, &name, &method->file_name));
    name.length = 0;
    TRY(pgo_tolerate(query, file_signature_append(query->runtime, desc, &name)));
    return pgo_profile_keep_text(query->profile, &name, &method->file_signature);
}

static struct error *add_method(const struct pgo_query *query, const struct pgo_header *header)
{
    struct pgo_profile *profile = query->profile;
    struct method_desc desc;
    TRY(method_desc_verify(query->runtime, header->method_desc, &desc));
    if (desc.is_vacant || !pgo_query_wants(query, desc.table.module, desc.token))
        return NULL;
    struct pgo_method method = {.source = SOURCE_DYNAMIC,
                                .method_desc = desc.address,
                                .module = desc.table.module,
                                .token = desc.token,
                                .code_hash = header->code_hash,
                                .method_hash = header->method_hash,
                                .il_size = header->il_size};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    TRY(pgo_header_records(query->runtime, header, &profile->arena, &records));
    vector_foreach (record, &records) {
        for (uint32_t i = 0; i < record->count && pgo_holds_handles(record); i++)
            TRY(number_handle(query, pgo_storage(record) == STORAGE_TYPE, &record->values[i]));
    }
    TRY(name_method(query, &desc, &method));
    TRY(pgo_profile_keep_records(profile, &records, &method.records));
    return vector_push(&profile->methods, method);
}

struct error *dynamic_profiles_add(const struct pgo_query *query)
{
    TRY(feature_require(query->runtime, FEATURE_PGO));
    CLEANUP(vector_deinit) pgo_header_list headers = {0};
    TRY(pgo_tolerate(query, pgo_headers_list(query->runtime, &headers)));
    vector_foreach (header, &headers)
        TRY(pgo_tolerate(query, error_context(add_method(query, header),
                                              "cannot read the profile at 0x%" PRIx64, header->address)));
    return NULL;
}
