#include "descriptor/supplement.h"

#include <stdio.h>
#include <string.h>

const struct supplement *supplement_find(unsigned major, const char *architecture)
{
    char name[64];
    snprintf(name, sizeof name, "net%u-%s", major, architecture);
    for (const struct supplement *supplement = supplements; supplement->name; supplement++) {
        if (strcmp(supplement->name, name) == 0)
            return supplement;
    }
    return NULL;
}
