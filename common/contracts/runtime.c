#include "contracts/runtime.h"

#include "base/cleanup.h"
#include "contracts/image_files.h"
#include "contracts/reader.h"
#include "target/core_file.h"

#include <stdio.h>

static const char *global_string(const struct runtime *runtime, const char *name)
{
    struct descriptor_value value;
    return descriptor_global(runtime->descriptor, name, &value) ? value.string : NULL;
}

static struct error *not_started(const struct runtime *runtime)
{
    return error_new(ERROR_NOT_READY,
                     "the .NET runtime is still starting, or its host has only loaded it. %s",
                     target_about(runtime->target)->core_path ? "Take a dump later in its life"
                                                              : "Let the process run on, then try again");
}

static struct error *add_supplement(struct runtime *runtime)
{
    const struct runtime_image *image = &runtime->image;
    const char *published = global_string(runtime, "RuntimeProductVersionString");
    if (published)
        snprintf(runtime->version, sizeof runtime->version, "%s", published);
    else if (image->major)
        snprintf(runtime->version, sizeof runtime->version, "%u.%u.%u", image->major, image->minor,
                 image->patch);
    const char *architecture = global_string(runtime, "Architecture");
    runtime->architecture = architecture ? architecture : "unknown";
    runtime->cpu = cpu_named(runtime->architecture) ? cpu_named(runtime->architecture) : &cpu_x64;
    runtime->supplement =
        supplement_find((unsigned)strtoul(runtime->version, NULL, 10), runtime->architecture);
    return runtime->supplement ? descriptor_add_supplement(runtime->descriptor, runtime->supplement->json)
                               : NULL;
}

static struct error *load(struct runtime *runtime)
{
    struct error *error =
        descriptor_read(runtime->target, runtime->files, runtime->image.descriptor, &runtime->descriptor);
    if (error && error->code == ERROR_NOT_READY) {
        error_destroy(error);
        return not_started(runtime);
    }
    if (error)
        return error->code == ERROR_MISSING_FILE
                   ? error
                   : error_context(error, "cannot read the runtime's contract descriptor");
    runtime->model = descriptor_data_model(runtime->descriptor);
    TRY(add_supplement(runtime));
    layout_resolve(runtime->descriptor, &runtime->layout);
    if (target_about(runtime->target)->core_path)
        TRY(image_files_attach(runtime));

    // The runtime makes this type once its execution manager, loader and core library are up.
    READER(in, runtime);
    bool started = read_variable(&in, Global_FreeObjectMethodTable) != 0;
    TRY(error_context(reader_finish(&in), "cannot read the runtime's variables"));
    return started ? NULL : not_started(runtime);
}

struct error *runtime_open_image(struct target *target, const struct file_settings *search,
                                 const struct runtime_image *image, struct runtime **result)
{
    TRY(core_file_check_process(target_about(target)));
    struct runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return error_no_memory();
    runtime->target = target;
    runtime->files = file_fallback_create(target, search);
    runtime->libraries = native_libraries_create(target, runtime->files);
    struct error *error = runtime->files && runtime->libraries ? NULL : error_no_memory();
    if (image)
        runtime->image = *image;
    else if (!error)
        error = runtime_image_find(target, runtime->files, &runtime->image);
    if (!error)
        error = load(runtime);
    if (error)
        runtime_destroy(runtime);
    else
        *result = runtime;
    return error;
}

struct error *runtime_open(struct target *target, const struct file_settings *search, struct runtime **result)
{
    return runtime_open_image(target, search, NULL, result);
}

void runtime_destroy(struct runtime *runtime)
{
    if (!runtime)
        return;
    vector_foreach (possession, &runtime->possessions)
        possession->destroy(possession->object);
    vector_deinit(&runtime->possessions);
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        error_destroy(runtime->features[i].error);
    for (size_t i = 0; i < CACHE_COUNT; i++)
        map_deinit(&runtime->caches[i]);
    arena_deinit(&runtime->arena);
    descriptor_destroy(runtime->descriptor);
    vector_deinit(&runtime->new_entries);
    vector_deinit(&runtime->notices);
    native_libraries_destroy(runtime->libraries);
    file_fallback_destroy(runtime->files);
    free(runtime);
}

struct error *runtime_notice(struct runtime *runtime, const char *message)
{
    vector_foreach (known, &runtime->notices) {
        if (*known == message)
            return NULL;
    }
    return vector_push(&runtime->notices, message);
}

struct error *runtime_remember(struct runtime *runtime, enum runtime_cache cache, uint64_t key,
                               const void *value, size_t size, void *stored)
{
    void *copy = arena_copy(&runtime->arena, value, size);
    if (!copy)
        return error_no_memory();
    memcpy(stored, &copy, sizeof copy);
    if (runtime->is_kept)
        TRY(vector_push(&runtime->new_entries, (struct cache_entry){cache, key}));
    return map_put(&runtime->caches[cache], key, copy);
}

struct error *runtime_adopt(struct runtime *runtime, void *object, void (*destroy)(void *object))
{
    return vector_push(&runtime->possessions, (struct possession){object, destroy});
}
