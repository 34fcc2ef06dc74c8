#include "symbol_modules.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBError.h>
#include <lldb/API/SBModuleSpec.h>

#include <algorithm>
#include <string>
#include <strings.h>
#include <unistd.h>

extern "C" {
#include "base/error.h"
}

namespace
{

std::string path_of(int file)
{
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
}

// lldb prints a module's file name with each frame, and tells modules apart by path. So while it reads
// the file, that has a name of its own.
class NamedLink
{
  public:
    explicit NamedLink(int file) : path(path_of(file))
    {
        const char *temporary = getenv("TMPDIR");
        folder = std::string(temporary && *temporary ? temporary : "/tmp") + "/clrlens-XXXXXX";
        if (!mkdtemp(folder.data()))
            folder.clear();
        else if (symlink(path.c_str(), (folder + "/managed").c_str()) == 0)
            path = folder + "/managed";
    }
    ~NamedLink()
    {
        if (folder.empty())
            return;
        unlink((folder + "/managed").c_str());
        rmdir(folder.c_str());
    }
    NamedLink(const NamedLink &) = delete;
    NamedLink &operator=(const NamedLink &) = delete;

    std::string path;

  private:
    std::string folder;
};

bool has_build_id(const lldb::SBModule &module, const char *build_id)
{
    std::string id = module.GetUUIDString() ? module.GetUUIDString() : "";
    id.erase(std::remove(id.begin(), id.end(), '-'), id.end());
    return strcasecmp(id.c_str(), build_id) == 0;
}

// lldb lists a dynamic loader twice if its name is a link, and then takes symbols for neither.
void drop_earlier_twin(lldb::SBTarget &target, const char *build_id)
{
    lldb::SBModule kept;
    for (uint32_t i = target.GetNumModules(); i--;) {
        lldb::SBModule module = target.GetModuleAtIndex(i);
        if (!has_build_id(module, build_id))
            continue;
        lldb::SBAddress header = module.GetObjectFileHeaderAddress();
        lldb::addr_t base = header.GetLoadAddress(target);
        if (!kept.IsValid() || base == LLDB_INVALID_ADDRESS ||
            base != kept.GetObjectFileHeaderAddress().GetLoadAddress(target)) {
            kept = module;
            continue;
        }
        // The addresses that the two share go with it.
        target.RemoveModule(module);
        target.ClearModuleLoadAddress(kept);
        target.SetModuleLoadAddress(kept, static_cast<int64_t>(base - header.GetFileAddress()));
    }
}

} // namespace

error *SymbolModules::load(lldb::SBTarget target, int file)
{
    NamedLink link(file);
    lldb::SBModuleSpec specification;
    specification.SetFileSpec(lldb::SBFileSpec(link.path.c_str(), false));
    lldb::SBModule module(specification);
    if (!module.IsValid() || !target.AddModule(module))
        return error_new(ERROR_SYSTEM, "lldb cannot load %s", link.path.c_str());
    loaded[file] = {target, module};
    // Only this overload is in every version.
    target.SetModuleLoadAddress(module, int64_t{0});
    module.GetNumSymbols();
    module.GetNumCompileUnits();
    return nullptr;
}

void SymbolModules::unload(int file)
{
    Loaded gone = loaded[file];
    loaded.erase(file);
    gone.target.ClearModuleLoadAddress(gone.module);
    gone.target.RemoveModule(gone.module);
    gone = {};
    lldb::SBModule::GarbageCollectAllocatedModules();
}

// lldb keeps one symbol file for a library, and the real one is worth more than ours.
error *SymbolModules::amend(lldb::SBDebugger &debugger, const char *build_id, int file)
{
    lldb::SBTarget target = debugger.GetSelectedTarget();
    drop_earlier_twin(target, build_id);
    for (uint32_t i = 0; i < target.GetNumModules(); i++) {
        lldb::SBModule module = target.GetModuleAtIndex(i);
        if (!has_build_id(module, build_id) || module.GetNumCompileUnits())
            continue;
        lldb::SBCommandReturnObject result;
        debugger.GetCommandInterpreter().HandleCommand(("target symbols add " + path_of(file)).c_str(),
                                                       result);
        return result.Succeeded() ? nullptr
                                  : error_new(ERROR_SYSTEM, "lldb cannot load %s", path_of(file).c_str());
    }
    return nullptr;
}
