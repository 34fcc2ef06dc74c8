// What keeps the assemblies of an AssemblyLoadContext that can be unloaded.
#pragma once

#include "contracts/method_desc.h"

// The System.Reflection.LoaderAllocator that every object of this type keeps alive. Zero unless the type is
// collectible.
MUST_CHECK struct error *collectible_type_keeper(struct runtime *runtime, uint64_t method_table,
                                                 uint64_t *object);

// Adds what must live while the method runs: the resolver of a DynamicMethod, or the keepers of its type and
// of its type arguments.
MUST_CHECK struct error *collectible_method_keepers(struct runtime *runtime, uint64_t method_desc,
                                                    address_list *objects);

// The same as for a type, for a LoaderAllocator that is known to be collectible. Zero once it is being
// unloaded.
MUST_CHECK struct error *collectible_allocator_keeper(struct runtime *runtime, uint64_t allocator,
                                                      uint64_t *object);

// The module whose LoaderAllocator has the method and its code. For an instantiation over a collectible type,
// that is the type's module.
MUST_CHECK struct error *method_loader_module(struct runtime *runtime, const struct method_desc *method,
                                              uint64_t *module);

// The managed AssemblyLoadContext that the module was loaded into. Zero if it has none, or has lost it.
MUST_CHECK struct error *module_load_context(struct runtime *runtime, uint64_t module, uint64_t *object);
