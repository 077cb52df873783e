/* A stand-in for libcublas: the calls that Tenon makes, by their definitions. */
#include "standin.h"

#include <stdlib.h>

enum { EXECUTION_FAILED = 13 };
enum { OP_N, OP_T, OP_C };
enum { LOWER, UPPER };
enum { LEFT, RIGHT };
enum { NON_UNIT, UNIT };

typedef struct {
    matrix a, b, c;
    int op_a, op_b, side, uplo, diag;
    bool one_triangle, real_diagonal;
    double complex alpha, beta;
} job;

static int launch(const char *call, handle *library, void (*run)(void *), job work) {
    standin_check_handle(call, library);
    if ((unsigned)work.op_a > OP_C || (unsigned)work.op_b > OP_C || (unsigned)work.side > RIGHT ||
        (unsigned)work.uplo > UPPER || (unsigned)work.diag > UNIT)
        standin_reject(call, "options have documented values");
    if (standin_fails(call)) return EXECUTION_FAILED;
    standin_launch(library->queue, run, &work, sizeof work);
    return 0;
}

/* The matrix whose op() has the given shape. */
static matrix operand(const char *call, char type, device_address at, int op, int rows, int cols,
                      int ld) {
    return device_matrix(call, type, at, op == OP_N ? rows : cols, op == OP_N ? cols : rows, ld);
}

static double complex op_get(matrix a, int op, int i, int j) {
    return op == OP_N ? get(a, i, j) : op == OP_T ? get(a, j, i) : conj(get(a, j, i));
}

static bool in_triangle(int uplo, int i, int j) { return uplo == LOWER ? i >= j : i <= j; }

static void run_product(void *arguments) {
    const job *w = arguments;
    int depth = w->op_a == OP_N ? w->a.cols : w->a.rows;
    for (int j = 0; j < w->c.cols; j++)
        for (int i = 0; i < w->c.rows; i++) {
            if (w->one_triangle && !in_triangle(w->uplo, i, j)) continue;
            double complex sum = 0;
            for (int l = 0; l < depth; l++)
                sum += op_get(w->a, w->op_a, i, l) * op_get(w->b, w->op_b, l, j);
            sum = w->alpha * sum + (w->beta == 0 ? 0 : w->beta * get(w->c, i, j));
            put(w->c, i, j, w->real_diagonal && i == j ? creal(sum) : sum);
        }
}

static int gemm(const char *call, char type, handle *library, int op_a, int op_b, int m, int n,
                int k, const void *alpha, device_address a, int lda, device_address b, int ldb,
                const void *beta, device_address c, int ldc) {
    job work = {.a = operand(call, type, a, op_a, m, k, lda),
                .b = operand(call, type, b, op_b, k, n, ldb),
                .c = device_matrix(call, type, c, m, n, ldc),
                .op_a = op_a,
                .op_b = op_b,
                .alpha = host_scalar(type, alpha),
                .beta = host_scalar(type, beta)};
    REQUIRE(!overlap(work.c, work.a) && !overlap(work.c, work.b));
    return launch(call, library, run_product, work);
}

/* herk when the scalars' type differs from the matrices', else syrk. */
static int rank_k(const char *call, char type, char scalar_type, handle *library, int uplo, int op,
                  int n, int k, const void *alpha, device_address a, int lda, const void *beta,
                  device_address c, int ldc) {
    bool hermitian = type != scalar_type;
    int mirror = hermitian ? OP_C : OP_T;
    REQUIRE(op == OP_N || op == mirror || type == 'S' || type == 'D');
    job work = {.a = operand(call, type, a, op, n, k, lda),
                .c = device_matrix(call, type, c, n, n, ldc),
                .op_a = op,
                .op_b = op == OP_N ? mirror : OP_N,
                .uplo = uplo,
                .one_triangle = true,
                .real_diagonal = hermitian,
                .alpha = host_scalar(scalar_type, alpha),
                .beta = host_scalar(scalar_type, beta)};
    work.b = work.a;
    REQUIRE(!overlap(work.c, work.a));
    return launch(call, library, run_product, work);
}

static double complex mirrored_entry(const job *w, int i, int j) {
    if (i == j) return w->real_diagonal ? creal(get(w->a, i, i)) : get(w->a, i, i);
    return op_get(w->a, in_triangle(w->uplo, i, j) ? OP_N : w->real_diagonal ? OP_C : OP_T, i, j);
}

