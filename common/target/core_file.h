// An ELF core file as a target. It gives only what the file holds: absent memory is unreadable.
#pragma once

#include "target/target.h"

MUST_CHECK struct error *core_file_open(const char *path, struct target **result);
