// Counts the times that memory was refused. Much code goes on without a name or a detail that it cannot get,
// and caches what it found, so a command asks here whether its answer can be trusted.
#pragma once

void memory_shortage_note(void);
unsigned memory_shortage_count(void);
