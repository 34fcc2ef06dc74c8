#include "search_paths.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBCommandReturnObject.h>

namespace
{

// The API can set a sysroot, but not tell it.
std::string output_of(lldb::SBDebugger &debugger, const char *command)
{
    lldb::SBCommandReturnObject result;
    debugger.GetCommandInterpreter().HandleCommand(command, result);
    return result.GetOutput() ? result.GetOutput() : "";
}

// What follows `label`, up to the end of its line or to `next`. Empty if there is no such label.
std::string value_after(const std::string &text, const std::string &label, const std::string &next)
{
    size_t start = text.find(label);
    if (start == std::string::npos)
        return "";
    start += label.size();
    return text.substr(start, std::min(text.find('\n', start), text.find(next, start)) - start);
}

std::string item_label(size_t index)
{
    return "  [" + std::to_string(index) + "]: ";
}

} // namespace

std::vector<std::string> search_paths_of(lldb::SBDebugger &debugger)
{
    std::vector<std::string> paths;
    std::string sysroot = value_after(output_of(debugger, "platform status"), " Sysroot: ", "\n");
    if (!sysroot.empty())
        paths.push_back(sysroot);
    // Older versions put all items on one line.
    std::string list = output_of(debugger, "settings show target.exec-search-paths");
    for (size_t i = 0; list.find(item_label(i)) != std::string::npos; i++)
        paths.push_back(value_after(list, item_label(i), item_label(i + 1)));
    return paths;
}
