#include "contracts/runtime_identity.h"

#include "base/cleanup.h"
#include "descriptor/descriptor.h"
#include "image/elf_symbols.h"

#include <stdio.h>

static const char descriptor_symbol[] = "DotNetRuntimeContractDescriptor";
static const char version_marker[] = "@(#)Version ";
static const char native_aot_section[] = "__managedcode";

// NativeAOT exports the descriptor too from .NET 11 on, so that says nothing of the kind.
static const struct {
    const char *symbol;
    enum runtime_kind kind;
} telling_exports[] = {
    {"g_dacTable", RUNTIME_CORECLR},
    {"DotNetRuntimeInfo", RUNTIME_CORECLR},
    {"DotNetRuntimeDebugHeader", RUNTIME_NATIVE_AOT},
    {"mono_jit_init", RUNTIME_MONO},
};

enum { SCAN_STEP = 4096, VERSION_SIZE = 96, MAX_SCANNED = 4 << 20 };

// Before .NET 5 the files had the version numbers of the .NET Framework.
enum { FRAMEWORK_MAJOR = 4, CORE_3_MINOR = 700 };

const char *runtime_kind_name(enum runtime_kind kind)
{
    static const char *const names[] = {
        [RUNTIME_CORECLR] = "coreclr", [RUNTIME_NATIVE_AOT] = "nativeaot", [RUNTIME_MONO] = "mono"};
    return names[kind];
}

bool path_is_runtime_library(const char *path)
{
    return strcmp(path_base_name(path), "libcoreclr.so") == 0;
}

bool core_library_lies_beside(const struct mapping_list *mappings, const char *library)
{
    size_t folder_length = (size_t)(path_base_name(library) - library);
    vector_foreach (mapping, &mappings->all) {
        if (strncmp(mapping->path, library, folder_length) == 0 &&
            strcmp(mapping->path + folder_length, "System.Private.CoreLib.dll") == 0)
            return true;
    }
    return false;
}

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

// The host picks a shared framework by the name of its folder.
void runtime_version_append(const struct runtime_image *image, const char *path, struct text *version)
{
    static const char framework[] = "/shared/Microsoft.NETCore.App/";
    if (image->major > FRAMEWORK_MAJOR)
        return text_printf(version, "%u.%u.%u", image->major, image->minor, image->patch);
    const char *folder = strstr(path, framework);
    folder = folder ? folder + strlen(framework) : NULL;
    if (folder && folder + strcspn(folder, "/") + 1 == path_base_name(path))
        text_append_bytes(version, folder, strcspn(folder, "/"));
    else if (image->major)
        text_append(version, image->minor == CORE_3_MINOR ? "3.x" : "2.x");
}

static enum runtime_kind kind_of_exports(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, header->sh_link, entry.st_name);
        for (size_t known = 0; entry.st_shndx != SHN_UNDEF && known < COUNT_OF(telling_exports); known++) {
            if (strings_are_equal(name, telling_exports[known].symbol))
                return telling_exports[known].kind;
        }
    }
    return RUNTIME_NONE;
}

enum runtime_kind runtime_kind_of_file(struct span file)
{
    elf_version(EV_CURRENT);
    Elf *elf = file.size ? elf_memory((char *)file.data, file.size) : NULL;
    enum runtime_kind kind = RUNTIME_NONE;
    size_t names;
    bool has_names = elf && elf_getshdrstrndx(elf, &names) == 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         has_names && !kind && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNSYM)
            kind = kind_of_exports(elf, section, &header);
        else if (strings_are_equal(elf_strptr(elf, names, header.sh_name), native_aot_section))
            kind = RUNTIME_NATIVE_AOT;
    }
    elf_end(elf);
    return kind;
}

static struct error *read_flavor(struct target *target, struct file_fallback *files, uint64_t address,
                                 enum runtime_kind *kind, struct text *version)
{
    struct descriptor *descriptor;
    struct descriptor_value value;
    TRY(descriptor_read(target, files, address, &descriptor));
    bool is_native = descriptor_global(descriptor, "RuntimeFlavor", &value) &&
                     strings_are_equal(value.string, "NativeAot");
    *kind = is_native ? RUNTIME_NATIVE_AOT : RUNTIME_CORECLR;
    if (is_native && descriptor_global(descriptor, "RuntimeProductVersionString", &value) && value.string)
        text_append(version, value.string);
    descriptor_destroy(descriptor);
    return NULL;
}