static void run_symm(void *arguments) {
    const job *w = arguments;
    for (int j = 0; j < w->c.cols; j++)
        for (int i = 0; i < w->c.rows; i++) {
            double complex sum = 0;
            for (int l = 0; l < w->a.rows; l++)
                sum += w->side == LEFT ? mirrored_entry(w, i, l) * get(w->b, l, j)
                                       : get(w->b, i, l) * mirrored_entry(w, l, j);
            put(w->c, i, j, w->alpha * sum + (w->beta == 0 ? 0 : w->beta * get(w->c, i, j)));
        }
}

static int symm(const char *call, char type, bool hermitian, handle *library, int side, int uplo,
                int m, int n, const void *alpha, device_address a, int lda, device_address b,
                int ldb, const void *beta, device_address c, int ldc) {
    int order = side == LEFT ? m : n;
    job work = {.a = device_matrix(call, type, a, order, order, lda),
                .b = device_matrix(call, type, b, m, n, ldb),
                .c = device_matrix(call, type, c, m, n, ldc),
                .side = side,
                .uplo = uplo,
                .real_diagonal = hermitian,
                .alpha = host_scalar(type, alpha),
                .beta = host_scalar(type, beta)};
    REQUIRE(!overlap(work.c, work.a) && !overlap(work.c, work.b));
    return launch(call, library, run_symm, work);
}

/* A product from the right is the transpose of one from the left. These three see it that way. */
static bool acts_as_lower(const job *w) {
    return (w->uplo == LOWER) ^ (w->op_a != OP_N) ^ (w->side == RIGHT);
}

static double complex triangle_entry(const job *w, int i, int j) {
    if (i == j && w->diag == UNIT) return 1;
    return w->side == LEFT ? op_get(w->a, w->op_a, i, j) : op_get(w->a, w->op_a, j, i);
}

static void run_triangular(const job *w, bool solve) {
    int n = w->a.rows, vectors = w->side == LEFT ? w->b.cols : w->b.rows;
    bool lower = acts_as_lower(w);
    double complex *x = malloc((size_t)(n + 1) * sizeof *x);
    for (int v = 0; v < vectors; v++) {
        for (int i = 0; i < n; i++)
            x[i] = w->alpha * op_get(w->b, w->side == LEFT ? OP_N : OP_T, i, v);
        for (int step = 0; step < n; step++) {
            int i = lower == solve ? step : n - 1 - step;
            double complex sum = 0;
            for (int l = lower ? 0 : i + 1; l < (lower ? i : n); l++)
                sum += triangle_entry(w, i, l) * x[l];
            double complex diagonal = triangle_entry(w, i, i);
            x[i] = solve ? (x[i] - sum) / diagonal : diagonal * x[i] + sum;
            put(w->c, w->side == LEFT ? i : v, w->side == LEFT ? v : i, x[i]);
        }
    }
    free(x);
}

static void run_trsm(void *arguments) { run_triangular(arguments, true); }
static void run_trmm(void *arguments) { run_triangular(arguments, false); }

static bool same_or_apart(matrix a, matrix b) {
    return (a.data == b.data && a.ld == b.ld) || !overlap(a, b);
}

static int triangular(const char *call, char type, void (*run)(void *), handle *library, int side,
                      int uplo, int op, int diag, int m, int n, const void *alpha, device_address a,
                      int lda, device_address b, int ldb, device_address c, int ldc) {
    int order = side == LEFT ? m : n;
    job work = {.a = device_matrix(call, type, a, order, order, lda),
                .b = device_matrix(call, type, b, m, n, ldb),
                .c = device_matrix(call, type, c, m, n, ldc),
                .op_a = op,
                .side = side,
                .uplo = uplo,
                .diag = diag,
                .alpha = host_scalar(type, alpha)};
    REQUIRE(!overlap(work.c, work.a) && same_or_apart(work.c, work.b));
    return launch(call, library, run, work);
}

static void run_geam(void *arguments) {
    const job *w = arguments;
    for (int j = 0; j < w->c.cols; j++)
        for (int i = 0; i < w->c.rows; i++)
            put(w->c, i, j,
                w->alpha * op_get(w->a, w->op_a, i, j) +
                    (w->beta == 0 ? 0 : w->beta * op_get(w->b, w->op_b, i, j)));
}

