/* Prints MKL_CBWR_Get's answers and hashes of results. Each argument is passed to mkl_cbwr_set. */
#include <mkl.h>
#include <stdint.h>

#include "../clients/expect.h"

enum { N = 800, THIN = 20 };
static double a[N * N], b[N * N], c[N * N];

/* Resets c, and prints a hash of what it held. */
static void report(const char *name) {
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof c; at++) hash = hash * 1000003 + ((unsigned char *)c)[at];
    printf("%s=%llx ", name, (unsigned long long)hash);
    memcpy(c, b, sizeof c);
}

int main(int count, char **arguments) {
    const int threads = mkl_get_max_threads();
    mkl_set_num_threads(threads);
    for (int index = 1; index < count; index++)
        printf("set%d=%d ", index, mkl_cbwr_set(atoi(arguments[index])));
    EXPECT(mkl_get_max_threads() == threads && mkl_cbwr_get(0) == MKL_CBWR_ERR_INVALID_INPUT);
    printf("branch=%d all=%d auto=%d ", mkl_cbwr_get(MKL_CBWR_BRANCH), mkl_cbwr_get(MKL_CBWR_ALL),
           mkl_cbwr_get_auto_branch());

    for (int at = 0; at < N * N; at++) {
        a[at] = at % (N + 1) ? (at * 7 % 101 - 50) / 103.0 : N;
        c[at] = b[at] = (at * 11 % 97 - 48) / 89.0;
    }
    const CBLAS_LAYOUT layout = CblasColMajor;
    cblas_dgemm(layout, CblasNoTrans, CblasTrans, N, 500, N, 0.7, a, N, b, N, 0.3, c, N);
    report("gemm");
    const int deep = N * N / THIN;
    cblas_dgemm(layout, CblasTrans, CblasNoTrans, THIN, THIN, deep, 1, a, deep, b, deep, 0, c, N);
    report("deep_gemm");
    cblas_dsymm(layout, CblasRight, CblasUpper, N, 300, 0.7, a, N, b, N, 0.3, c, N);
    report("symm");
    cblas_dtrsm(layout, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 500, N, 1, a, N, c, N);
    report("trsm");
}
