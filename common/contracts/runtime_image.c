#include "contracts/runtime_image.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "image/elf_symbols.h"

#include <inttypes.h>
#include <stdio.h>

static const char runtime_library[] = "libcoreclr.so";
static const char descriptor_symbol[] = "DotNetRuntimeContractDescriptor";
static const char version_marker[] = "@(#)Version ";

enum { SCAN_STEP = 4096, VERSION_SIZE = 96, MAX_SCANNED = 4 << 20 };

// Looks for "@(#)Version 10.0.1526.53008 @Commit: 8e0f...", where 1526 is the patch and the year.
// A match must begin in the first `searched` bytes.
static void parse_version(struct span bytes, size_t searched, struct runtime_image *image)
{
    size_t marker_size = strlen(version_marker);
    const uint8_t *found =
        memmem(bytes.data, MIN(bytes.size, searched + marker_size), version_marker, marker_size);
    if (!found)
        return;
    char text[VERSION_SIZE] = {0};
    memcpy(text, found, MIN(sizeof text - 1, (size_t)(bytes.data + bytes.size - found)));
    if (sscanf(text + marker_size, "%31[0-9.] @Commit: %47[0-9a-f]", image->file_version, image->commit) < 1)
        return;
    char *rest;
    image->major = (unsigned)strtoul(image->file_version, &rest, 10);
    image->minor = *rest ? (unsigned)strtoul(rest + 1, &rest, 10) : 0;
    image->patch = *rest ? (unsigned)strtoul(rest + 1, &rest, 10) / 100 : 0;
}

void runtime_image_parse_version(struct span file, struct runtime_image *image)
{
    if (file.size)
        parse_version(file, file.size, image);
}

// Searches the initialised data: the pages that the target has, then the file.
static struct error *find_version(struct target *target, struct file_fallback *files,
                                  const struct elf_module *module, struct runtime_image *image)
{
    // The last writable segment: the ones before it hold only relocated tables.
    GElf_Phdr data = {0};
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            data = *segment;
    }
    uint64_t size = MIN(data.p_filesz, MAX_SCANNED);
    for (uint64_t offset = 0; offset < size && !image->major; offset += SCAN_STEP) {
        uint8_t chunk[SCAN_STEP + VERSION_SIZE];
        size_t length = (size_t)MIN(size - offset, sizeof chunk);
        struct error *error = target_read(target, module->bias + data.p_vaddr + offset, chunk, length);
        if (!error)
            parse_version((struct span){chunk, length}, SCAN_STEP, image);
        TRY(error_unless_fatal(error));
    }
    struct found_file file = {0};
    if (!image->major)
        TRY(error_unless_fatal(fallback_find_file(files, image->base, &file)));
    struct cursor in = {.bytes = file.contents};
    cursor_seek(&in, data.p_offset);
    struct span stored = cursor_bytes(&in, size);
    if (stored.data)
        parse_version(stored, stored.size, image);
    return NULL;
}

static struct error *inspect(struct target *target, struct file_fallback *files,
                             const struct mapping *mapping, bool is_runtime_library,
                             struct runtime_image *image)
{
    *image = (struct runtime_image){.base = mapping->start};
    snprintf(image->path, sizeof image->path, "%s", mapping->path);
    CLEANUP(elf_module_deinit) struct elf_module module = {0};
    TRY(error_context(elf_module_open(target, mapping->start, &module), "cannot read the headers of %s",
                      mapping->path));
    image->build_id = module.build_id;
    CLEANUP(error_cleanup)
    struct error *error = elf_find_export(files, &module, descriptor_symbol, &image->descriptor);
    if (!is_runtime_library && !image->descriptor)
        return TAKE(error);
    TRY(find_version(target, files, &module, image));
    if (image->major && image->major < OLDEST_SUPPORTED_MAJOR) {
        return error_new(
            ERROR_UNSUPPORTED,
            "this process runs .NET %u.%u.%u, and clrlens needs the data contracts of .NET %d or later. "
            "Use dotnet-dump or SOS for it, or run the app on a newer runtime",
            image->major, image->minor, image->patch, OLDEST_SUPPORTED_MAJOR);
    }
    if (error || image->descriptor)
        return TAKE(error);
    return error_new(
        ERROR_UNSUPPORTED,
        "%s publishes no data contracts, so it is older than .NET 9. Use dotnet-dump or SOS for it",
        mapping->path);
}

static const struct mapping *find_file(const struct mapping_list *mappings, const char *name)
{
    vector_foreach (mapping, &mappings->all) {
        if (strcmp(path_base_name(mapping->path), name) == 0)
            return mapping;
    }
    return NULL;
}

const struct mapping *runtime_library_mapping(const struct mapping_list *mappings)
{
    return find_file(mappings, runtime_library);
}

// A single-file app has the runtime linked into its executable.
static struct error *find_in_executable(struct target *target, struct file_fallback *files,
                                        const struct mapping_list *mappings, struct runtime_image *image)
{
    // Where the entry point is unknown, the executable is the file mapped lowest.
    const struct mapping *entry = mapping_list_find(mappings, target_about(target)->entry_point);
    vector_foreach (mapping, &mappings->all) {
        // The bundled assemblies can be mapped below it.
        if (mapping->path[0] != '/' || mapping->offset || (entry && strcmp(mapping->path, entry->path) != 0))
            continue;
        struct error *error = inspect(target, files, mapping, false, image);
        return image->descriptor ? error : error_unless_fatal(error);
    }
    return NULL;
}

static struct error *no_runtime_error(struct target *target, const struct mapping_list *mappings)
{
    const struct target_info *info = target_about(target);
    if (find_file(mappings, "libhostfxr.so") || find_file(mappings, "dotnet")) {
        return error_new(
            ERROR_NOT_READY, "process %" PRIu64 " is a .NET host that has not loaded the runtime yet. %s",
            info->pid, info->core_path ? "Take a dump later in its life" : "Let it run on, then try again");
    }
    return error_new(
        ERROR_NO_RUNTIME, "process %" PRIu64 " has no .NET runtime: %s is not loaded. %s", info->pid,
        runtime_library,
        info->core_path ? "Check that this is the right dump"
                        : "Check that this is the right process; if it has only just started, let it run on");
}

struct error *runtime_image_find(struct target *target, struct file_fallback *files,
                                 struct runtime_image *image)
{
    *image = (struct runtime_image){0};
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    const struct mapping *library = runtime_library_mapping(mappings);
    if (library)
        return inspect(target, files, library, true, image);
    TRY(find_in_executable(target, files, mappings, image));
    return image->descriptor ? NULL : no_runtime_error(target, mappings);
}