// An app that was built without support for debuggers exports nothing. It has thread-local variables.
static struct error *find_kind_in_file(struct file_fallback *files, const struct mapping *header,
                                       const struct elf_module *module, enum runtime_kind *kind)
{
    struct found_file file = {0};
    if (elf_headers_find(&module->headers, PT_TLS))
        TRY(fallback_find_file(files, header->start, &file));
    *kind = runtime_kind_of_file(file.contents);
    return NULL;
}

static struct error *find_kind(struct target *target, struct file_fallback *files,
                               const struct mapping *header, const struct elf_module *module,
                               struct runtime_image *image, enum runtime_kind *kind, struct text *version)
{
    TRY(elf_find_export(files, module, descriptor_symbol, &image->descriptor));
    if (image->descriptor && path_is_runtime_library(header->path))
        *kind = RUNTIME_CORECLR;
    for (size_t i = 0; i < COUNT_OF(telling_exports) && !*kind; i++) {
        uint64_t address;
        TRY(elf_find_export(files, module, telling_exports[i].symbol, &address));
        *kind = address ? telling_exports[i].kind : RUNTIME_NONE;
    }
    if (*kind || path_is_runtime_library(header->path))
        return NULL;
    return image->descriptor ? read_flavor(target, files, image->descriptor, kind, version)
                             : find_kind_in_file(files, header, module, kind);
}

static enum runtime_kind kind_by_name(const char *path)
{
    const char *name = path_base_name(path);
    if (path_is_runtime_library(path))
        return RUNTIME_CORECLR;
    bool is_mono =
        strcmp(name, "mono-sgen") == 0 || strncmp(name, "libmonosgen-", strlen("libmonosgen-")) == 0;
    return is_mono ? RUNTIME_MONO : RUNTIME_NONE;
}

static struct error *refuse_other_kind(enum runtime_kind kind, const char *path, struct text *version)
{
    if (kind == RUNTIME_MONO) {
        return error_new(
            ERROR_UNSUPPORTED,
            "this process runs on Mono (%s), and clrlens reads CoreCLR alone. Use gdb or lldb with "
            "Mono's own helpers, such as mono_pmip, or run the app on .NET %d or later",
            path, OLDEST_SUPPORTED_MAJOR);
    }
    return error_new(ERROR_UNSUPPORTED,
                     "%s was compiled with NativeAOT%s%s, and clrlens reads CoreCLR alone. Use gdb or lldb "
                     "with the .dbg file that was published beside it",
                     path, version->length ? " for .NET " : "", text_string(version));
}

struct error *runtime_identify(struct target *target, struct file_fallback *files,
                               const struct mapping *header, const struct elf_module *module,
                               struct runtime_image *image, enum runtime_kind *kind)
{
    *image = (struct runtime_image){.base = header->start, .build_id = module->build_id};
    snprintf(image->path, sizeof image->path, "%s", header->path);
    *kind = RUNTIME_NONE;
    CLEANUP(text_deinit) struct text version = {0};
    CLEANUP(error_cleanup)
    struct error *error = find_kind(target, files, header, module, image, kind, &version);
    if (error && error_is_fatal(error))
        return TAKE(error);
    *kind = *kind ? *kind : kind_by_name(header->path);
    if (*kind == RUNTIME_MONO || *kind == RUNTIME_NATIVE_AOT)
        return refuse_other_kind(*kind, header->path, &version);
    if (!*kind)
        return TAKE(error);
    TRY(find_version(target, files, module, image));
    if (image->major && image->major < OLDEST_SUPPORTED_MAJOR) {
        runtime_version_append(image, header->path, &version);
        return error_new(
            ERROR_UNSUPPORTED,
            "this process runs .NET %s%s, and clrlens needs the data contracts of .NET %d or later. "
            "Use dotnet-dump or SOS for it, or run the app on a newer runtime",
            image->major == FRAMEWORK_MAJOR ? "Core " : "", text_string(&version), OLDEST_SUPPORTED_MAJOR);
    }
    if (error || image->descriptor)
        return TAKE(error);
    return error_new(
        ERROR_UNSUPPORTED,
        "%s publishes no data contracts, so it is older than .NET 9. Use dotnet-dump or SOS for it",
        header->path);
}
