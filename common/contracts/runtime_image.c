#include "contracts/runtime_image.h"

#include "base/cleanup.h"
#include "contracts/runtime_identity.h"
#include "descriptor/descriptor.h"
#include "image/c_library.h"

#include <inttypes.h>

enum { MAX_CANDIDATES = 16, MAX_SEARCHED_FILES = 4096 };

// An image that may hold the runtime.
struct candidate {
    const struct mapping *header;
    struct runtime_image image;
    enum runtime_kind kind;
    struct error *error; // why we cannot read it
};

struct search {
    struct target *target;
    struct file_fallback *files;
    const struct mapping_list *mappings;
    VECTOR(struct candidate) found;
    struct error *doubt; // why the program itself may yet hold a runtime
};

static void search_deinit(struct search *search)
{
    vector_foreach (candidate, &search->found)
        error_destroy(candidate->error);
    vector_deinit(&search->found);
    error_destroy(search->doubt);
}

// A file that is only mapped to be read is in one piece, which the loader would have cut at its variables.
static bool is_loaded(const struct mapping *header, const struct elf_module *module)
{
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            return module->bias + segment->p_vaddr >= header->end;
    }
    return true;
}

enum role { ROLE_RUNTIME_LIBRARY, ROLE_PROGRAM, ROLE_OTHER };

static struct error *consider(struct search *search, const struct mapping *header, enum role role)
{
    struct candidate candidate = {header};
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    CLEANUP(error_cleanup)
    struct error *error = error_context(elf_module_open(search->target, header->start, &module),
                                        "cannot read the headers of %s", header->path);
    // Where a source gives no offsets, the later parts of the library come here too.
    if (error && role == ROLE_RUNTIME_LIBRARY && !search->found.count)
        candidate.kind = RUNTIME_CORECLR;
    if (!error && is_loaded(header, &module) &&
        (role != ROLE_OTHER || elf_headers_find(&module.headers, PT_TLS)))
        error = runtime_identify(search->target, search->files, header, &module, &candidate.image,
                                 &candidate.kind);
    if (error && error_is_fatal(error))
        return TAKE(error);
    if (!candidate.kind && role == ROLE_PROGRAM && error && error->code != ERROR_BAD_DATA)
        search->doubt = TAKE(error);
    if (!candidate.kind || search->found.count == MAX_CANDIDATES)
        return NULL;
    TRY(vector_make_room(&search->found, sizeof candidate));
    candidate.error = TAKE(error);
    return vector_push(&search->found, candidate);
}

static bool begins_file(const struct mapping *mapping)
{
    return mapping->path[0] == '/' && !mapping->offset;
}

static const struct mapping *find_program(const struct search *search)
{
    // Where the entry point is unknown, it is the file mapped lowest. Bundled assemblies can be below that.
    const struct mapping *entry =
        mapping_list_find(search->mappings, target_about(search->target)->entry_point);
    vector_foreach (mapping, &search->mappings->all) {
        if (begins_file(mapping) && (!entry || strcmp(mapping->path, entry->path) == 0))
            return mapping;
    }
    return NULL;
}

static bool has_file(const struct mapping_list *mappings, const char *name)
{
    vector_foreach (mapping, &mappings->all) {
        if (strcmp(path_base_name(mapping->path), name) == 0)
            return true;
    }
    return false;
}

static bool is_dotnet_host(const struct mapping_list *mappings)
{
    return has_file(mappings, "libhostfxr.so") || has_file(mappings, "dotnet");
}

// Mono and NativeAOT can be libraries of any name. Like CoreCLR, both have thread-local variables.
static struct error *search_other_libraries(struct search *search, const struct mapping *program)
{
    size_t count = 0;
    vector_foreach (mapping, &search->mappings->all) {
        if (begins_file(mapping) && mapping != program && !path_is_runtime_library(mapping->path) &&
            !c_library_at_path(mapping->path) && count++ < MAX_SEARCHED_FILES)
            TRY(consider(search, mapping, ROLE_OTHER));
        if (search->found.count)
            break;
    }
    return NULL;
}

