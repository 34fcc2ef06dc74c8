// lldb 14 retries a write to a closed pipe for ever, with its process stopped.
#pragma once

// From now on, what is written to standard output or error after its reader has gone is dropped.
void discard_output_to_closed_pipes();
