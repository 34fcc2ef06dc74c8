// Registers the commands with lldb.
#include "abbreviations.h"
#include "closed_pipes.h"
#include "follower.h"
#include "python_door.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBError.h>

#include <memory>
#include <utility>

extern "C" {
#include "commands/command.h"
}

namespace
{

class Command : public lldb::SBCommandPluginInterface
{
  public:
    Command(std::shared_ptr<LldbHost> shared_host, const char *command_name)
        : host(std::move(shared_host)), name(command_name)
    {
    }

    bool DoExecute(lldb::SBDebugger debugger, char **arguments, lldb::SBCommandReturnObject &result) override
    {
        std::vector<const char *> words;
        if (name)
            words.push_back(name);
        for (; arguments && *arguments; arguments++)
            words.push_back(*arguments);
        return host->execute(debugger, words, result);
    }

  private:
    std::shared_ptr<LldbHost> host;
    const char *name; // null for clr, whose first argument names the command
};

// lldb owns the Command objects.
void add_command(lldb::SBCommandInterpreter &interpreter, const std::shared_ptr<LldbHost> &host,
                 const command *entry)
{
    text help = {};
    error_destroy(help_text(entry, &help));
    std::string other_spelling = std::string("The same as 'clr ") + entry->name + "'.";
    char spellings[MAX_SPELLINGS][MAX_NAME_SIZE];
    size_t count = command_spellings(entry, spellings);
    for (size_t i = 0; i < count; i++) {
        const char *summary = i ? other_spelling.c_str() : entry->summary;
        const char *details = i ? "" : text_string(&help);
        if (!interpreter.CommandExists(spellings[i]) && !interpreter.AliasExists(spellings[i]))
            interpreter.AddCommand(spellings[i], new Command(host, entry->name), summary)
                .SetHelpLong(details);
    }
    text_deinit(&help);
}

// lldb 21 often deadlocks while it loads a .NET dump's modules in parallel. `clrlens lldb` cannot put
// the setting on the command line, where older versions would stop at it.
void apply_launch_settings(lldb::SBDebugger &debugger)
{
    static const char variable[] = "CLRLENS_LAUNCHED_LLDB";
    if (!getenv(variable))
        return;
    unsetenv(variable);
    lldb::SBDebugger::SetInternalVariable("target.parallel-module-load", "false", debugger.GetInstanceName());
    discard_output_to_closed_pipes();
}

} // namespace

namespace lldb
{

// lldb looks this function up by its signature.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
__attribute__((visibility("default"))) bool PluginInitialize(SBDebugger debugger)
{
    apply_launch_settings(debugger);
    // `clrlens lldb` loads it after the user's init file has.
    static bool is_in_use = false;
    if (is_followed(debugger)) {
        if (!is_in_use)
            fputs("warning: another installation of clrlens was loaded first, and stays in use. If your init "
                  "file loads it, 'clrlens init lldb --install' changes that\n",
                  stderr);
        return true;
    }
    is_in_use = true;
    auto host = std::make_shared<LldbHost>();
    SBCommandInterpreter interpreter = debugger.GetCommandInterpreter();
    Abbreviations abbreviations;
    for (size_t i = 0; commands[i]; i++)
        abbreviations.note(interpreter, commands[i]->name);
    // Not a multiword command: those match one letter case only, and make lldb 14's `help` crash.
    interpreter.AddCommand("clr", new Command(host, nullptr),
                           "Inspect a .NET process or core dump. 'clr help' lists the commands.");
    for (size_t i = 0; commands[i]; i++)
        add_command(interpreter, host, commands[i]);
    abbreviations.restore(interpreter);
    follow_process(debugger, host);
    open_to_python(debugger, host);
    return true;
}

} // namespace lldb
