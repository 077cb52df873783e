/* A stand-in for libcusolver: unblocked factorizations and reductions, and row interchanges. */
#include "standin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXECUTION_FAILED = 6 };
enum { LOWER, UPPER };

typedef struct {
    matrix a, tau, right_tau, d, e, workspace;
    int *pivots, *info;
    int first, last, uplo;
} job;

static int launch(const char *call, handle *library, void (*run)(void *), job work) {
    standin_check_handle(call, library);
    if (overlap(work.workspace, work.a) || overlap(work.workspace, work.tau))
        standin_reject(call, "the workspace overlaps nothing");
    if (standin_fails(call)) return EXECUTION_FAILED;
    standin_launch(library->queue, run, &work, sizeof work);
    return 0;
}

static int workspace_length(int m, int n) { return m + 3 * n + 1; }

static int buffer_size(const char *call, handle *library, int m, int n, int lda, int *length) {
    standin_check_handle(call, library);
    REQUIRE(m >= 0 && n >= 0 && lda >= m && lda >= 1);
    *length = workspace_length(m, n);
    return 0;
}

static void spoil_workspace(const job *w) {
    memset(w->workspace.data, 0xff, (size_t)w->workspace.rows * element_size(w->workspace.type));
}

static void swap_rows(matrix a, int i, int other) {
    REQUIRE(other >= 0 && other < a.ld);
    for (int j = 0; j < a.cols; j++) {
        double complex kept = get(a, i, j);
        put(a, i, j, get(a, other, j));
        put(a, other, j, kept);
    }
}

static double magnitude(double complex x) { return fabs(creal(x)) + fabs(cimag(x)); }

static void run_getrf(void *arguments) {
    const job *w = arguments;
    matrix a = w->a;
    *w->info = 0;
    for (int k = 0; k < a.rows && k < a.cols; k++) {
        int best = k;
        for (int i = k + 1; i < a.rows; i++)
            if (magnitude(get(a, i, k)) > magnitude(get(a, best, k))) best = i;
        w->pivots[k] = best + 1;
        swap_rows(a, k, best);
        if (get(a, k, k) == 0) {
            *w->info = *w->info ? *w->info : k + 1;
            continue;
        }
        for (int i = k + 1; i < a.rows; i++) {
            put(a, i, k, get(a, i, k) / get(a, k, k));
            for (int j = k + 1; j < a.cols; j++)
                put(a, i, j, get(a, i, j) - get(a, i, k) * get(a, k, j));
        }
    }
    spoil_workspace(w);
}

static int getrf(const char *call, char type, handle *library, int m, int n, device_address a,
                 int lda, device_address workspace, device_address pivots, device_address info) {
    int length = workspace_length(m, n);
    job work = {.a = device_matrix(call, type, a, m, n, lda),
                .workspace = device_matrix(call, type, workspace, length, 1, length),
                .pivots = standin_resolve(call, pivots, (size_t)(m < n ? m : n) * sizeof(int)),
                .info = standin_resolve(call, info, sizeof(int))};
    return launch(call, library, run_getrf, work);
}

static void run_laswp(void *arguments) {
    const job *w = arguments;
    for (int i = w->first - 1; i < w->last; i++) swap_rows(w->a, i, w->pivots[i] - 1);
}

static int laswp(const char *call, char type, handle *library, int n, device_address a, int lda,
                 int first, int last, device_address pivots, int increment) {
    REQUIRE(first >= 1 && last >= first && increment == 1);
    job work = {.a = device_matrix(call, type, a, last, n, lda),
                .pivots = standin_resolve(call, pivots, (size_t)last * sizeof(int)),
                .first = first,
                .last = last};
    return launch(call, library, run_laswp, work);
}

/* Turns column k into a Householder vector and returns its tau. */
static double complex make_reflector(matrix a, int k) {
    double complex head = get(a, k, k);
    double tail = 0;
    for (int i = k + 1; i < a.rows; i++) tail = hypot(tail, cabs(get(a, i, k)));
    if (tail == 0 && cimag(head) == 0) return 0;
    double beta = -copysign(hypot(tail, cabs(head)), creal(head));
    for (int i = k + 1; i < a.rows; i++) put(a, i, k, get(a, i, k) / (head - beta));
    put(a, k, k, beta);
    return (beta - head) / beta;
}

static void run_geqrf(void *arguments) {
    const job *w = arguments;
    matrix a = w->a;
    *w->info = 0;
    for (int k = 0; k < w->tau.cols; k++) {
        double complex tau = make_reflector(a, k);
        put(w->tau, 0, k, tau);
        for (int j = k + 1; j < a.cols; j++) {
            double complex along = get(a, k, j);
            for (int i = k + 1; i < a.rows; i++) along += conj(get(a, i, k)) * get(a, i, j);
            for (int i = k; i < a.rows; i++)
                put(a, i, j, get(a, i, j) - conj(tau) * along * (i == k ? 1 : get(a, i, k)));
        }
    }
    spoil_workspace(w);
}

