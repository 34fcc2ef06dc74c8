#include "heap/delegate.h"

#include "analysis/code_site.h"
#include "base/cleanup.h"
#include "contracts/method_desc.h"
#include "heap/collection.h"

#include <inttypes.h>

enum { NATIVE_MARK = -1, SIGNATURE_HAS_THIS = 0x20 };

struct delegate {
    struct value helper; // the list of a multicast delegate, or something that is kept alive
    int64_t extra;       // that list's count, the mark of native code, or a MethodDesc
};

// .NET 11 has moved both fields from MulticastDelegate to Delegate, and renamed them.
static struct error *read_delegate(struct runtime *runtime, const struct value *value,
                                   struct delegate *delegate)
{
    const struct exact_type *base = NULL;
    const struct type_members *members;
    if (value->kind == VALUE_CLASS)
        TRY(exact_type_ancestor(runtime, value->type, "System.Delegate", &base));
    if (!base && value->kind != VALUE_NULL && value->type->damage)
        return error_copy(value->type->damage);
    if (!base)
        return error_new(ERROR_NOT_FOUND, "it is %s%s, not a delegate", value->kind == VALUE_NULL ? "" : "a ",
                         value->kind == VALUE_NULL ? "null" : value->type->name);
    TRY(type_members(runtime, value->type, &members));
    bool is_old = member_find(members, "_invocationList", false);
    TRY(value_field(runtime, value, is_old ? "_invocationList" : "_helperObject", &delegate->helper));
    return value_integer_field(runtime, value, is_old ? "_invocationCount" : "_extraData", &delegate->extra);
}

struct error *delegate_list(struct runtime *runtime, const struct value *value, address_list *singles)
{
    struct delegate delegate = {0};
    TRY(read_delegate(runtime, value, &delegate));
    if (delegate.helper.kind != VALUE_ARRAY)
        return vector_push(singles, value->object);
    CLEANUP(collection_deinit) struct collection list = {0};
    TRY(collection_open(runtime, &delegate.helper, &list));
    // The array can be longer, since delegates that were combined from this one share it.
    if (delegate.extra < 1 || (uint64_t)delegate.extra > list.count ||
        list.shape.element_size != runtime->model.pointer_size)
        return error_new(ERROR_BAD_DATA,
                         "the delegate at 0x%" PRIx64 " is damaged: its count does not fit its list",
                         value->object);
    for (int64_t i = 0; i < delegate.extra; i++) {
        struct collection_item item;
        struct value single;
        bool is_found;
        TRY(collection_next(&list, &item, &is_found));
        // An element may be a struct around the reference. One that is damaged fails when it is read.
        struct error *error = value_at(runtime, &(struct place){item.value.address, ELEMENT_CLASS}, &single);
        TRY(single.object ? error_unless_fatal(error) : error);
        TRY(vector_push(singles, single.object));
    }
    return NULL;
}

static struct error *find_method(struct runtime *runtime, const struct delegate *delegate,
                                 struct delegate_call *call, struct method_desc *method)
{
    // An open delegate of a virtual method calls a stub that serves many, so it records which is meant.
    uint64_t address = (uint64_t)delegate->extra;
    if (!address) {
        struct code_site site;
        TRY(code_site_find(runtime, call->entry, &site));
        address = code_site_method(&site);
    }
    if (!address)
        return error_new(ERROR_NOT_FOUND,
                         "a delegate calls 0x%" PRIx64 ", which leads to no method that is known",
                         call->entry);
    TRY(method_desc_verify(runtime, address, method));
    call->method_desc = address;
    return NULL;
}

struct error *delegate_call_read(struct runtime *runtime, uint64_t single, struct delegate_call *call)
{
    *call = (struct delegate_call){0};
    struct value value;
    struct delegate delegate = {0};
    int64_t direct;
    int64_t indirect;
    TRY(value_of_object(runtime, single, &value));
    TRY(read_delegate(runtime, &value, &delegate));
    TRY(value_integer_field(runtime, &value, "_methodPtr", &direct));
    TRY(value_integer_field(runtime, &value, "_methodPtrAux", &indirect));
    // One without a target is its own, and calls a stub that moves the arguments up.
    call->entry = (uint64_t)(indirect ? indirect : direct);
    if (delegate.extra == NATIVE_MARK) {
        call->kind = DELEGATE_NATIVE;
        return NULL;
    }
    struct value target = {0};
    CLEANUP(error_cleanup)
    struct error *bad_target = indirect ? NULL : value_field(runtime, &value, "_target", &target);
    call->target = target.object;
    struct method_desc method = {0};
    struct cursor signature = {0};
    TRY(find_method(runtime, &delegate, call, &method));
    TRY(method_signature(runtime, &method, &signature.bytes));
    if (cursor_u8(&signature) & SIGNATURE_HAS_THIS)
        call->kind = indirect ? DELEGATE_OPEN_INSTANCE : DELEGATE_INSTANCE;
    else
        call->kind = indirect ? DELEGATE_STATIC : DELEGATE_CLOSED_STATIC;
    return TAKE(bad_target);
}
