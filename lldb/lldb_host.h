// lldb as a front end, and its selected process as a target.
#pragma once

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>

#include <string>
#include <vector>

struct session;

class LldbHost
{
  public:
    LldbHost();
    ~LldbHost();
    LldbHost(const LldbHost &) = delete;
    LldbHost &operator=(const LldbHost &) = delete;

    // Returns false if the command failed.
    bool execute(const lldb::SBDebugger &from, const std::vector<const char *> &words,
                 lldb::SBCommandReturnObject &to);

    // Valid during a command.
    lldb::SBDebugger debugger;
    lldb::SBCommandReturnObject *result = nullptr;

  private:
    struct session *session;
};
