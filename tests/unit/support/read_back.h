// Writes a symbol file and opens it with elfutils, a reader that shares nothing with the writer.
#pragma once

#include "symbols/symbol_file.h"

#include <elfutils/libdw.h>

struct read_back {
    int descriptor;
    Elf *elf;
    Dwarf *dwarf; // NULL if the file has none
};

struct read_back read_back_open(struct symbol_file *file);
void read_back_close(struct read_back *reader);

// Finds a symbol by its name, or with NULL by its address. Returns whether there is one.
bool elf_find_symbol(Elf *elf, const char *name, uint64_t address, Elf64_Sym *symbol);
