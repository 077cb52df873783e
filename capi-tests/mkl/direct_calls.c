/* Every routine that MKL_DIRECT_CALL renames, against CBLAS's 64-bit form, which it leaves be. */
#include <mkl.h>

#include "../clients/expect.h"

/* Above the sizes that the header works out inline. */
enum { N = 300, ALL = N * N };
static const MKL_INT n = N, all = ALL, one = 1, two = 2;

#define COLUMNS CblasColMajor
#define BY_VALUE(number) *number
#define BY_ADDRESS(number) number
#define EXPECT_SAME(real)                                                                          \
    for (size_t at = 0; at < sizeof c / sizeof(real); at++)                                        \
    EXPECT(((real *)c)[at] == ((real *)wanted)[at])

/* The entries are small integers, and A squares to zero, so all is exact. */
#define PRECISION(type, real, p, scalar, more)                                                     \
    do {                                                                                           \
        static type a[ALL], b[ALL], c[ALL], wanted[ALL], alpha[1], beta[1];                        \
        *(real *)alpha = 2, *(real *)beta = -1;                                                    \
        for (int parts = sizeof(type) / sizeof(real), i = 0; i < ALL * parts; i++) {               \
            ((real *)a)[i] = i / parts % N >= N / 2 && i / parts / N < N / 2 ? i % 3 : 0;          \
            ((real *)b)[i] = ((real *)c)[i] = ((real *)wanted)[i] = i % 7 - 2;                     \
        }                                                                                          \
        p##gemm("N", "T", &n, &n, &n, alpha, a, &n, b, &n, beta, c, &n);                           \
        cblas_##p##gemm_64(COLUMNS, CblasNoTrans, CblasTrans, N, N, N, scalar(alpha), a, N, b, N,  \
                           scalar(beta), wanted, N);                                               \
        p##gemm("N", "N", &two, &two, &two, alpha, b, &n, b, &n, beta, c, &n);                     \
        cblas_##p##gemm_64(COLUMNS, CblasNoTrans, CblasNoTrans, 2, 2, 2, scalar(alpha), b, N, b,   \
                           N, scalar(beta), wanted, N);                                            \
        p##syrk("U", "T", &n, &n, alpha, b, &n, beta, c, &n);                                      \
        cblas_##p##syrk_64(COLUMNS, CblasUpper, CblasTrans, N, N, scalar(alpha), b, N,             \
                           scalar(beta), wanted, N);                                               \
        p##axpy(&all, alpha, b, &one, c, &one);                                                    \
        cblas_##p##axpy_64(ALL, scalar(alpha), b, 1, wanted, 1);                                   \
        EXPECT_SAME(real);                                                                         \
        memcpy(c, b, sizeof c), memcpy(wanted, b, sizeof c);                                       \
        p##trsm("L", "L", "N", "U", &n, &n, alpha, a, &n, c, &n);                                  \
        cblas_##p##trsm_64(COLUMNS, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, N, N,          \
                           scalar(alpha), a, N, wanted, N);                                        \
        more(p);                                                                                   \
        EXPECT_SAME(real);                                                                         \
    } while (0)

#define DOT(p) EXPECT(p##dot(&n, a, &one, b, &two) == cblas_##p##dot_64(N, a, 1, b, 2))
#define GEMM3M(p)                                                                                  \
    p##gemm3m("C", "N", &n, &n, &n, alpha, a, &n, b, &n, beta, c, &n);                             \
    cblas_##p##gemm_64(COLUMNS, CblasConjTrans, CblasNoTrans, N, N, N, alpha, a, N, b, N, beta,    \
                       wanted, N)

int main(void) {
    PRECISION(float, float, s, BY_VALUE, DOT);
    PRECISION(double, double, d, BY_VALUE, DOT);
    PRECISION(MKL_Complex8, float, c, BY_ADDRESS, GEMM3M);
    PRECISION(MKL_Complex16, double, z, BY_ADDRESS, GEMM3M);
    return 0;
}
