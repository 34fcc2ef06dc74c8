// Addresses as users give them.
#pragma once

#include "commands/command.h"

enum { MAX_WORD_SIZE = 40 };
enum hex_result { HEX_PARSED, HEX_NOT, HEX_TOO_LONG };

// With or without 0x.
enum hex_result parse_hex(const char *word, uint64_t *value);

// Hexadecimal with an optional offset; anything else goes to the debugger. The CLI, which has none,
// takes a register of the current thread with an optional offset: $pc, $rsp+8, $rip-0x10.
MUST_CHECK struct error *address_parse(struct session *session, const char *word, uint64_t *address);

// A count or an id: decimal, or hexadecimal with 0x. `what` names it for the error.
MUST_CHECK struct error *number_parse(const char *word, const char *what, uint64_t *number);

// Adds the hexadecimal addresses on standard input, which spaces, commas or lines separate.
// The writer may take its time, so call this before anything stops the target.
MUST_CHECK struct error *addresses_read_input(struct session *session, address_list *addresses);
