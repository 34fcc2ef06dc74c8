// SHA-1 (FIPS 180-4), from which an assembly's public key token is made. It protects nothing here.
#pragma once

#include "base/cursor.h"

enum { SHA1_SIZE = 20 };

void sha1(struct span message, uint8_t digest[SHA1_SIZE]);
