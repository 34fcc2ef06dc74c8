// Has the C core follow the process unasked: its code at each stop, and its signals.
#pragma once

#include "lldb_host.h"

#include <memory>

void follow_process(lldb::SBDebugger &debugger, const std::shared_ptr<LldbHost> &host);
