#include "analysis/file_inventory.h"
#include "base/cleanup.h"
#include "commands/command.h"

enum { OPTION_MISSING };

static bool is_missing(const struct listed_file *file)
{
    return !file->found && !file->is_in_memory;
}

static const char *place_name(const struct listed_file *file)
{
    static const char *const names[] = {
        [PLACE_NONE] = "missing",     [PLACE_RECORDED] = "recorded",   [PLACE_SEARCH] = "search",
        [PLACE_SYSROOT] = "debugger", [PLACE_INSTALLED] = "installed", [PLACE_CACHE] = "cache",
        [PLACE_SERVER] = "server",
    };
    return !file->found && file->is_in_memory ? "memory" : names[file->place];
}

static void put_file(const struct listed_file *file, struct writer *out)
{
    static const char *const kinds[] = {[FILE_ELF] = "elf", [FILE_PE] = "pe", [FILE_PDB] = "pdb"};
    const struct wanted_file *wanted = &file->wanted;
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, kinds[wanted->kind]);
    out_string(out, "place", NULL, place_name(file));
    out_string(out, "path", NULL, wanted->recorded);
    out_string(out, "id", NULL, file->id);
    out_string(out, "found", NULL, file->found);
    out_string(out, "problem", NULL, file->problems);
    out_end(out);
    out_line(out, "%-4s %-9s %s", kinds[wanted->kind], place_name(file), wanted->recorded);
    if (file->found && strcmp(file->found, wanted->recorded) != 0)
        out_line(out, "%15sat %s", "", file->found);
    if (file->id && (is_missing(file) || !wanted_file_has_key(wanted)))
        out_line(out, "%15swith %s", "", file->id);
    if (file->problems)
        out_line(out, "%15s%s", "", file->problems);
}

static void put_files(const struct file_inventory *inventory, bool only_missing, struct writer *out)
{
    size_t images = 0;
    size_t pdbs = 0;
    out_heading(out, "Kind Place     File");
    out_begin_array(out, "files");
    vector_foreach (file, &inventory->files) {
        if (is_missing(file) || !only_missing)
            put_file(file, out);
        *(file->wanted.kind == FILE_PDB ? &pdbs : &images) += is_missing(file);
    }
    out_end(out);
    out_blank_line(out);
    out_number(out, "count", "Files", inventory->files.count);
    out_number(out, "missing_images", "Missing Images", images);
    out_number(out, "missing_pdbs", "Missing PDBs", pdbs);
}

static struct error *run_clrfiles(struct invocation *call)
{
    struct session *session = call->session;
    struct target *target;
    TRY(session_target(session, &target));
    // Later commands are to see what this one finds, or fetches before Ctrl-C.
    session_forget_runtime(session);
    CLEANUP(file_inventory_deinit) struct file_inventory inventory = {0};
    TRY(file_inventory_take(target, &session->search, &inventory));
    if (!target_about(target)->core_path) {
        session_resume(session);
        TRY(file_inventory_fetch(target, &session->search, &inventory));
    }
    if (inventory.gap && inventory.gap->code == ERROR_NO_TARGET)
        return TAKE(inventory.gap);
    put_files(&inventory, call->option_values[OPTION_MISSING], call->out);
    if (inventory.notice)
        TRY(out_notice(call->out, inventory.notice));
    return out_tolerate(call->out, TAKE(inventory.gap));
}

const struct command clrfiles_command = {
    .name = "clrfiles",
    .spelling = "ClrFiles",
    .summary = "List the files that the target needs, and where each was found",
    .description = "Looks for every native library, assembly and PDB, and gives the id of those that\n"
                   "are missing. With a symbol server turned on, it fetches them into the cache.\n"
                   "The CLI lets a live process run meanwhile; in a debugger it stays stopped.",
    .options = {[OPTION_MISSING] = {"missing", "list only those that were not found"}},
    .examples = {"clrfiles", "clrfiles -missing"},
    .run = run_clrfiles,
};
