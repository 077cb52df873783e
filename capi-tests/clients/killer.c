/* Preloaded, it kills the process at the KILL_AT-th call that changes a folder. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

typedef int call(long, long, long, long, long);

static int count_and_call(const char *name, long a, long b, long c, long d, long e) {
    static int calls;
    if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL);
    return ((call *)dlsym(RTLD_NEXT, name))(a, b, c, d, e);
}

#define COUNTED(name)                                                                              \
    int counted_##name(long a, long b, long c, long d, long e) __asm__(#name);                     \
    int counted_##name(long a, long b, long c, long d, long e) {                                   \
        return count_and_call(#name, a, b, c, d, e);                                               \
    }

COUNTED(mkdir)
COUNTED(linkat)
COUNTED(symlink)
COUNTED(rename)
COUNTED(unlink)
COUNTED(unlinkat)
