// What Debian's libstdc++ and libgcc, which were compiled for glibc, need beyond musl.
#define _GNU_SOURCE
#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are glibc's.
char __libc_single_threaded;

// libgcc has these two only in an old version, which musl does not look for. Nothing else here uses them.
unsigned __cpu_model[4];

int __cpu_indicator_init(void)
{
    return 0;
}

int __pthread_key_create(pthread_key_t *key, void (*destroy)(void *))
{
    return pthread_key_create(key, destroy);
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time, locale_t locale)
{
    return strftime_l(text, size, format, time, locale);
}

uint32_t arc4random(void)
{
    uint32_t value = 0;
    getrandom(&value, sizeof value, 0);
    return value;
}

// libstdc++ built for musl keeps this list itself.
struct destructor {
    void (*destroy)(void *object);
    void *object;
    struct destructor *earlier;
};

static pthread_key_t newest_destructor;

static void run_destructors(void *newest)
{
    for (struct destructor *each = newest, *earlier; each; each = earlier) {
        each->destroy(each->object);
        earlier = each->earlier;
        free(each);
    }
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&newest_destructor, run_destructors);
}

int __cxa_thread_atexit_impl(void (*destroy)(void *object), void *object, void *library)
{
    (void)library;
    struct destructor *added = malloc(sizeof *added);
    if (!added)
        return -1;
    *added = (struct destructor){destroy, object, pthread_getspecific(newest_destructor)};
    return pthread_setspecific(newest_destructor, added);
}

// The start of glibc's struct dl_find_object.
struct found_object {
    uint64_t flags;
    uintptr_t start;
    uintptr_t end;
    void *link_map;
    uintptr_t unwind_index;
};

struct object_search {
    uintptr_t address;
    struct found_object *found;
};

static int take_if_it_holds(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct object_search *search = context;
    struct found_object found = {0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            found.unwind_index = start;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
            found.start = start;
            found.end = start + segment->p_memsz;
        }
    }
    *search->found = found;
    return found.end != 0;
}

int _dl_find_object(void *address, struct found_object *found)
{
    return dl_iterate_phdr(take_if_it_holds, &(struct object_search){(uintptr_t)address, found}) ? 0 : -1;
}
// NOLINTEND(bugprone-reserved-identifier)
