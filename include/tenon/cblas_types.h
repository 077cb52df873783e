/* The types of cblas.h. */
#ifndef TENON_CBLAS_TYPES_H
#define TENON_CBLAS_TYPES_H

#include "types.h"

#ifndef CBLAS_INT
#ifdef MKL_INT
#define CBLAS_INT MKL_INT
#else
#define CBLAS_INT tenon_int
#endif
#endif
#ifdef MKL_INT64
#define CBLAS_INT64 MKL_INT64
#else
#define CBLAS_INT64 int64_t
#endif
#define CBLAS_INDEX size_t
#define CBLAS_ORDER CBLAS_LAYOUT

typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor = 102 } CBLAS_LAYOUT;
/* Only the matcopy routines take CblasConjNoTrans. */
typedef enum CBLAS_TRANSPOSE {
    CblasNoTrans = 111,
    CblasTrans = 112,
    CblasConjTrans = 113,
    CblasConjNoTrans = 114
} CBLAS_TRANSPOSE;
typedef enum CBLAS_UPLO { CblasUpper = 121, CblasLower = 122 } CBLAS_UPLO;
typedef enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit = 132 } CBLAS_DIAG;
typedef enum CBLAS_SIDE { CblasLeft = 141, CblasRight = 142 } CBLAS_SIDE;

#ifdef __cplusplus
extern "C"
#endif
/* Reports a bad argument. A program may define its own. The symbol tells it from MKL's, whose
 * arguments differ. */
void cblas_xerbla(CBLAS_INT position, const char *routine, const char *format, ...)
    __asm__("cblas_xerbla_32");

#endif
