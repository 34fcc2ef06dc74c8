#include "analysis/file_inventory.h"

#include "base/cleanup.h"
#include "contracts/loaded_images.h"
#include "contracts/module_image.h"
#include "contracts/module_pdb.h"
#include "files/symbol_servers.h"
#include "image/elf_file.h"

enum { MAX_FILES = 1 << 14 };

// Leaves NULL for nothing.
static bool keep_string(struct file_inventory *inventory, const char **string)
{
    bool is_empty = !*string || !**string;
    *string = is_empty ? NULL : arena_string(&inventory->arena, *string);
    return is_empty || *string;
}

static struct listed_file *find_listed(struct file_inventory *inventory, const struct listed_file *file)
{
    vector_foreach (known, &inventory->files) {
        // A PDB is looked for under two names.
        if (known->wanted.kind == file->wanted.kind && strings_are_equal(known->id, file->id) &&
            (file->wanted.kind == FILE_PDB || strcmp(known->wanted.recorded, file->wanted.recorded) == 0))
            return known;
    }
    return NULL;
}

// Consumes `error`.
static struct error *note_gap(struct file_inventory *inventory, struct error *error)
{
    if (error && !error_is_fatal(error) && !inventory->gap)
        inventory->gap = TAKE(error);
    return error_unless_fatal(error);
}

// Copies all that `file` points to.
static struct error *add(struct file_inventory *inventory, struct listed_file file)
{
    struct wanted_file *wanted = &file.wanted;
    CLEANUP(text_deinit) struct text id = {0};
    wanted_file_describe_id(wanted, &id);
    TRY(text_error(&id));
    file.id = id.length ? text_string(&id) : NULL;
    struct listed_file *known = find_listed(inventory, &file);
    if (known && (known->found || !file.found))
        return NULL;
    if (inventory->files.count == MAX_FILES)
        return note_gap(inventory,
                        error_new(ERROR_BAD_DATA, "only the first %d files are listed", MAX_FILES));
    *wanted = (struct wanted_file){.kind = wanted->kind,
                                   .recorded = arena_string(&inventory->arena, wanted->recorded),
                                   .build_id = wanted->build_id,
                                   .time_stamp = wanted->time_stamp,
                                   .image_size = wanted->image_size,
                                   .pdb_id = wanted->pdb_id};
    if (wanted->pdb_id.size)
        wanted->pdb_id.data = arena_copy(&inventory->arena, wanted->pdb_id.data, wanted->pdb_id.size);
    if (!wanted->recorded || (wanted->pdb_id.size && !wanted->pdb_id.data) ||
        !keep_string(inventory, &wanted->build_id) || !keep_string(inventory, &file.id) ||
        !keep_string(inventory, &file.found) || !keep_string(inventory, &file.problems))
        return error_no_memory();
    if (known)
        *known = file;
    return known ? NULL : vector_push(&inventory->files, file);
}

static struct error *observe(void *context, const struct search_outcome *outcome)
{
    // Its assembly is then missing, and may have no PDB at all.
    if (outcome->wanted->kind == FILE_PDB && !wanted_file_has_key(outcome->wanted))
        return NULL;
    return add(context, (struct listed_file){*outcome->wanted, .place = outcome->place,
                                             .found = outcome->path, .problems = outcome->problems});
}

// A search reports itself, but none is made for a file that cannot be identified.
static struct error *look_for(struct file_inventory *inventory, struct file_fallback *files, uint64_t address,
                              enum file_kind kind, const char *path)
{
    struct found_file found;
    CLEANUP(error_cleanup) struct error *error = fallback_find_file(files, address, &found);
    if (!error || error->code == ERROR_MISSING_FILE || error_is_fatal(error))
        return error_unless_fatal(TAKE(error));
    return add(inventory, (struct listed_file){{kind, path}, .problems = error->message});
}

// Without the runtime, the mappings are all that tells of assemblies.
static struct error *list_mapped(struct file_inventory *inventory, struct target *target,
                                 struct file_fallback *files, bool with_assemblies)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    vector_foreach (mapping, &mappings->all) {
        if (mapping->offset || mapping->path[0] != '/' ||
            strncmp(mapping->path, "/memfd:", strlen("/memfd:")) == 0)
            continue;
        uint8_t magic[SELFMAG] = {0};
        CLEANUP(error_cleanup)
        struct error *absent = target_read(target, mapping->start, magic, sizeof magic);
        if (absent && error_is_fatal(absent))
            return TAKE(absent);
        if (absent ? strstr(path_base_name(mapping->path), ".so") != NULL
                   : memcmp(magic, ELFMAG, SELFMAG) == 0)
            TRY(look_for(inventory, files, mapping->start, FILE_ELF, mapping->path));
        else if (with_assemblies && !absent && memcmp(magic, "MZ", 2) == 0)
            TRY(look_for(inventory, files, mapping->start, FILE_PE, mapping->path));
    }
    return NULL;
}

static bool has_images(struct target *target)
{
    const struct target_info *info = target_about(target);
    return !info->core_path || (info->scope == SCOPE_FULL && !info->missing_bytes);
}