static int geam(const char *call, char type, handle *library, int op_a, int op_b, int m, int n,
                const void *alpha, device_address a, int lda, const void *beta, device_address b,
                int ldb, device_address c, int ldc) {
    job work = {.a = operand(call, type, a, op_a, m, n, lda),
                .b = operand(call, type, b, op_b, m, n, ldb),
                .c = device_matrix(call, type, c, m, n, ldc),
                .op_a = op_a,
                .op_b = op_b,
                .alpha = host_scalar(type, alpha),
                .beta = host_scalar(type, beta)};
    REQUIRE(op_a == OP_N ? same_or_apart(work.c, work.a) : !overlap(work.c, work.a));
    REQUIRE(op_b == OP_N ? same_or_apart(work.c, work.b) : !overlap(work.c, work.b));
    return launch(call, library, run_geam, work);
}

static void run_copy(void *arguments) {
    const job *w = arguments;
    for (int j = 0; j < w->c.cols; j++) put(w->c, 0, j, get(w->a, 0, j));
}

static int copy(const char *call, char type, handle *library, int n, device_address x, int incx,
                device_address y, int incy) {
    job work = {.a = device_matrix(call, type, x, 1, n, incx),
                .c = device_matrix(call, type, y, 1, n, incy)};
    REQUIRE(!overlap(work.c, work.a));
    return launch(call, library, run_copy, work);
}

int cublasCreate_v2(handle **created) { return standin_create_handle(__func__, created); }

int cublasSetStream_v2(handle *library, stream *queue) {
    return standin_set_stream(__func__, library, queue);
}

#define RANK_K(name, type, scalar_type)                                                            \
    int name(handle *h, int uplo, int op, int n, int k, const void *alpha, device_address a,       \
             int lda, const void *beta, device_address c, int ldc) {                               \
        return rank_k(__func__, type, scalar_type, h, uplo, op, n, k, alpha, a, lda, beta, c,      \
                      ldc);                                                                        \
    }

#define SYMM(name, type, hermitian)                                                                \
    int name(handle *h, int side, int uplo, int m, int n, const void *alpha, device_address a,     \
             int lda, device_address b, int ldb, const void *beta, device_address c, int ldc) {    \
        return symm(__func__, type, hermitian, h, side, uplo, m, n, alpha, a, lda, b, ldb, beta,   \
                    c, ldc);                                                                       \
    }

#define PRECISION(T, type)                                                                         \
    SYMM(cublas##T##symm_v2, type, false)                                                          \
    RANK_K(cublas##T##syrk_v2, type, type)                                                         \
    int cublas##T##gemm_v2(handle *h, int op_a, int op_b, int m, int n, int k, const void *alpha,  \
                           device_address a, int lda, device_address b, int ldb, const void *beta, \
                           device_address c, int ldc) {                                            \
        return gemm(__func__, type, h, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);  \
    }                                                                                              \
    int cublas##T##trsm_v2(handle *h, int side, int uplo, int op, int diag, int m, int n,          \
                           const void *alpha, device_address a, int lda, device_address b,         \
                           int ldb) {                                                              \
        return triangular(__func__, type, run_trsm, h, side, uplo, op, diag, m, n, alpha, a, lda,  \
                          b, ldb, b, ldb);                                                         \
    }                                                                                              \
    int cublas##T##trmm_v2(handle *h, int side, int uplo, int op, int diag, int m, int n,          \
                           const void *alpha, device_address a, int lda, device_address b,         \
                           int ldb, device_address c, int ldc) {                                   \
        return triangular(__func__, type, run_trmm, h, side, uplo, op, diag, m, n, alpha, a, lda,  \
                          b, ldb, c, ldc);                                                         \
    }                                                                                              \
    int cublas##T##geam(handle *h, int op_a, int op_b, int m, int n, const void *alpha,            \
                        device_address a, int lda, const void *beta, device_address b, int ldb,    \
                        device_address c, int ldc) {                                               \
        return geam(__func__, type, h, op_a, op_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc);     \
    }                                                                                              \
    int cublas##T##copy_v2(handle *h, int n, device_address x, int incx, device_address y,         \
                           int incy) {                                                             \
        return copy(__func__, type, h, n, x, incx, y, incy);                                       \
    }

PRECISION(S, 'S')
PRECISION(D, 'D')
PRECISION(C, 'C')
PRECISION(Z, 'Z')
RANK_K(cublasCherk_v2, 'C', 'S')
RANK_K(cublasZherk_v2, 'Z', 'D')
SYMM(cublasChemm_v2, 'C', true)
SYMM(cublasZhemm_v2, 'Z', true)
