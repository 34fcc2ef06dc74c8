// Lets lldb's Python import clrlens, and reach this debugger's session through it.
#pragma once

#include "lldb_host.h"

#include <memory>

// It does nothing in an lldb without Python.
void open_to_python(lldb::SBDebugger &debugger, const std::shared_ptr<LldbHost> &host);
