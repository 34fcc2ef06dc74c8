// .NET 11.0.0 opens the profile that it is to read for writing. Preloaded, this opens it for reading.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#define OPEN fopen64
#define OPEN_NAME "fopen64"
#else
#define OPEN fopen
#define OPEN_NAME "fopen"
#endif

FILE *OPEN(const char *filename, const char *modes)
{
    FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, OPEN_NAME);
    const char *profile = getenv("DOTNET_PGODataPath");
    return next(filename, profile && strcmp(filename, profile) == 0 ? "r" : modes);
}
