#include "contracts/module_pdb.h"

#include "contracts/loaded_images.h"
#include "contracts/module_image.h"
#include "contracts/reader.h"

struct search {
    struct runtime *runtime;
    const struct module *module;
    struct module_pdb *pdb;
    struct pe_pdb_entries entries;
    uint8_t id[PDB_ID_SIZE];
    const char *built_at;       // the compiler's path
    struct error *unidentified; // why the id is not known
};

static void search_deinit(struct search *search)
{
    error_destroy(search->unidentified);
}

// Keeps the first reason, since the first candidate is the likeliest.
static struct error *note_rejection(struct runtime *runtime, struct module_pdb *pdb, const char *name,
                                    struct error *reason)
{
    if (!reason || error_is_fatal(reason))
        return reason;
    CLEANUP(text_deinit) struct text message = {0};
    text_printf(&message,
                "%s is ignored: %s. For source lines, put the PDB of the same build beside the assembly or "
                "in a search folder",
                name, reason->message);
    error_destroy(reason);
    if (!pdb->notice)
        pdb->notice = arena_string(&runtime->arena, text_string(&message));
    return pdb->notice ? text_error(&message) : error_no_memory();
}

static struct error *check_candidate(struct search *search, struct span bytes)
{
    struct module_pdb *pdb = search->pdb;
    if (search->unidentified)
        return error_context(error_copy(search->unidentified), "the id that it must have cannot be read");
    TRY(pdb_parse(bytes, &pdb->tables));
    if (memcmp(pdb->tables.pdb_id.data, search->id, PDB_ID_SIZE) != 0)
        return error_new(ERROR_BAD_DATA, "it belongs to another build of the assembly");
    const struct table *documents = &pdb->tables.tables[TABLE_DOCUMENT];
    size_t count = documents->rows.size ? documents->count : 0;
    pdb->documents = arena_alloc(&search->runtime->arena, (count + 1) * sizeof *pdb->documents);
    return pdb->documents ? NULL : error_no_memory();
}

static struct error *try_bytes(struct search *search, const char *name, struct span bytes)
{
    struct error *unfit = check_candidate(search, bytes);
    if (unfit)
        return note_rejection(search->runtime, search->pdb, name, unfit);
    search->pdb->is_usable = true;
    search->pdb->notice = NULL;
    search->pdb->name = arena_string(&search->runtime->arena, name);
    return search->pdb->name ? NULL : error_no_memory();
}

PRINTF_LIKE(2) static struct error *try_file(struct search *search, const char *format, ...)
{
    if (search->pdb->is_usable)
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&path, format, arguments);
    va_end(arguments);
    TRY(text_error(&path));
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *error = mapped_file_open(text_string(&path), &file);
    if (error && error->code == ERROR_PERMISSION)
        return note_rejection(search->runtime, search->pdb, text_string(&path), error);
    if (error)
        return error_unless_fatal(error);
    TRY(try_bytes(search, text_string(&path), file.contents));
    return search->pdb->is_usable ? fallback_keep_file(search->runtime->files, &file) : NULL;
}

static struct error *try_files(struct search *search)
{
    // The compiler's path may be one of Windows.
    const char *path = search->module->path;
    const char *name = path_base_name(path[0] ? path : search->built_at);
    name = strrchr(name, '\\') ? strrchr(name, '\\') + 1 : name;
    int stem = (int)(strrchr(name, '.') ? (size_t)(strrchr(name, '.') - name) : strlen(name));
    // That of a bundled assembly lies beside the program.
    if (search->module->is_bundled)
        TRY(bundle_path(search->runtime, search->module->base, &path));
    int folder = (int)(path_base_name(path) - path);
    CLEANUP(text_deinit) struct text beside = {0};
    CLEANUP(text_deinit) struct text here = {0};
    text_printf(&beside, "%.*s%.*s.pdb", folder, path, stem, name);
    TRY(text_error(&beside));
    if (path[0]) {
        TRY(target_locate_file(search->runtime->target, text_string(&beside), &here));
        TRY(try_file(search, "%s", text_string(&here)));
    }
    vector_foreach (directory, &fallback_settings(search->runtime->files)->directories) {
        TRY(try_file(search, "%s/%.*s.pdb", *directory, stem, name));
        if (path[0])
            TRY(try_file(search, "%s%.*s%.*s.pdb", *directory, folder, path, stem, name));
    }
    return NULL;
}

