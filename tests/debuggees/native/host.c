// A native program that hosts runtimes. It does what its arguments say, in order, and then answers each line
// of its input with "pong".
//   hostfxr LIBRARY, coreclr LIBRARY   start a runtime through libhostfxr.so or libcoreclr.so
//   visit                              have threads call Guest.dll in the last runtime, which then reports
//   aot LIBRARY, mono LIBRARY          start the runtime of such a library
//   load LIBRARY, map FILE             only load it, or only map it as data
//   ready                              print an empty report
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define require(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "host: %s failed\n", #condition), exit(1)))

enum { THREADS = 3, LOAD_ASSEMBLY_DELEGATE = 5 };

static char *own_folder;
static void (*visit)(int depth, void (*host)(int depth));
static void (*report)(void);
static sem_t parked;

static char *joined(const char *first, const char *second)
{
    char *both;
    require(asprintf(&both, "%s%s", first, second) >= 0);
    return both;
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library);
    return library;
}

static void start_hostfxr(const char *path)
{
    void *library = load(path);
    int (*initialize)(const char *, const void *, void **) =
        dlsym(library, "hostfxr_initialize_for_runtime_config");
    int (*get_delegate)(void *, int, void *) = dlsym(library, "hostfxr_get_runtime_delegate");
    int (*get_function)(const char *, const char *, const char *, intptr_t, void *, void *);
    void *context;
    require(initialize(joined(own_folder, "/Guest.runtimeconfig.json"), NULL, &context) == 0);
    require(get_delegate(context, LOAD_ASSEMBLY_DELEGATE, &get_function) == 0);
    const char *guest = joined(own_folder, "/Guest.dll");
    const intptr_t unmanaged_callers_only = -1;
    require(get_function(guest, "Guest.Entry, Guest", "Visit", unmanaged_callers_only, NULL, &visit) == 0);
    require(get_function(guest, "Guest.Entry, Guest", "Report", unmanaged_callers_only, NULL, &report) == 0);
}

static void start_coreclr(const char *path)
{
    void *library = load(path);
    int (*initialize)(const char *, const char *, int, const char **, const char **, void **, unsigned *) =
        dlsym(library, "coreclr_initialize");
    int (*get_function)(void *, unsigned, const char *, const char *, const char *, void *) =
        dlsym(library, "coreclr_create_delegate");
    const char *framework = dirname(strdup(path));
    glob_t found;
    require(glob(joined(framework, "/*.dll"), 0, NULL, &found) == 0);
    const char *assemblies = joined(own_folder, "/Guest.dll");
    for (size_t i = 0; i < found.gl_pathc; i++)
        assemblies = joined(joined(assemblies, ":"), found.gl_pathv[i]);
    const char *keys[] = {"TRUSTED_PLATFORM_ASSEMBLIES", "NATIVE_DLL_SEARCH_DIRECTORIES",
                          "System.Globalization.Invariant"};
    const char *values[] = {assemblies, framework, "true"};
    void *host;
    unsigned domain;
    require(initialize(joined(own_folder, "/host"), "host", 3, keys, values, &host, &domain) == 0);
    require(get_function(host, domain, "Guest", "Guest.Entry", "Visit", &visit) == 0);
    require(get_function(host, domain, "Guest", "Guest.Entry", "Report", &report) == 0);
}

__attribute__((noinline)) static void host_relay(int depth)
{
    if (depth)
        visit(depth - 1, host_relay);
    sem_post(&parked);
    for (;;)
        pause();
}

static void *host_thread(void *depth)
{
    host_relay((int)(intptr_t)depth);
    return NULL;
}

// The first thread never meets the runtime.
static void visit_on_threads(void)
{
    sem_init(&parked, 0, 0);
    for (intptr_t depth = 0; depth < THREADS; depth++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, host_thread, (void *)depth) == 0);
        while (sem_wait(&parked) != 0) {
        }
    }
    report();
}

static void map(const char *path)
{
    int file = open(path, O_RDONLY);
    require(mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
}

int main(int count, char **words)
{
    own_folder = dirname(realpath("/proc/self/exe", NULL));
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 1; i < count; i++) {
        const char *step = words[i];
        if (strcmp(step, "visit") == 0)
            visit_on_threads();
        else if (strcmp(step, "ready") == 0)
            puts("{}");
        else if (strcmp(step, "hostfxr") == 0)
            start_hostfxr(words[++i]);
        else if (strcmp(step, "coreclr") == 0)
            start_coreclr(words[++i]);
        else if (strcmp(step, "aot") == 0)
            require(((int (*)(void))dlsym(load(words[++i]), "guest_major"))());
        else if (strcmp(step, "mono") == 0)
            require(((void *(*)(const char *))dlsym(load(words[++i]), "mono_jit_init"))("host"));
        else if (strcmp(step, "load") == 0)
            load(words[++i]);
        else if (strcmp(step, "map") == 0)
            map(words[++i]);
        else
            require(!"a known step");
    }
    for (int letter; (letter = getchar()) != EOF;) {
        if (letter == '\n')
            puts("pong");
    }
    return 0;
}
