// Where lldb's user has told it to look for libraries.
#pragma once

#include <lldb/API/SBDebugger.h>

#include <string>
#include <vector>

// The platform's sysroot, then target.exec-search-paths.
std::vector<std::string> search_paths_of(lldb::SBDebugger &debugger);
