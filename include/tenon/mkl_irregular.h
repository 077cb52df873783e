/* The few routines that MKL declares in a way of its own. */
#ifndef TENON_MKL_IRREGULAR_H
#define TENON_MKL_IRREGULAR_H

#include "../mkl_cblas.h"
#include "mkl_modes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reports a bad argument. A program may define its own, or install one. */
void xerbla(const char *routine, const int *position, const int length);
void XERBLA(const char *routine, const int *position, const int length);
XerblaEntry mkl_set_xerbla(XerblaEntry handler);

int lsame(const char *a, const char *b, const MKL_INT a_length, const MKL_INT b_length);

/* Seconds of elapsed time since the first call. */
double dsecnd(void);
float second(void) __asm__("second_");

/* A complex result comes through the first argument. */
#define TENON_DOT(name, complex, integer, cblas)                                                   \
    static inline void name(complex *result, const integer *n, const complex *x,                   \
                            const integer *incx, const complex *y, const integer *incy) {          \
        cblas(*n, x, *incx, y, *incy, result);                                                     \
    }
#define TENON_DOTS(name, NAME, complex)                                                            \
    TENON_DOT(name, complex, MKL_INT, cblas_##name##_sub)                                          \
    TENON_DOT(NAME, complex, MKL_INT, cblas_##name##_sub)                                          \
    TENON_DOT(name##_64, complex, MKL_INT64, cblas_##name##_sub_64)
TENON_DOTS(cdotc, CDOTC, MKL_Complex8)
TENON_DOTS(cdotu, CDOTU, MKL_Complex8)
TENON_DOTS(zdotc, ZDOTC, MKL_Complex16)
TENON_DOTS(zdotu, ZDOTU, MKL_Complex16)
#undef TENON_DOTS
#undef TENON_DOT

#ifdef __cplusplus
}
#endif

#endif
