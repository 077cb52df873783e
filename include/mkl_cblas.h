/* CBLAS with MKL's types. */
#include "mkl_types.h"

#include "cblas.h"
#include "tenon/mkl_gemm.h"
