// What the fuzz targets share. Each file of targets/ defines fuzz_one_input, and is a program of its own.
#pragma once

#include "base/cleanup.h"
#include "base/text.h"
#include "target/target.h"

// `input` is an allocation of just that size. Where parsers share a target, the first byte chooses one.
void fuzz_one_input(struct cursor *input);

// Consumes `error`, and says whether there was none. Bad input is no reason for a fatal one.
bool accepted(struct error *error);

// A broken promise of a parser's is a finding too.
#define promise(condition) ((condition) ? (void)0 : promise_broken(#condition, __FILE__, __LINE__))
_Noreturn void promise_broken(const char *condition, const char *file, int line);

// These read both ends of a result, so that ASan sees where it points.
void touch(struct span bytes);
void touch_string(const char *string);

struct span input_rest(struct cursor *input);

// A copy, of its exact size, of bytes that follow their count in 16 bits. Release it with part_free.
struct span input_part(struct cursor *input);
void part_free(struct span *part);

// The path of a file that holds the bytes, until the next call.
const char *input_as_file(struct span bytes);

// A target whose only memory is `*bytes`, which must outlive it. tests/fuzz/seeds.py has the same address.
enum { INPUT_ADDRESS = 0x10000 };
struct target *input_as_memory(struct span *bytes);
