#include "commands/command.h"

enum { OPTION_CLEAR };

static struct error *run_setclrpath(struct invocation *call)
{
    if (call->option_values[OPTION_CLEAR])
        session_clear_search_directories(call->session);
    vector_foreach (path, &call->operands)
        TRY(session_add_search_directory(call->session, *path));
    out_begin_array(call->out, "directories");
    vector_foreach (directory, &call->session->search.directories)
        out_string(call->out, NULL, "Searching", *directory);
    out_end(call->out);
    if (!call->session->search.directories.count)
        out_line(call->out, "No search folder is set.");
    return NULL;
}

const struct command setclrpath_command = {
    .name = "setclrpath",
    .spelling = "SetClrPath",
    .operands = "[DIR...]",
    .max_operands = ANY_NUMBER,
    .summary = "Add folders in which to look for PDBs and the files that a dump needs",
    .description = "A dump often leaves out parts of libcoreclr.so and of assemblies. They are read\n"
                   "from the path that the dump records, else from DIR/NAME or DIR/RECORDED-PATH,\n"
                   "and only from the very same build. This is the CLI's --search. clrfiles shows\n"
                   "what is found, here or elsewhere.",
    .options = {[OPTION_CLEAR] = {"clear", "forget the folders added so far"}},
    .examples = {"setclrpath /srv/dumps/runtime", "setclrpath -clear"},
    .run = run_setclrpath,
};