static struct error *gather(struct search *search)
{
    bool has_started = false;
    vector_foreach (mapping, &search->mappings->all) {
        if (mapping->offset || !path_is_runtime_library(mapping->path))
            continue;
        TRY(consider(search, mapping, ROLE_RUNTIME_LIBRARY));
        has_started |= search->found.count && core_library_lies_beside(search->mappings, mapping->path);
    }
    // A single-file app has the runtime linked into its program.
    const struct mapping *program = find_program(search);
    if (program && !has_started && !path_is_runtime_library(program->path))
        TRY(consider(search, program, ROLE_PROGRAM));
    bool is_settled = search->found.count || is_dotnet_host(search->mappings);
    return is_settled ? NULL : search_other_libraries(search, program);
}

// A runtime makes the type of free objects as it starts.
static struct error *ask_if_started(const struct search *search, const struct runtime_image *image,
                                    bool *has_started)
{
    struct descriptor *descriptor;
    struct descriptor_value variable;
    uint64_t type = 0;
    TRY(descriptor_read(search->target, search->files, image->descriptor, &descriptor));
    bool is_published = descriptor_global(descriptor, "FreeObjectMethodTable", &variable);
    size_t size = descriptor_data_model(descriptor).pointer_size;
    descriptor_destroy(descriptor);
    if (is_published)
        TRY(target_read(search->target, variable.number, &type, size));
    *has_started = type != 0;
    return NULL;
}

// Of several runtimes, it is the one that has started.
static struct error *choose(const struct search *search, struct candidate **chosen)
{
    struct candidate *running = NULL;
    vector_foreach (candidate, &search->found) {
        const char *path = candidate->header->path;
        bool has_started = false;
        if (!candidate->error)
            TRY(error_unless_fatal(ask_if_started(search, &candidate->image, &has_started)));
        else
            has_started = !path_is_runtime_library(path) || core_library_lies_beside(search->mappings, path);
        if (has_started && running && !running->error && !candidate->error) {
            return error_new(
                ERROR_UNSUPPORTED,
                "this process runs two .NET runtimes, %s and %s, and clrlens cannot tell which is "
                "meant. Start only one in it",
                running->header->path, path);
        }
        if (has_started && (!running || (running->error && !candidate->error)))
            running = candidate;
    }
    *chosen = running ? running : search->found.items;
    return NULL;
}

static struct error *no_runtime_error(struct search *search)
{
    const struct target_info *info = target_about(search->target);
    if (!search->mappings->all.count && !info->core_path) {
        return error_new(ERROR_NO_TARGET,
                         "process %" PRIu64 " shows no memory: it is exiting, or its debugger cannot list "
                         "its mappings. Check that it is still there",
                         info->pid);
    }
    // Only the runtime makes this file.
    if (search->doubt && has_file(search->mappings, path_base_name(CODE_FILE)))
        return TAKE(search->doubt);
    if (is_dotnet_host(search->mappings)) {
        return error_new(
            ERROR_NOT_READY, "process %" PRIu64 " is a .NET host that has not loaded the runtime yet. %s",
            info->pid, info->core_path ? "Take a dump later in its life" : "Let it run on, then try again");
    }
    if (search->doubt && info->core_path) {
        return error_new(ERROR_NO_RUNTIME,
                         "process %" PRIu64 " has not loaded libcoreclr.so. Whether it is a single-file or "
                         "NativeAOT app cannot be told: %s",
                         info->pid, search->doubt->message);
    }
    return error_new(
        ERROR_NO_RUNTIME, "process %" PRIu64 " has no .NET runtime: libcoreclr.so is not loaded. %s",
        info->pid,
        info->core_path ? "Check that this is the right dump"
                        : "Check that this is the right process; if it has only just started, let it run on");
}

struct error *runtime_image_find(struct target *target, struct file_fallback *files,
                                 struct runtime_image *image)
{
    *image = (struct runtime_image){0};
    CLEANUP(search_deinit) struct search search = {target, files};
    TRY(target_mappings(target, &search.mappings));
    TRY(gather(&search));
    if (!search.found.count)
        return no_runtime_error(&search);
    struct candidate *chosen = search.found.items;
    if (search.found.count > 1)
        TRY(choose(&search, &chosen));
    *image = chosen->image;
    return TAKE(chosen->error);
}
