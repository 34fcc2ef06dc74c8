// Addresses as users give them.
#pragma once

#include "commands/command.h"

// Hexadecimal with or without 0x; anything else goes to the debugger. The CLI, which has none, takes
// a register of the current thread with an optional offset: $pc, $rsp+8, $rip-0x10.
MUST_CHECK struct error *address_parse(struct session *session, const char *word, uint64_t *address);

// Adds the hexadecimal addresses on standard input, which spaces, commas or lines separate.
MUST_CHECK struct error *addresses_read_input(struct session *session, address_list *addresses);
