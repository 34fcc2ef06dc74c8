// What the rows of ECMA-335 metadata say about assemblies, types and methods.
#pragma once

#include "base/vector.h"
#include "image/metadata.h"

// In place of a table, in the token of a string literal.
enum { USER_STRING_TOKENS = 0x70 };

struct type_row {
    const char *name_space; // "" for none, as with nested types
    const char *name;
};

// A static class is plain: nothing derives from it.
enum type_nature { TYPE_PLAIN, TYPE_ABSTRACT, TYPE_INTERFACE };

struct method_row {
    const char *name;
    struct span signature;
    uint32_t rva; // of its IL; zero if it has none
    bool no_optimization;
    bool is_abstract;
};

struct member_row {
    const char *name;
    struct span signature;
    uint32_t owner; // a type's token, or the ModuleRef of a global member
};

struct generic_parameter_row {
    const char *name;
    uint32_t position;
};

typedef VECTOR(uint32_t) token_list;

// `token` is a TypeDef or a TypeRef.
MUST_CHECK struct error *metadata_type(const struct metadata *metadata, uint32_t token,
                                       struct type_row *type);

// Gives zero for a type that is not nested.
MUST_CHECK struct error *metadata_enclosing_type(const struct metadata *metadata, uint32_t token,
                                                 uint32_t *enclosing);

MUST_CHECK struct error *metadata_type_methods(const struct metadata *metadata, uint32_t token,
                                               token_list *methods);
MUST_CHECK struct error *metadata_type_fields(const struct metadata *metadata, uint32_t token,
                                              token_list *fields);
MUST_CHECK struct error *metadata_method(const struct metadata *metadata, uint32_t token,
                                         struct method_row *method);

// `position` counts from 1, without `this`. Gives NULL for a parameter that has no name.
MUST_CHECK struct error *metadata_parameter_name(const struct metadata *metadata, uint32_t method_token,
                                                 uint32_t position, const char **name);

// The signature of a method's locals, or of an indirect call.
MUST_CHECK struct error *metadata_standalone_signature(const struct metadata *metadata, uint32_t token,
                                                       struct span *signature);

MUST_CHECK struct error *metadata_type_nature(const struct metadata *metadata, uint32_t token,
                                              enum type_nature *nature);
MUST_CHECK struct error *metadata_generic_parameter(const struct metadata *metadata, uint32_t token,
                                                    struct generic_parameter_row *parameter);
MUST_CHECK struct error *metadata_assembly_name(const struct metadata *metadata, const char **name);

// `token` is a Field, a MethodDef or a MemberRef.
MUST_CHECK struct error *metadata_member(const struct metadata *metadata, uint32_t token,
                                         struct member_row *member);

// The type that encloses a TypeDef or a TypeRef; failing that, a TypeRef's assembly or module, or zero.
MUST_CHECK struct error *metadata_type_scope(const struct metadata *metadata, uint32_t token,
                                             uint32_t *scope);

// `token` is an AssemblyRef or a ModuleRef.
MUST_CHECK struct error *metadata_scope_name(const struct metadata *metadata, uint32_t token,
                                             const char **name);

MUST_CHECK struct error *metadata_type_spec(const struct metadata *metadata, uint32_t token,
                                            struct span *signature);
MUST_CHECK struct error *metadata_method_spec(const struct metadata *metadata, uint32_t token,
                                              uint32_t *method, struct span *arguments);

// A string literal, in little-endian UTF-16.
MUST_CHECK struct error *metadata_user_string(const struct metadata *metadata, uint32_t token,
                                              struct span *units);
