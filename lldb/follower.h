// Has the C core follow the process unasked: its code at each stop, and its signals.
#pragma once

#include "lldb_host.h"

#include <memory>

// Whether clrlens has been loaded into this debugger, from any installation.
bool is_followed(lldb::SBDebugger &debugger);

void follow_process(lldb::SBDebugger &debugger, const std::shared_ptr<LldbHost> &host);
