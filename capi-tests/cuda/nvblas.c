/* A stand-in for libnvblas. It hands every dgemm to the BLAS that its settings name. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void gemm(const char *, const char *, const int *, const int *, const int *, const double *,
                  const double *, const int *, const double *, const int *, const double *,
                  double *, const int *);

void dgemm_(const char *op_a, const char *op_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc) {
    char path[4096];
    const char *name = getenv("NVBLAS_CONFIG_FILE");
    FILE *settings = name ? fopen(name, "r") : NULL;
    if (!settings || fscanf(settings, "NVBLAS_CPU_BLAS_LIB %4095[^\n]", path) != 1) abort();
    fclose(settings);
    gemm *on_cores = (gemm *)dlsym(dlopen(path, RTLD_NOW), "dgemm_");
    on_cores(op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
