#include "image/native_library.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"
#include "image/elf_module.h"
#include "image/musl_unwind.h"

#include <elfutils/libdw.h>
#include <inttypes.h>

enum { MAX_IMAGE_SIZE = 1 << 30 };

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *name;
    unsigned rank;
};

struct native_library {
    struct native_libraries *owner;
    uint64_t base;
    char *path;
    struct elf_module module;
    bool is_opened;
    struct error *error; // why it has no `elf`
    uint8_t *copy;       // of the image, where no file was found
    Elf *elf;
    Dwarf_CFI *cfi;
    struct map frame_at;
    VECTOR(Dwarf_Frame *) frames;
    bool has_inferred;
    struct inferred_frames inferred;
    struct error *inference_error;
    bool has_symbols;
    VECTOR(struct symbol) symbols;
};

struct native_libraries {
    struct target *target;
    struct file_fallback *files;
    struct map by_mapping;
    VECTOR(struct native_library *) all;
};

struct native_libraries *native_libraries_create(struct target *target, struct file_fallback *files)
{
    struct native_libraries *libraries = calloc(1, sizeof *libraries);
    if (libraries)
        *libraries = (struct native_libraries){.target = target, .files = files};
    return libraries;
}

static void library_destroy(struct native_library *library)
{
    vector_foreach (frame, &library->frames)
        free(*frame);
    vector_deinit(&library->frames);
    map_deinit(&library->frame_at);
    inferred_frames_deinit(&library->inferred);
    error_destroy(library->inference_error);
    vector_deinit(&library->symbols);
    dwarf_cfi_end(library->cfi);
    elf_end(library->elf);
    free(library->copy);
    error_destroy(library->error);
    elf_module_deinit(&library->module);
    free(library->path);
    free(library);
}

void native_libraries_destroy(struct native_libraries *libraries)
{
    if (!libraries)
        return;
    vector_foreach (library, &libraries->all)
        library_destroy(*library);
    vector_deinit(&libraries->all);
    map_deinit(&libraries->by_mapping);
    free(libraries);
}

// The mapping of the ELF header that `mapping` belongs to, or NULL. The vDSO has no path in a dump.
static struct error *find_header(struct target *target, const struct mapping_list *mappings,
                                 const struct mapping *mapping, const struct mapping **header)
{
    *header = NULL;
    for (size_t i = (size_t)(mapping - mappings->all.items) + 1; i-- && !*header;) {
        const struct mapping *candidate = &mappings->all.items[i];
        if (candidate != mapping && !mapping->path[0])
            break;
        if (candidate->offset || strcmp(candidate->path, mapping->path) != 0)
            continue;
        uint8_t magic[EI_NIDENT] = {0};
        TRY(error_unless_fatal(target_read(target, candidate->start, magic, sizeof magic)));
        if (elf_has_magic((struct span){magic, sizeof magic}))
            *header = candidate;
    }
    return *header && (*header)->path[0] ? elf_module_rewind(target, mappings, header) : NULL;
}

// A library without segments stands for a mapping that is no ELF image.
static struct error *add_library(struct native_libraries *libraries, const struct mapping *header,
                                 struct native_library **result)
{
    vector_foreach (known, &libraries->all) {
        *result = *known;
        if ((*known)->base == (header ? header->start : 0))
            return NULL;
    }
    TRY(vector_make_room(&libraries->all, sizeof *result));
    struct native_library *library = calloc(1, sizeof *library);
    if (!library)
        return error_no_memory();
    *result = libraries->all.items[libraries->all.count++] = library;
    if (!header)
        return NULL;
    *library =
        (struct native_library){libraries, header->start, strdup(header->path[0] ? header->path : "[vdso]")};
    if (!library->path)
        return error_no_memory();
    return error_unless_fatal(elf_module_open(libraries->target, header->start, &library->module));
}