static struct error *try_embedded(struct search *search)
{
    if (search->pdb->is_usable || !search->entries.embedded.size)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    text_printf(&name, "the PDB in %s",
                search->module->path[0] ? search->module->path : "an assembly in memory");
    struct span packed;
    struct span bytes;
    struct error *error =
        module_image_view(search->runtime, search->module, search->entries.embedded, &packed);
    if (!error)
        error = pdb_inflate(packed, &search->runtime->arena, &bytes);
    return error ? note_rejection(search->runtime, search->pdb, text_string(&name), error)
                 : try_bytes(search, text_string(&name), bytes);
}

static struct error *try_handed_over(struct search *search)
{
    READER(in, search->runtime);
    uint64_t stream = reader_has(&in, Module_GrowableSymbolStream)
                          ? read_field(&in, search->module->address, Module_GrowableSymbolStream)
                          : 0;
    if (!stream)
        return reader_finish(&in);
    static const char name[] = "the PDB that was loaded with an assembly's bytes";
    uint64_t address = read_field(&in, stream, CGrowableSymbolStream_Buffer);
    uint64_t size = read_field(&in, stream, CGrowableSymbolStream_Size);
    struct span bytes = {0};
    if (!in.error)
        in.error = fallback_view(search->runtime->files, address, size, &bytes);
    return in.error ? note_rejection(search->runtime, search->pdb, name, reader_finish(&in))
                    : try_bytes(search, name, bytes);
}

static struct error *identify(struct search *search)
{
    const struct pe_image *image;
    struct span bytes;
    TRY(module_image_headers(search->runtime, search->module, &image));
    if (!image->debug_directory.size)
        return NULL;
    TRY(module_image_view(search->runtime, search->module, image->debug_directory, &bytes));
    search->entries = pe_find_pdb_entries(bytes);
    if (!search->entries.code_view.size)
        return NULL;
    TRY(module_image_view(search->runtime, search->module, search->entries.code_view, &bytes));
    return pe_parse_code_view(bytes, search->entries.stamp, search->id, &search->built_at);
}

static struct error *find(struct runtime *runtime, uint64_t module, struct module_pdb *pdb)
{
    CLEANUP(search_deinit) struct search search = {.runtime = runtime, .pdb = pdb, .built_at = ""};
    TRY(module_read(runtime, module, &search.module));
    if (!search.module->base)
        return NULL;
    search.unidentified = identify(&search);
    if (search.unidentified && error_is_fatal(search.unidentified))
        return TAKE(search.unidentified);
    if (!search.unidentified && !search.entries.code_view.size)
        return NULL;
    TRY(try_handed_over(&search));
    TRY(try_embedded(&search));
    return try_files(&search);
}

struct error *module_pdb_find(struct runtime *runtime, uint64_t module, struct module_pdb **result)
{
    *result = NULL;
    struct module_pdb *pdb = map_get(&runtime->caches[CACHE_PDBS], module);
    if (!pdb) {
        struct module_pdb found = {0};
        TRY(find(runtime, module, &found));
        TRY(runtime_remember(runtime, CACHE_PDBS, module, &found, sizeof found, &pdb));
    }
    *result = pdb->is_usable ? pdb : NULL;
    return pdb->notice ? runtime_notice(runtime, pdb->notice) : NULL;
}

struct error *module_pdb_reject(struct runtime *runtime, struct module_pdb *pdb, struct error *damage)
{
    if (!damage)
        return NULL;
    TRY(note_rejection(runtime, pdb, pdb->name, damage));
    pdb->is_usable = false;
    return runtime_notice(runtime, pdb->notice);
}

struct error *module_pdb_document(struct runtime *runtime, struct module_pdb *pdb, uint32_t row,
                                  const char **name)
{
    const struct table *documents = &pdb->tables.tables[TABLE_DOCUMENT];
    *name = documents->rows.size && row <= documents->count ? pdb->documents[row] : NULL;
    if (*name)
        return NULL;
    CLEANUP(text_deinit) struct text text = {0};
    TRY(pdb_document_name(&pdb->tables, row, &text));
    *name = pdb->documents[row] = arena_string(&runtime->arena, text_string(&text));
    return *name ? NULL : error_no_memory();
}
