/* Tenon's stand-in for MKL's header. docs/mkl.md says what is there, and what is absent. */
#ifndef TENON_MKL_H
#define TENON_MKL_H

#include "mkl_types.h"
#include "mkl_version.h"

#include "mkl_blas.h"
#include "mkl_cblas.h"
#include "mkl_dfti.h"
#include "mkl_lapack.h"
#include "mkl_lapacke.h"
#include "mkl_pardiso.h"
#include "mkl_rci.h"
#include "mkl_service.h"
#include "mkl_spblas.h"
#include "mkl_trans.h"
#include "mkl_vml.h"

#endif
