/* A BLAS for the linker. A preload must keep every call from arriving here. */
#include <stdlib.h>

#define ROUTINE(name)                                                                              \
    void name(void) { abort(); }

#ifdef SUFFIXED
ROUTINE(zdotc_64_)
ROUTINE(cdotc_64_)
ROUTINE(zladiv_64_)
ROUTINE(scipy_zdotc_64_)
#else
ROUTINE(dgemm_)
ROUTINE(dgetrf_)
ROUTINE(zdotc_)
#endif

#ifdef OPENBLAS_CONFIG
const char *openblas_get_config(void) { return OPENBLAS_CONFIG; }
#endif
#ifdef BLIS_BITS
long bli_info_get_blas_int_type_size(void) { return BLIS_BITS; }
#endif
