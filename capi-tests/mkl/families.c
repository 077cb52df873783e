/* One call of each family, through MKL's headers or through Tenon's. */
#include <fftw/fftw3.h>
#include <mkl.h>

#include "../clients/expect.h"

static void transforms(void) {
    double x[2][4] = {{1, 2, 3, 4}, {0, 1, 0, 0}}, y[2][6];
    MKL_LONG lengths[] = {2, 4}, strides[] = {0, 3, 1};
    DFTI_DESCRIPTOR_HANDLE handle;
    EXPECT(DftiCreateDescriptor(&handle, DFTI_DOUBLE, DFTI_REAL, 2, lengths) == DFTI_NO_ERROR);
    EXPECT(DftiSetValue(handle, DFTI_PLACEMENT, DFTI_NOT_INPLACE) == DFTI_NO_ERROR);
    EXPECT(DftiSetValue(handle, DFTI_BWD_STRIDES, strides) == DFTI_NO_ERROR);
    EXPECT(DftiSetValue(handle, DFTI_FORWARD_SCALE, 2.0) == DFTI_NO_ERROR);
    EXPECT(DftiCommitDescriptor(handle) == DFTI_NO_ERROR);
    EXPECT(DftiComputeForward(handle, x, y) == DFTI_NO_ERROR);
    EXPECT(DftiFreeDescriptor(&handle) == DFTI_NO_ERROR);
    EXPECT_ARRAY(double, y[0], 22, 0, -4, 2, -6, 0);
    fftw_plan plan = fftw_plan_dft_r2c_2d(2, 4, x[0], (fftw_complex *)y, FFTW_ESTIMATE);
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    EXPECT_ARRAY(double, y[1], 9, 0, -2, 3, -1, 0);
}

static void sparse(void) {
    MKL_INT starts[] = {1, 3, 4}, columns[] = {1, 2, 2};
    double values[] = {4, 2, 5}, x[] = {1, 2}, y[2], z[2];
    struct matrix_descr upper = {SPARSE_MATRIX_TYPE_SYMMETRIC, SPARSE_FILL_MODE_UPPER,
                                 SPARSE_DIAG_NON_UNIT};
    sparse_matrix_t a;
    EXPECT(!mkl_sparse_d_create_csr(&a, SPARSE_INDEX_BASE_ONE, 2, 2, starts, starts + 1, columns,
                                    values));
    EXPECT(!mkl_sparse_d_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1, a, upper, x, 0, y));
    EXPECT(!mkl_sparse_destroy(a));
    EXPECT_ARRAY(double, y, 8, 12);

    void *pt[64];
    MKL_INT iparm[64], one = 1, type = 2, phase = 13, n = 2, quiet = 0, error;
    pardisoinit(pt, &type, iparm);
    pardiso(pt, &one, &one, &type, &phase, &n, values, starts, columns, NULL, &one, iparm, &quiet,
            y, z, &error);
    EXPECT(error == 0 && NEAR(z[0], 1) && NEAR(z[1], 2));
}

int main(void) {
    double squares[] = {4, 0, 9}, roots[2];
    vdSqrtI(2, squares, 2, roots, 1);
    EXPECT_ARRAY(double, roots, 2, 3);
    transforms();
    sparse();
    char version[200];
    mkl_get_version_string(version, sizeof version);
    puts(version);
}
