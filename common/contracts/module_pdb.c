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
    CLEANUP(text_deinit) struct text id = {0};
    wanted_file_describe_id(&(struct wanted_file){FILE_PDB, .pdb_id = pdb->id}, &id);
    text_printf(&message,
                "%s is ignored: %s. For source lines, put the PDB of the same build beside the assembly or "
                "in a search folder%s%s",
                name, reason->message, id.length ? ". It has " : "", text_string(&id));
    error_destroy(reason);
    if (!pdb->notice)
        pdb->notice = arena_string(&runtime->arena, text_string(&message));
    return pdb->notice ? text_error(&message) : error_no_memory();
}

static struct error *accept_pdb(void *context, struct span bytes, bool *is_accepted)
{
    struct search *search = context;
    if (search->unidentified)
        return error_context(error_copy(search->unidentified), "the id that it must have cannot be read");
    TRY(pdb_parse(bytes, &search->pdb->tables));
    *is_accepted = memcmp(search->pdb->tables.pdb_id.data, search->id, PDB_ID_SIZE) == 0;
    return NULL;
}

static struct error *refused(void *context, const char *name, const struct error *reason)
{
    struct search *search = context;
    return note_rejection(search->runtime, search->pdb, name,
                          reason ? error_copy(reason)
                                 : error_new(ERROR_BAD_DATA, "it belongs to another build of the assembly"));
}

// The one that was accepted last.
static struct error *adopt(struct search *search, const char *name)
{
    struct module_pdb *pdb = search->pdb;
    const struct table *documents = &pdb->tables.tables[TABLE_DOCUMENT];
    size_t count = documents->rows.size ? documents->count : 0;
    pdb->documents = arena_alloc(&search->runtime->arena, (count + 1) * sizeof *pdb->documents);
    pdb->name = arena_string(&search->runtime->arena, name);
    pdb->is_usable = true;
    pdb->notice = NULL;
    return pdb->documents && pdb->name ? NULL : error_no_memory();
}

static struct error *try_bytes(struct search *search, const char *name, struct span bytes)
{
    bool is_accepted = false;
    CLEANUP(error_cleanup) struct error *damage = accept_pdb(search, bytes, &is_accepted);
    return is_accepted ? adopt(search, name) : refused(search, name, damage);
}

static struct error *try_name(struct search *search, const char *name, size_t stem)
{
    if (search->pdb->is_usable || !stem)
        return NULL;
    struct runtime *runtime = search->runtime;
    const char *assembly = search->module->path;
    // That of a bundled assembly lies beside the program.
    if (search->module->is_bundled)
        TRY(bundle_path(runtime, search->module->base, &assembly));
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%.*s%.*s.pdb", (int)(path_base_name(assembly) - assembly), assembly, (int)stem, name);
    TRY(text_error(&path));
    struct wanted_file wanted = {.kind = FILE_PDB,
                                 .recorded = text_string(&path),
                                 .pdb_id = search->pdb->id,
                                 .identity = search->unidentified ? "an id that cannot be read" : NULL,
                                 .accept = accept_pdb,
                                 .refused = refused,
                                 .context = search};
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    struct error *missing = file_search(runtime->target, fallback_settings(runtime->files), &wanted, &file);
    if (missing)
        return error_unless_fatal(missing);
    TRY(adopt(search, file.path));
    return fallback_keep_file(runtime->files, &file);
}

static size_t stem_length(const char *name)
{
    return strrchr(name, '.') ? (size_t)(strrchr(name, '.') - name) : strlen(name);
}

// A server knows it by the compiler's name, which is another if the assembly was renamed.
static struct error *try_files(struct search *search)
{
    const char *own = path_base_name(search->module->path);
    const char *built = path_base_name(search->built_at);
    // The compiler's path may be one of Windows.
    built = strrchr(built, '\\') ? strrchr(built, '\\') + 1 : built;
    size_t stem = stem_length(own);
    TRY(try_name(search, own, stem));
    return stem == stem_length(built) && strncmp(own, built, stem) == 0
               ? NULL
               : try_name(search, built, stem_length(built));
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
    if (!search.unidentified) {
        pdb->id = (struct span){arena_copy(&runtime->arena, search.id, PDB_ID_SIZE), PDB_ID_SIZE};
        if (!pdb->id.data)
            return error_no_memory();
    }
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
