// The man page, in roff, from the tables of usage and of commands.
#pragma once

#include "base/text.h"

void man_page_append(struct text *page);
