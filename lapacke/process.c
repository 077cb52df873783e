/* What both widths share: the switch for the NaN checks, and the report of an error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "call.h"

_Atomic int nancheck = UNREAD;

bool read_nancheck(void) {
    int state = UNREAD;
    const char *setting = getenv("LAPACKE_NANCHECK");
    const int wanted = !setting || atoi(setting);
    return atomic_compare_exchange_strong(&nancheck, &state, wanted) ? wanted : state;
}

void print_complaint(const char *name, extent info) {
    if (info == WORK_MEMORY_ERROR) {
        printf("Not enough memory to allocate work array in %s\n", name);
    } else if (info == TRANSPOSE_MEMORY_ERROR) {
        printf("Not enough memory to transpose matrix in %s\n", name);
    } else if (info < 0) {
        printf("Wrong parameter %d in %s\n", (int)-info, name);
    }
}

static void *object_of(const void *address) {
    Dl_info place;
    return dladdr(address, &place) ? place.dli_fbase : NULL;
}

void complain(const char *name, const char *suffix, extent info) {
    char whole[48];
    snprintf(whole, sizeof whole, "LAPACKE_%s%s", name, suffix);
    static const char *const names[] = {"LAPACKE_xerbla", "LAPACKE_xerbla_64"};
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
        void *handler = dlsym(dlopen(NULL, RTLD_LAZY), names[k]);
        if (handler && object_of(handler) != object_of(&nancheck)) {
            /* The register holds the right value for either width. */
            ((void (*)(const char *, extent))handler)(whole, info);
            return;
        }
    }
    print_complaint(whole, info);
}