static int geqrf(const char *call, char type, handle *library, int m, int n, device_address a,
                 int lda, device_address tau, device_address workspace, int length,
                 device_address info) {
    REQUIRE(length >= workspace_length(m, n));
    job work = {.a = device_matrix(call, type, a, m, n, lda),
                .tau = device_matrix(call, type, tau, 1, m < n ? m : n, 1),
                .workspace = device_matrix(call, type, workspace, length, 1, length),
                .info = standin_resolve(call, info, sizeof(int))};
    return launch(call, library, run_geqrf, work);
}

/* A NaN passes for positive, since cuSOLVER does not say that it stops there. */
static void run_potrf(void *arguments) {
    const job *w = arguments;
    matrix a = w->a;
    *w->info = 0;
    for (int j = 0; j < a.cols && *w->info == 0; j++)
        for (int i = j; i < a.rows; i++) {
            bool lower = w->uplo == LOWER;
            double complex rest = lower ? get(a, i, j) : get(a, j, i);
            for (int l = 0; l < j; l++)
                rest -=
                    lower ? get(a, i, l) * conj(get(a, j, l)) : conj(get(a, l, j)) * get(a, l, i);
            if (i == j && creal(rest) <= 0) {
                *w->info = j + 1;
                break;
            }
            put(a, lower ? i : j, lower ? j : i,
                i == j ? sqrt(creal(rest)) : rest / creal(get(a, j, j)));
        }
    spoil_workspace(w);
}

static matrix dense(int rows, int cols) {
    return (matrix){'Z', calloc((size_t)rows * cols, sizeof(double complex)), rows, cols, rows};
}

/* The part of a dense matrix from this entry on. */
static matrix corner(matrix a, int i, int j) {
    size_t offset = ((size_t)j * a.ld + i) * sizeof(double complex);
    return (matrix){'Z', a.data + offset, a.rows - i, a.cols - j, a.ld};
}

static double complex reflector_entry(matrix v, int i) { return i == 0 ? 1 : get(v, i, 0); }

/* C = (I - tau v v^H)^H C from the left, or C (I - tau v v^H) from the right. */
static void reflect(matrix v, double complex tau, bool left, matrix c) {
    for (int line = 0; line < (left ? c.cols : c.rows); line++) {
        double complex along = 0;
        for (int l = 0; l < v.rows; l++)
            along += left ? conj(tau * reflector_entry(v, l)) * get(c, l, line)
                          : get(c, line, l) * tau * reflector_entry(v, l);
        for (int l = 0; l < v.rows; l++) {
            int i = left ? l : line, j = left ? line : l;
            put(c, i, j,
                get(c, i, j) -
                    along * (left ? reflector_entry(v, l) : conj(reflector_entry(v, l))));
        }
    }
}

/* An upper triangle is a lower one with both indices reversed. */
static int seen(const job *w, int index, int length) {
    return w->uplo == LOWER ? index : length - 1 - index;
}

static void run_sytrd(void *arguments) {
    const job *w = arguments;
    int n = w->a.rows;
    matrix whole = dense(n, n);
    for (int j = 0; j < n; j++)
        for (int i = j; i < n; i++) {
            double complex entry = get(w->a, seen(w, i, n), seen(w, j, n));
            put(whole, j, i, conj(entry));
            put(whole, i, j, i == j ? creal(entry) : entry);
        }
    for (int k = 0; k < n; k++) {
        if (k + 1 < n) {
            matrix v = corner(whole, k + 1, k), rest = corner(whole, k + 1, k + 1);
            double complex tau = make_reflector(v, 0);
            reflect(v, tau, true, rest);
            reflect(v, tau, false, rest);
            put(w->tau, 0, seen(w, k, n - 1), tau);
            put(w->e, 0, seen(w, k, n - 1), get(v, 0, 0));
        }
        put(whole, k, k, creal(get(whole, k, k)));
        put(w->d, 0, seen(w, k, n), get(whole, k, k));
        for (int i = k; i < n; i++) put(w->a, seen(w, i, n), seen(w, k, n), get(whole, i, k));
    }
    *w->info = 0;
    free(whole.data);
    spoil_workspace(w);
}

/* The last tau on the right is left unwritten. */
static void run_gebrd(void *arguments) {
    const job *w = arguments;
    int m = w->a.rows, n = w->a.cols;
    matrix a = dense(m, n), row = dense(n, 1);
    for (int at = 0; at < m * n; at++) put(a, at % m, at / m, get(w->a, at % m, at / m));
    for (int k = 0; k < n; k++) {
        double complex tau = make_reflector(a, k);
        put(w->tau, 0, k, tau);
        put(w->d, 0, k, get(a, k, k));
        if (k + 1 == n) break;
        reflect(corner(a, k, k), tau, true, corner(a, k, k + 1));
        matrix v = corner(row, k + 1, 0);
        for (int j = 0; j < v.rows; j++) put(v, j, 0, conj(get(a, k, k + 1 + j)));
        tau = make_reflector(v, 0);
        reflect(v, tau, false, corner(a, k + 1, k + 1));
        for (int j = 0; j < v.rows; j++) put(a, k, k + 1 + j, conj(get(v, j, 0)));
        put(w->right_tau, 0, k, tau);
        put(w->e, 0, k, get(v, 0, 0));
    }
    for (int at = 0; at < m * n; at++) put(w->a, at % m, at / m, get(a, at % m, at / m));
    *w->info = 0;
    free(a.data);
    free(row.data);
    spoil_workspace(w);
}

