#include "files/installed_runtimes.h"

#include "base/cleanup.h"
#include "target/mapped_file.h"

#include <dirent.h>
#include <errno.h>

PRINTF_LIKE(2) static struct error *add(directory_list *list, const char *format, ...)
{
    CLEANUP(text_deinit) struct text path = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&path, format, arguments);
    va_end(arguments);
    TRY(text_error(&path));
    return directory_list_add(list, text_string(&path), path.length);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

// Adds PARENT/MIDDLE/NAME for each name there, or for `only`.
static struct error *add_children(directory_list *list, const char *parent, const char *middle,
                                  const char *only)
{
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s%s", parent, middle);
    TRY(text_error(&path));
    CLEANUP(free_pointer) struct dirent **entries = NULL;
    int count = scandir(text_string(&path), &entries, is_visible, versionsort);
    struct error *error = count < 0 && errno == ENOMEM ? error_no_memory() : NULL;
    for (int i = 0; i < count; i++) {
        if (!error && (!only || strcmp(entries[i]->d_name, only) == 0))
            error = add(list, "%s/%s", text_string(&path), entries[i]->d_name);
        free(entries[i]);
    }
    return error;
}

static struct error *add_each(directory_list *list, const char *paths)
{
    while (paths && *paths) {
        size_t length = strcspn(paths, ":");
        if (length)
            TRY(directory_list_add(list, paths, length));
        paths += length + (paths[length] == ':');
    }
    return NULL;
}

static struct error *add_registered_root(directory_list *roots, const char *path)
{
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    TRY(error_unless_fatal(mapped_file_open(path, &file)));
    const char *line = (const char *)file.contents.data;
    size_t length = 0;
    while (length < MIN(file.contents.size, PATH_MAX) && line[length] != '\n' && line[length] != '\r')
        length++;
    return length ? directory_list_add(roots, line, length) : NULL;
}

static struct error *add_roots_on_path(directory_list *roots)
{
    CLEANUP(directory_list_deinit) directory_list folders = {0};
    CLEANUP(directory_list_deinit) directory_list programs = {0};
    TRY(add_each(&folders, getenv("PATH")));
    vector_foreach (folder, &folders)
        TRY(add(&programs, "%s/dotnet", *folder));
    vector_foreach (program, &programs) {
        char real[PATH_MAX];
        if (access(*program, X_OK) == 0 && realpath(*program, real))
            TRY(directory_list_add(roots, real, (size_t)(path_base_name(real) - real) - 1));
    }
    return NULL;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

// Those of both CPUs, since a dump need not be of ours.
static struct error *list_roots(directory_list *roots)
{
    static const char *const variables[] = {"DOTNET_ROOT_X64", "DOTNET_ROOT_ARM64", "DOTNET_ROOT"};
    static const char *const registers[] = {"/etc/dotnet/install_location_x64",
                                            "/etc/dotnet/install_location_arm64",
                                            "/etc/dotnet/install_location"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (variable(variables[i]))
            TRY(add(roots, "%s", variable(variables[i])));
    }
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        TRY(add_registered_root(roots, registers[i]));
    TRY(add_each(roots,
                 "/usr/share/dotnet:/usr/lib/dotnet:/usr/lib64/dotnet:/usr/local/share/dotnet:/opt/dotnet"));
    if (variable("HOME"))
        TRY(add(roots, "%s/.dotnet", variable("HOME")));
    return add_roots_on_path(roots);
}

static struct error *add_installation(directory_list *folders, const char *root, const char *version)
{
    CLEANUP(directory_list_deinit) directory_list frameworks = {0};
    TRY(add_children(&frameworks, root, "/shared", NULL));
    vector_foreach (framework, &frameworks)
        TRY(add_children(folders, *framework, "", version));
    if (!frameworks.count || version)
        return NULL;
    TRY(add_children(folders, root, "/host/fxr", NULL));
    return add(folders, "%s", root);
}

static struct error *add_pack(directory_list *folders, const char *packages, const char *framework,
                              const char *platform, const char *version)
{
    CLEANUP(directory_list_deinit) directory_list versions = {0};
    CLEANUP(text_deinit) struct text part = {0};
    text_printf(&part, "/microsoft.%s.app.runtime.%s", framework, platform);
    TRY(text_error(&part));
    TRY(add_children(&versions, packages, text_string(&part), version));
    part.length = 0;
    text_printf(&part, "/runtimes/%s/lib", platform);
    TRY(text_error(&part));
    vector_foreach (pack, &versions) {
        TRY(add(folders, "%s/runtimes/%s/native", *pack, platform));
        TRY(add_children(folders, *pack, text_string(&part), NULL));
    }
    return NULL;
}

// By name, since the folder of all packages can be very large.
static struct error *add_packs(directory_list *folders, const char *version)
{
    static const char *const platforms[] = {"linux-x64", "linux-arm64", "linux-musl-x64", "linux-musl-arm64"};
    CLEANUP(text_deinit) struct text packages = {0};
    if (variable("NUGET_PACKAGES"))
        text_append(&packages, variable("NUGET_PACKAGES"));
    else if (variable("HOME"))
        text_printf(&packages, "%s/.nuget/packages", variable("HOME"));
    TRY(text_error(&packages));
    for (size_t i = 0; packages.length && i < COUNT_OF(platforms); i++) {
        TRY(add_pack(folders, text_string(&packages), "netcore", platforms[i], version));
        TRY(add_pack(folders, text_string(&packages), "aspnetcore", platforms[i], version));
    }
    return NULL;
}

struct error *installed_runtime_folders(const char *version, directory_list *folders)
{
    CLEANUP(directory_list_deinit) directory_list roots = {0};
    const char *chosen = getenv("CLRLENS_DOTNET_ROOTS");
    TRY(chosen ? add_each(&roots, chosen) : list_roots(&roots));
    vector_foreach (root, &roots)
        TRY(add_installation(folders, *root, version));
    return chosen ? NULL : add_packs(folders, version);
}
