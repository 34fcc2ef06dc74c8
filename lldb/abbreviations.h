// Keeps lldb's own abbreviations, such as `set` for `settings`, which our names would make ambiguous.
#pragma once

#include <lldb/API/SBCommandInterpreter.h>

#include <map>
#include <string>

class Abbreviations
{
  public:
    // Notes what each beginning of a command's name means now. Where its alias means something, as `do` means
    // `down`, that becomes an alias of lldb's own, so that ours is not registered.
    void note(lldb::SBCommandInterpreter &interpreter, const std::string &name);

    // Makes an alias of each that has lost its meaning since.
    void restore(lldb::SBCommandInterpreter &interpreter) const;

  private:
    std::map<std::string, std::string> meanings;
};