/* What potrf and the reductions have in common. */
static job solver_job(const char *call, char type, int uplo, int m, int n, device_address a,
                      int lda, device_address workspace, int length, device_address info) {
    REQUIRE(m >= n && length >= workspace_length(m, n) && (uplo == LOWER || uplo == UPPER));
    return (job){.a = device_matrix(call, type, a, m, n, lda),
                 .workspace = device_matrix(call, type, workspace, length, 1, length),
                 .info = standin_resolve(call, info, sizeof(int)),
                 .uplo = uplo};
}

static job with_diagonals(const char *call, job work, device_address d, device_address e,
                          device_address tau, int taus) {
    char type = work.a.type, real = type == 'C' ? 'S' : type == 'Z' ? 'D' : type;
    work.d = device_matrix(call, real, d, 1, work.a.cols, 1);
    work.e = device_matrix(call, real, e, 1, work.a.cols - 1, 1);
    work.tau = device_matrix(call, type, tau, 1, taus, 1);
    return work;
}

int cusolverDnCreate(handle **created) { return standin_create_handle(__func__, created); }

int cusolverDnSetStream(handle *library, stream *queue) {
    return standin_set_stream(__func__, library, queue);
}

#define BUFFER_SIZE(name)                                                                          \
    int name(handle *h, int m, int n, device_address a, int lda, int *length) {                    \
        (void)a;                                                                                   \
        return buffer_size(__func__, h, m, n, lda, length);                                        \
    }

#define PRECISION(T, type, trd)                                                                    \
    int cusolverDn##T##potrf_bufferSize(handle *h, int uplo, int n, device_address a, int lda,     \
                                        int *length) {                                             \
        (void)uplo, (void)a;                                                                       \
        return buffer_size(__func__, h, n, n, lda, length);                                        \
    }                                                                                              \
    int cusolverDn##T##potrf(handle *h, int uplo, int n, device_address a, int lda,                \
                             device_address workspace, int length, device_address info) {          \
        return launch(__func__, h, run_potrf,                                                      \
                      solver_job(__func__, type, uplo, n, n, a, lda, workspace, length, info));    \
    }                                                                                              \
    int cusolverDn##T##trd##_bufferSize(handle *h, int uplo, int n, device_address a, int lda,     \
                                        device_address d, device_address e, device_address tau,    \
                                        int *length) {                                             \
        (void)uplo, (void)a, (void)d, (void)e, (void)tau;                                          \
        return buffer_size(__func__, h, n, n, lda, length);                                        \
    }                                                                                              \
    int cusolverDn##T##trd(handle *h, int uplo, int n, device_address a, int lda,                  \
                           device_address d, device_address e, device_address tau,                 \
                           device_address workspace, int length, device_address info) {            \
        job work = solver_job(__func__, type, uplo, n, n, a, lda, workspace, length, info);        \
        return launch(__func__, h, run_sytrd, with_diagonals(__func__, work, d, e, tau, n - 1));   \
    }                                                                                              \
    int cusolverDn##T##gebrd_bufferSize(handle *h, int m, int n, int *length) {                    \
        return buffer_size(__func__, h, m, n, m, length);                                          \
    }                                                                                              \
    int cusolverDn##T##gebrd(handle *h, int m, int n, device_address a, int lda, device_address d, \
                             device_address e, device_address left, device_address right,          \
                             device_address workspace, int length, device_address info) {          \
        job work = solver_job(__func__, type, UPPER, m, n, a, lda, workspace, length, info);       \
        work.right_tau = device_matrix(__func__, type, right, 1, n, 1);                            \
        return launch(__func__, h, run_gebrd, with_diagonals(__func__, work, d, e, left, n));      \
    }                                                                                              \
    BUFFER_SIZE(cusolverDn##T##getrf_bufferSize)                                                   \
    BUFFER_SIZE(cusolverDn##T##geqrf_bufferSize)                                                   \
    int cusolverDn##T##getrf(handle *h, int m, int n, device_address a, int lda,                   \
                             device_address workspace, device_address pivots,                      \
                             device_address info) {                                                \
        return getrf(__func__, type, h, m, n, a, lda, workspace, pivots, info);                    \
    }                                                                                              \
    int cusolverDn##T##laswp(handle *h, int n, device_address a, int lda, int first, int last,     \
                             device_address pivots, int increment) {                               \
        return laswp(__func__, type, h, n, a, lda, first, last, pivots, increment);                \
    }                                                                                              \
    int cusolverDn##T##geqrf(handle *h, int m, int n, device_address a, int lda,                   \
                             device_address tau, device_address workspace, int length,             \
                             device_address info) {                                                \
        return geqrf(__func__, type, h, m, n, a, lda, tau, workspace, length, info);               \
    }

PRECISION(S, 'S', sytrd)
PRECISION(D, 'D', sytrd)
PRECISION(C, 'C', hetrd)
PRECISION(Z, 'Z', hetrd)