static struct error *list_held_image(struct file_inventory *inventory, struct runtime *runtime,
                                     const struct loaded_image *image)
{
    const struct module *module;
    const struct pe_image *pe;
    if (image->is_composite || !image->path[0])
        return NULL;
    TRY(module_read(runtime, image->module, &module));
    TRY(module_image_headers(runtime, module, &pe));
    return add(inventory, (struct listed_file){{FILE_PE, image->path, .time_stamp = pe->time_stamp,
                                                .image_size = pe->image_size}});
}

static struct error *list_managed(struct file_inventory *inventory, struct runtime *runtime)
{
    CLEANUP(vector_deinit) loaded_image_list images = {0};
    TRY(loaded_images_list(runtime, &images));
    vector_foreach (image, &images) {
        TRY(note_gap(inventory, has_images(runtime->target) ? list_held_image(inventory, runtime, image)
                                                            : look_for(inventory, runtime->files,
                                                                       image->start, FILE_PE, image->path)));
    }
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(note_gap(inventory, modules_list(runtime, &modules)));
    vector_foreach (module, &modules) {
        struct module_pdb *pdb;
        TRY(note_gap(inventory, module_pdb_find(runtime, *module, &pdb)));
    }
    return NULL;
}

static struct error *list_without_runtime(struct file_inventory *inventory, struct target *target,
                                          const struct file_settings *settings)
{
    struct file_fallback *files = file_fallback_create(target, settings);
    struct error *error =
        files ? list_mapped(inventory, target, files, !has_images(target)) : error_no_memory();
    file_fallback_destroy(files);
    return error;
}

static int compare_files(const void *first, const void *second)
{
    const struct wanted_file *one = &((const struct listed_file *)first)->wanted;
    const struct wanted_file *other = &((const struct listed_file *)second)->wanted;
    return one->kind != other->kind ? (int)one->kind - (int)other->kind
                                    : strcmp(one->recorded, other->recorded);
}

struct error *file_inventory_take(struct target *target, const struct file_settings *settings,
                                  struct file_inventory *inventory)
{
    // A runtime of its own, so that each search is made now, and seen.
    struct file_settings watched = *settings;
    watched.observe = observe;
    watched.observer = inventory;
    struct runtime *runtime = NULL;
    TRY(note_gap(inventory, error_context(runtime_open(target, &watched, &runtime),
                                          "the list has no PDBs, and may lack assemblies")));
    struct error *error = runtime ? list_mapped(inventory, target, runtime->files, false)
                                  : list_without_runtime(inventory, target, &watched);
    if (runtime && !error)
        error = list_managed(inventory, runtime);
    inventory->notice = runtime ? runtime->standing_notice : NULL;
    runtime_destroy(runtime);
    vector_foreach (file, &inventory->files)
        file->is_in_memory = file->wanted.kind != FILE_PDB && has_images(target);
    if (inventory->files.count)
        qsort(inventory->files.items, inventory->files.count, sizeof *inventory->files.items, compare_files);
    return error;
}

static struct error *has_same_id(void *context, struct span contents, bool *is_accepted)
{
    const struct wanted_file *wanted = context;
    if (wanted->kind == FILE_ELF) {
        struct build_id id;
        TRY(error_unless_fatal(elf_file_build_id(contents, &id)));
        *is_accepted = strcmp(id.hex, wanted->build_id) == 0;
        return NULL;
    }
    struct metadata pdb;
    TRY(pdb_parse(contents, &pdb));
    *is_accepted = memcmp(pdb.pdb_id.data, wanted->pdb_id.data, PDB_ID_SIZE) == 0;
    return NULL;
}

static struct error *fetch(struct file_inventory *inventory, struct target *target,
                           const struct file_settings *settings, struct listed_file *file)
{
    struct wanted_file wanted = file->wanted;
    wanted.accept = has_same_id;
    wanted.context = &wanted;
    CLEANUP(mapped_file_close) struct mapped_file found = {0};
    CLEANUP(text_deinit) struct text problems = {0};
    text_append(&problems, file->problems ? file->problems : "");
    TRY(symbol_servers_fetch(settings, target, &wanted, &found, &problems));
    TRY(text_error(&problems));
    file->place = found.path ? PLACE_SERVER : PLACE_NONE;
    file->found = found.path;
    file->problems = text_string(&problems) + strspn(text_string(&problems), "; ");
    return keep_string(inventory, &file->found) && keep_string(inventory, &file->problems)
               ? NULL
               : error_no_memory();
}

struct error *file_inventory_fetch(struct target *target, const struct file_settings *settings,
                                   struct file_inventory *inventory)
{
    vector_foreach (file, &inventory->files) {
        if (settings->servers && !file->found && file->wanted.kind != FILE_PE)
            TRY(fetch(inventory, target, settings, file));
    }
    return NULL;
}

void file_inventory_deinit(struct file_inventory *inventory)
{
    vector_deinit(&inventory->files);
    error_destroy(inventory->gap);
    arena_deinit(&inventory->arena);
}
