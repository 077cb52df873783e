/* MKL's types and constants. A program may define MKL_INT and the complex types itself. */
#ifndef TENON_MKL_TYPES_H
#define TENON_MKL_TYPES_H

#include "tenon/types.h"

#define MKL_INT64 long long
#define MKL_UINT64 unsigned long long
#ifdef TENON_ILP64
#ifndef MKL_INT
#define MKL_INT MKL_INT64
#endif
#define MKL_LONG MKL_INT64
#else
#ifndef MKL_INT
#define MKL_INT int
#endif
#define MKL_LONG long
#endif
#ifndef MKL_UINT
#ifdef TENON_ILP64
#define MKL_UINT MKL_UINT64
#else
#define MKL_UINT unsigned
#endif
#endif

#ifndef MKL_Complex8
typedef struct _MKL_Complex8 {
    float real, imag;
} MKL_Complex8;
#endif
#ifndef MKL_Complex16
typedef struct _MKL_Complex16 {
    double real, imag;
} MKL_Complex16;
#endif

#ifndef lapack_int
#define lapack_int MKL_INT
#endif
#ifndef lapack_complex_float
#define lapack_complex_float MKL_Complex8
#endif
#ifndef lapack_complex_double
#define lapack_complex_double MKL_Complex16
#endif

typedef struct {
    int MajorVersion, MinorVersion, UpdateVersion, PatchVersion;
    char *ProductStatus, *Build, *Processor, *Platform;
} MKLVersion;

typedef void (*XerblaEntry)(const char *routine, const int *position, const int length);

#define MKL_DOMAIN_ALL 0
#define MKL_DOMAIN_BLAS 1
#define MKL_DOMAIN_FFT 2
#define MKL_DOMAIN_VML 3
#define MKL_DOMAIN_PARDISO 4
#define MKL_DOMAIN_LAPACK 5

#define MKL_INTERFACE_LP64 0
#define MKL_INTERFACE_ILP64 1
#define MKL_INTERFACE_GNU 2

#define MKL_THREADING_INTEL 0
#define MKL_THREADING_SEQUENTIAL 1
#define MKL_THREADING_GNU 3
#define MKL_THREADING_TBB 4

#define MKL_PEAK_MEM_RESET (-1)
#define MKL_PEAK_MEM_DISABLE 0
#define MKL_PEAK_MEM_ENABLE 1
#define MKL_PEAK_MEM 2

#define MKL_ENABLE_SSE4_2 0
#define MKL_ENABLE_AVX2 2
#define MKL_ENABLE_AVX512 4

#define MKL_CBWR_ALL (~0)
#define MKL_CBWR_BRANCH 1
#define MKL_CBWR_STRICT 0x10000
#define MKL_CBWR_OFF 0
#define MKL_CBWR_BRANCH_OFF 1
#define MKL_CBWR_AUTO 2
#define MKL_CBWR_COMPATIBLE 3
#define MKL_CBWR_SSE2 4
#define MKL_CBWR_SSE4_2 8
#define MKL_CBWR_AVX2 10
#define MKL_CBWR_AVX512 12
#define MKL_CBWR_AVX512_E1 14
#define MKL_CBWR_AVX10 15
#define MKL_CBWR_SUCCESS 0
#define MKL_CBWR_ERR_INVALID_INPUT (-2)
#define MKL_CBWR_ERR_UNSUPPORTED_BRANCH (-3)
#define MKL_CBWR_ERR_MODE_CHANGE_FAILURE (-8)

#endif
