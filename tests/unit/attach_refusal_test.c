// Yama's settings are the machine's, so no real test may change them.
#include "support/test.h"
#include "target/attach_refusal.h"

#include <linux/capability.h>

static struct error *refusal(int scope, uint64_t capabilities, unsigned owner)
{
    return attach_refusal(&(struct attach_facts){
        .process = {.process = 7, .users = {owner, owner, owner}},
        .self = {.effective = capabilities, .permitted = capabilities},
        .ptrace_scope = scope,
        .can_inspect = true,
    });
}

TEST(each_ptrace_scope_is_named)
{
    assert_fails(refusal(1, 0, 0), ERROR_PERMISSION,
                 "ptrace_scope is 1, which allows it only to the process's");
    assert_fails(refusal(2, 0, 0), ERROR_PERMISSION,
                 "ptrace_scope is 2, which allows it only with CAP_SYS_PTRACE");
    assert_fails(refusal(3, 1 << CAP_SYS_PTRACE, 0), ERROR_PERMISSION, "ptrace_scope is 3, which forbids");
}

TEST(a_scope_is_not_blamed_where_changing_it_would_not_help)
{
    assert_fails(refusal(1, 0, 1000), ERROR_PERMISSION, "another user (uid 1000");
    assert_fails(refusal(2, 1 << CAP_SYS_PTRACE, 1000), ERROR_PERMISSION, "clrlens has CAP_SYS_PTRACE");
}
