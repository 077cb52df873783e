/* libtenon_hooks.so, which `tenon run` preloads after Tenon. It reaches programs that open a BLAS
 * with dlopen and fetch its routines with dlsym, which a preload alone does not.
 *
 * The loader looks at the return address of both functions, to find the caller's search path and
 * the meaning of RTLD_NEXT. So every request that is not ours ends in a jump: compile with -O2. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NOT_INLINED __attribute__((noinline))
/* The first version of glibc's interface, in which both functions have always been. */
#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

/* Weak, so that a process which has lost Tenon from its preloads still starts. */
__attribute__((weak)) void *tenon_shared_replacement(void *address, const char *name);

static void *(*_Atomic next_dlopen)(const char *, int);
static void *(*_Atomic next_dlsym)(void *, const char *);
static atomic_bool has_replaced_mkl;

/* Other libraries' constructors may call us before ours would have run. */
NOT_INLINED static void find_next_definitions(void) {
    void *(*lookup)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    next_dlopen = lookup(RTLD_NEXT, "dlopen");
    next_dlsym = lookup;
}

/* dl_iterate_phdr is quicker, but a child forked during it would inherit the loader's lock. */
static const char *file_of(void *address) {
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : "";
}

static bool matches(const char *pattern, const char *path) {
    return !fnmatch(pattern, basename(path), 0);
}

/* The routines that were handed out have one integer width for good. */
#define GUARD_LAYER(name, type)                                                                    \
    static int (*_Atomic their_##name)(type);                                                      \
    static int guard_##name(type code) { return checked_layer(their_##name(code)); }
static int checked_layer(int layer) {
    const char *usual = getenv("MKL_INTERFACE_LAYER");
    if (has_replaced_mkl && layer >= 0 && layer % 2 != (usual && strcasestr(usual, "ILP64"))) {
        fputs("tenon: the program changed MKL's integer width after it had fetched routines with "
              "dlsym. Set MKL_INTERFACE_LAYER to the width that it wants.\n",
              stderr);
        abort();
    }
    return layer;
}
GUARD_LAYER(MKL_Set_Interface_Layer, int)
GUARD_LAYER(mkl_set_interface_layer, int *)
GUARD_LAYER(mkl_set_interface_layer_, int *)

/* A guard serves the first library that it is fetched from. */
#define GUARD_IF_NAMED(symbol)                                                                     \
    if (!strcmp(name, #symbol) && (!their_##symbol || their_##symbol == theirs)) {                 \
        their_##symbol = theirs;                                                                   \
        return guard_##symbol;                                                                     \
    }
static void *guarded(void *theirs, const char *name) {
    GUARD_IF_NAMED(MKL_Set_Interface_Layer)
    GUARD_IF_NAMED(mkl_set_interface_layer)
    GUARD_IF_NAMED(mkl_set_interface_layer_)
    return theirs;
}

NOT_INLINED static void *replaced(void *handle, const char *name, void *caller) {
    void *theirs = next_dlsym(handle, name);
    /* libmkl_rt fetches its own layers this way, and may hold its lock meanwhile. Tenon would
     * ask it for its layer, so this test must come first. */
    if (!theirs || matches("libmkl_*", file_of(caller))) return theirs;
    void *ours = tenon_shared_replacement(theirs, name);
    if (!ours) return guarded(theirs, name);
    if (!has_replaced_mkl && matches("libmkl_rt.*", file_of(theirs))) has_replaced_mkl = true;
    return ours;
}

void *dlsym(void *handle, const char *name) {
    if (!next_dlsym) find_next_definitions();
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !tenon_shared_replacement)
        return next_dlsym(handle, name);
    return replaced(handle, name, __builtin_return_address(0));
}

/* Whether `name` is in a folder that the loader would search for this caller. */
static bool is_on_search_path(const char *name, void *caller) {
    Dl_info found;
    Dl_serinfo size, *folders;
    struct link_map *map;
    if (!dladdr1(caller, &found, (void **)&map, RTLD_DL_LINKMAP)) return false;
    if (dlinfo(map, RTLD_DI_SERINFOSIZE, &size) || !(folders = malloc(size.dls_size))) return true;
    *folders = size;
    bool is_there = dlinfo(map, RTLD_DI_SERINFO, folders);
    for (unsigned index = 0; !is_there && index < folders->dls_cnt; index++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", (folders->dls_serpath + index)->dls_name, name);
        is_there = !access(path, F_OK);
    }
    free(folders);
    return is_there;
}

/* Opens a file whose path starts at this library's folder, if it is there. */
static void *open_beside(const char *folder, const char *file, int mode) {
    const char *own = file_of(open_beside);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s", (int)(basename(own) - own), own, folder, file);
    return access(path, F_OK) ? NULL : next_dlopen(path, mode);
}

static void *open_stand_in(const char *file, int mode) {
    void *installed = open_beside("tenon/compat/lib/", file, mode);
    return installed ? installed : open_beside("compat/lib/", file, mode);
}

/* Null for a request that should go to the loader as it came. */
NOT_INLINED static void *opened_by_us(const char *name, int mode, void *caller) {
    static const char *const stand_ins[][2] = {
        {"libblas.so*", "libblas.so.3"},     {"libcblas.so*", "libcblas.so.3"},
        {"liblapack.so*", "liblapack.so.3"}, {"liblapacke.so*", "liblapacke.so.3"},
        {"libopenblas.so*", "libblas.so.3"}, {"libmkl_rt.so*", "libmkl_rt.so.3"},
    };
    /* Julia starts by forwarding to this library, which undoes LBT_DEFAULT_LIBS. */
    if (matches("libopenblas64_.so*", name) && matches("libjulia*", file_of(caller)))
        return open_beside("", "libtenon_ilp64.so", mode);
    for (size_t index = 0; index < COUNT(stand_ins); index++) {
        if (fnmatch(stand_ins[index][0], name, FNM_PATHNAME) || is_on_search_path(name, caller))
            continue;
        void *installed = next_dlopen(name, mode);
        return installed ? installed : open_stand_in(stand_ins[index][1], mode);
    }
    return NULL;
}

void *dlopen(const char *name, int mode) {
    if (!next_dlsym) find_next_definitions();
    bool may_be_ours = name && !(mode & RTLD_NOLOAD) && tenon_shared_replacement;
    void *handle = may_be_ours ? opened_by_us(name, mode, __builtin_return_address(0)) : NULL;
    return handle ? handle : next_dlopen(name, mode);
}
