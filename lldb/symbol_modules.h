// Loads and unloads the symbol files that the C core writes. They are known by their descriptors.
#pragma once

#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBModule.h>
#include <lldb/API/SBTarget.h>

#include <map>

struct error;

class SymbolModules
{
  public:
    error *load(lldb::SBTarget target, int file);
    void unload(int file);
    size_t count() const
    {
        return loaded.size();
    }

    static error *amend(lldb::SBDebugger &debugger, const char *build_id, int file);

  private:
    struct Loaded {
        lldb::SBTarget target;
        lldb::SBModule module;
    };
    std::map<int, Loaded> loaded;
};