static bool has_code_at(const struct native_library *library, uint64_t address)
{
    vector_foreach (segment, &library->module.headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address - library->module.bias - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct error *native_library_find(struct native_libraries *libraries, uint64_t address,
                                  struct native_library **result)
{
    // A debugger is slow to list the mappings anew at each stop.
    vector_foreach (known, &libraries->all) {
        *result = *known;
        if (has_code_at(*known, address))
            return NULL;
    }
    *result = NULL;
    const struct mapping_list *mappings;
    TRY(target_mappings(libraries->target, &mappings));
    const struct mapping *mapping = mapping_list_find(mappings, address);
    if (!mapping)
        return NULL;
    struct native_library *library = map_get(&libraries->by_mapping, mapping->start);
    if (!library) {
        const struct mapping *header;
        TRY(find_header(libraries->target, mappings, mapping, &header));
        TRY(add_library(libraries, header, &library));
        TRY(map_put(&libraries->by_mapping, mapping->start, library));
    }
    if (library && has_code_at(library, address))
        *result = library;
    return NULL;
}

const char *native_library_path(const struct native_library *library)
{
    return library->path;
}

const char *native_library_build_id(const struct native_library *library)
{
    return library->module.build_id.hex[0] ? library->module.build_id.hex : NULL;
}

uint64_t native_library_base(const struct native_library *library)
{
    return library->base;
}

// Enough of the file for libdw: the program headers, and the segment with the unwind tables.
static struct error *copy_from_memory(struct native_library *library, struct span *image)
{
    const struct elf_module *module = &library->module;
    const GElf_Phdr *index = elf_headers_find(&module->headers, PT_GNU_EH_FRAME);
    const GElf_Phdr *tables = NULL;
    vector_foreach (segment, &module->headers.segments) {
        if (index && segment->p_type == PT_LOAD && index->p_vaddr - segment->p_vaddr < segment->p_filesz)
            tables = segment;
    }
    if (!tables || tables->p_offset > MAX_IMAGE_SIZE || tables->p_filesz > MAX_IMAGE_SIZE ||
        module->headers.model.pointer_size != sizeof(uint64_t))
        return error_new(ERROR_NOT_FOUND, "%s has no unwind tables", library->path);
    size_t headers_size = sizeof(Elf64_Ehdr) + module->headers.segments.count * sizeof(Elf64_Phdr);
    size_t size = MAX(tables->p_offset + tables->p_filesz, headers_size);
    // The sizes are untrusted: see that the image reaches so far before allocating.
    struct target *target = library->owner->target;
    uint8_t last;
    if (tables->p_offset > tables->p_vaddr)
        return error_new(ERROR_BAD_DATA, "the headers of %s are damaged", library->path);
    TRY(target_read(target, module->bias + tables->p_vaddr + tables->p_filesz - 1, &last, 1));
    library->copy = calloc(1, size);
    if (!library->copy)
        return error_no_memory();
    TRY(target_read(target, library->base, library->copy, headers_size));
    TRY(target_read(target, module->bias + tables->p_vaddr, library->copy + tables->p_offset,
                    tables->p_filesz));
    Elf64_Ehdr *header = (Elf64_Ehdr *)library->copy;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    *image = (struct span){library->copy, size};
    return NULL;
}

static struct error *open_elf(struct native_library *library)
{
    struct found_file file;
    CLEANUP(error_cleanup)
    struct error *missing = fallback_find_file(library->owner->files, library->base, &file);
    if (missing && error_is_fatal(missing))
        return TAKE(missing);
    if (!file.path) {
        CLEANUP(error_cleanup) struct error *absent = copy_from_memory(library, &file.contents);
        if (absent)
            return missing && absent->code == ERROR_UNREADABLE ? TAKE(missing) : TAKE(absent);
    }
    // libelf writes to an image only to convert its byte order.
    elf_version(EV_CURRENT);
    library->elf = elf_memory((char *)file.contents.data, file.contents.size);
    library->cfi = library->elf ? dwarf_getcfi_elf(library->elf) : NULL;
    return NULL;
}

static struct error *open_once(struct native_library *library)
{
    if (library->is_opened)
        return NULL;
    struct error *error = open_elf(library);
    if (error && error_is_fatal(error)) {
        free(TAKE(library->copy));
        return error;
    }
    library->is_opened = true;
    library->error = error;
    return NULL;
}

static struct error *add_symbols(struct native_library *library, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(library->elf, header->sh_link, entry.st_name);
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || !entry.st_size || entry.st_shndx == SHN_UNDEF || !name)
            continue;
        // Of read, __read and __libc_read, the first is the one that people know.
        unsigned rank = (unsigned)(strspn(name, "_") << 16 | MIN(strlen(name), UINT16_MAX));
        TRY(vector_push(&library->symbols,
                        (struct symbol){library->module.bias + entry.st_value, entry.st_size, name, rank}));
    }
    return NULL;
}

struct error *native_library_symbol(struct native_library *library, uint64_t address, const char **name,
                                    uint64_t *start)
{
    *name = NULL;
    TRY(open_once(library));
    if (!library->has_symbols) {
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; library->elf && (section = elf_nextscn(library->elf, section));) {
            if (gelf_getshdr(section, &header) &&
                (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
                TRY(add_symbols(library, section, &header));
        }
        vector_sort(&library->symbols);
        library->has_symbols = true;
    }
    const struct symbol *best = vector_floor(&library->symbols, address);
    if (!best || address - best->start >= best->size)
        return NULL;
    for (const struct symbol *alias = best;
         alias > library->symbols.items && (--alias)->start == best->start;)
        best = alias->rank < best->rank ? alias : best;
    *name = best->name;
    *start = best->start;
    return NULL;
}

struct error *native_library_frame(struct native_library *library, uint64_t address, void **result)
{
    *result = map_get(&library->frame_at, address);
    if (*result)
        return NULL;
    TRY(open_once(library));
    if (library->error)
        return error_copy(library->error);
    TRY(vector_make_room(&library->frames, sizeof *result));
    Dwarf_Frame *frame;
    if (!library->cfi || dwarf_cfi_addrframe(library->cfi, address - library->module.bias, &frame) != 0)
        return error_new(ERROR_NOT_FOUND, "%s has no unwind information for 0x%" PRIx64,
                         path_base_name(library->path), address);
    *result = library->frames.items[library->frames.count++] = frame;
    return map_put(&library->frame_at, address, frame);
}

struct error *native_library_inferred_frames(struct native_library *library,
                                             const struct inferred_frames **frames)
{
    if (!library->has_inferred) {
        struct error *error =
            musl_frames_infer(library->owner->files, library->path, &library->module, &library->inferred);
        if (error && error_is_fatal(error))
            return error;
        library->has_inferred = true;
        library->inference_error = error;
    }
    *frames = &library->inferred;
    return library->inference_error ? error_copy(library->inference_error) : NULL;
}
