#include "abbreviations.h"

#include <lldb/API/SBCommandReturnObject.h>

extern "C" {
#include "commands/command.h"
}

namespace
{

std::string meaning_of(lldb::SBCommandInterpreter &interpreter, const std::string &word)
{
    lldb::SBCommandReturnObject result;
    interpreter.ResolveCommand(word.c_str(), result);
    return result.Succeeded() && result.GetOutput() ? result.GetOutput() : "";
}

void add_alias(lldb::SBCommandInterpreter &interpreter, const std::string &word, const std::string &meaning)
{
    lldb::SBCommandReturnObject result;
    interpreter.HandleCommand(std::string("command alias ").append(word).append(" ").append(meaning).c_str(),
                              result);
}

} // namespace

void Abbreviations::note(lldb::SBCommandInterpreter &interpreter, const std::string &name)
{
    for (size_t length = 1; length < name.size(); length++) {
        std::string word = name.substr(0, length);
        std::string meaning = meaning_of(interpreter, word);
        if (!meaning.empty())
            meanings[word] = meaning;
    }
    const char *alias = command_find(name.c_str())->alias;
    if (alias && !interpreter.CommandExists(alias) && !interpreter.AliasExists(alias)) {
        std::string meaning = meaning_of(interpreter, alias);
        if (!meaning.empty())
            add_alias(interpreter, alias, meaning);
    }
}

void Abbreviations::restore(lldb::SBCommandInterpreter &interpreter) const
{
    for (const auto &[word, meaning] : meanings) {
        if (meaning_of(interpreter, word).empty())
            add_alias(interpreter, word, meaning);
    }
}
