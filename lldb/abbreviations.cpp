#include "abbreviations.h"

#include <lldb/API/SBCommandReturnObject.h>

namespace
{

std::string meaning_of(lldb::SBCommandInterpreter &interpreter, const std::string &word)
{
    lldb::SBCommandReturnObject result;
    interpreter.ResolveCommand(word.c_str(), result);
    return result.Succeeded() && result.GetOutput() ? result.GetOutput() : "";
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
}

void Abbreviations::restore(lldb::SBCommandInterpreter &interpreter) const
{
    for (const auto &[word, meaning] : meanings) {
        lldb::SBCommandReturnObject result;
        if (meaning_of(interpreter, word).empty())
            interpreter.HandleCommand(
                std::string("command alias ").append(word).append(" ").append(meaning).c_str(), result);
    }
}
