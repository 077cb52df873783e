/* Products of small integers, which are exact, against libtenon.so's own.
 * With the arguments "lead ADDRESS CREDENTIALS" or "join ADDRESS CREDENTIALS", across two jobs. */
#include "check.h"
#include <complex.h>
#include <math.h>
#include <mkl_blas.h>

#define BY_VALUE(scalar) scalar
#define BY_ADDRESS(scalar) (&scalar)
#define DEFINE_TRIAL(p, type, PASS)                                                                \
    static void p##trial(int m, int n, int k, const tenon_mpi_gemm_options *options,               \
                         tenon_mpi_gemm_report *report) {                                          \
        char transa = "NtC"[below(3)], transb = "nTc"[below(3)];                                   \
        int ld = 1 + (m > n ? m : n) + k, size = ld * ld;                                          \
        type *a = calloc(4 * size, sizeof *a), *b = a + size, *c = b + size, *right = c + size;    \
        type alpha = report ? 2 : below(4) + below(2) * I, beta = below(3);                        \
        for (int i = 0; i < 3 * size; i++) a[i] = below(7) - 3 + (below(7) - 3) * I;               \
        if (beta == 0 && m && n) c[0] = NAN;                                                       \
        memcpy(right, c, size * sizeof *c);                                                        \
        OK(tenon_mpi_##p##gemm(group, transa, transb, m, n, k, PASS(alpha), rank ? NULL : a, ld,   \
                               b, ld, PASS(beta), c, ld, options, report));                        \
        p##gemm(&transa, &transb, &m, &n, &k, (void *)&alpha, (void *)a, &ld, (void *)b, &ld,      \
                (void *)&beta, (void *)right, &ld);                                                \
        for (int i = 0; rank == 0 && i < size; i++) CHECK(c[i] == right[i]);                       \
        free(a);                                                                                   \
    }

DEFINE_TRIAL(s, float, BY_VALUE)
DEFINE_TRIAL(d, double, BY_VALUE)
DEFINE_TRIAL(c, float complex, BY_ADDRESS)
DEFINE_TRIAL(z, double complex, BY_ADDRESS)

static void alone(void) {
    for (int trial = 0; trial < 24; trial++) {
        tenon_mpi_gemm_options options = {.block = 3 + below(9)};
        int m = below(20), n = below(20), k = below(4) ? below(30) : 0;
        (trial % 4 < 2 ? (trial % 2 ? strial : dtrial) : (trial % 2 ? ctrial : ztrial))(
            m, n, k, trial < 20 ? &options : NULL, NULL);
    }
    double x[4];
    int bad = TENON_MPI_BAD_ARGUMENT;
    tenon_mpi_gemm_options open = {.address = "0"};
    FAILS(tenon_mpi_dgemm(group, 'N', 'X', 1, 1, 1, 1, x, 1, x, 1, 0, x, 1, NULL, NULL), bad,
          "N, T");
    FAILS(tenon_mpi_dgemm(group, 'T', 'N', 1, 1, 2, 1, x, 1, x, 2, 0, x, 1, NULL, NULL), bad,
          "lda");
    FAILS(tenon_mpi_dgemm(group, 'N', 'N', 1, 1, 1, 1, x, 1, x, 1, 0, x + 1, 1, &open, NULL), bad,
          "credentials");
}

int main(int count, char **words) {
    start();
    if (count < 4) return alone(), finish();
    tenon_mpi_gemm_options options = {
        .block = 16, .address = words[2], .credentials = words[3], .wait_for = 1, .standby = 1};
    tenon_mpi_gemm_report report;
    if (strcmp(words[1], "join") == 0) {
        OK(tenon_mpi_gemm_join(group, &options));
    } else {
        ztrial(100, 120, 40, &options, &report);
        CHECK(rank > 0 || (report.remote_tiles == 7 * 8 && report.clusters_joined == 1));
    }
    return finish();
}
