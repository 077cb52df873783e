/* The functions of LAPACKE that wrap no routine. Programs reach most of them by lapacke_utils.h. */
#include "call.h"

#define EXPORT(name) SYMBOL(LAPACKE_##name)

void FORTRAN(ilaver)(lapack_int *major, lapack_int *minor, lapack_int *patch);

void EXPORT(ilaver)(lapack_int *major, lapack_int *minor, lapack_int *patch) {
    FORTRAN(ilaver)(major, minor, patch);
}

int EXPORT(get_nancheck)(void) { return nancheck_is_on(); }
void EXPORT(set_nancheck)(int flag) { nancheck = flag != 0; }
void EXPORT(xerbla)(const char *name, lapack_int info) { print_complaint(name, info); }
lapack_int EXPORT(lsame)(char a, char b) { return capital(a) == capital(b); }

float _Complex SYMBOL(lapack_make_complex_float)(float re, float im) {
    return __builtin_complex(re, im);
}

double _Complex SYMBOL(lapack_make_complex_double)(double re, double im) {
    return __builtin_complex(re, im);
}

static bool is_layout(int layout) { return layout == ROW_MAJOR || layout == COLUMN_MAJOR; }

/* Leaves out what a leading dimension has no room for. */
static shape fitted(shape s, bool row_major, extent lead) {
    return s.storage != FULL ? s : row_major ? in_columns(0, lead, s) : in_rows(0, lead, s);
}

static bool check(char type, int layout, shape s, const void *data, extent lead) {
    const array a = {(void *)data, lead, type, layout == ROW_MAJOR};
    s = fitted(s, a.row_major, lead);
    return is_layout(layout) && has_nan(&s, &a);
}

static void turn(char type, int layout, shape s, const void *in, extent ldin, void *out,
                 extent ldout) {
    const array from = {(void *)in, ldin, type, layout == ROW_MAJOR};
    const array to = {out, ldout, type, !from.row_major};
    s = fitted(fitted(s, from.row_major, ldin), to.row_major, ldout);
    if (is_layout(layout)) transpose(&s, &from, &to);
}

/* Backwards, the triangle lies in the last rows and columns. */
static shape directed_trapezoid(char direct, char uplo, char diag, extent m, extent n) {
    shape s = trapezoid(uplo, diag, m, n);
    if (direct == 'B') s.difference = (span){s.difference.first + n - m, s.difference.end + n - m};
    return direct == 'F' || direct == 'B' ? s : general(0, 0);
}

#define LIST(...) __VA_ARGS__
#define UPLO capital(uplo)
#define DIAG capital(diag)

#define IN_FULL(type, kind, parameters, shape)                                                     \
    lapack_int EXPORT(type##kind##_nancheck)(int layout, LIST parameters, const void *a,           \
                                             lapack_int lda) {                                     \
        return check(*#type, layout, shape, a, lda);                                               \
    }                                                                                              \
    void EXPORT(type##kind##_trans)(int layout, LIST parameters, const void *in, lapack_int ldin,  \
                                    void *out, lapack_int ldout) {                                 \
        turn(*#type, layout, shape, in, ldin, out, ldout);                                         \
    }

#define PACKED_TRANS(type, kind, parameters, shape)                                                \
    void EXPORT(type##kind##_trans)(int layout, LIST parameters, const void *in, void *out) {      \
        turn(*#type, layout, shape, in, 0, out, 0);                                                \
    }

/* A unit diagonal is left out, so the check depends on the layout. */
#define TRIANGULAR_PACKED(type, kind, parameters, shape)                                           \
    PACKED_TRANS(type, kind, parameters, shape)                                                    \
    lapack_int EXPORT(type##kind##_nancheck)(int layout, LIST parameters, const void *a) {         \
        return check(*#type, layout, shape, a, 0);                                                 \
    }

#define SYMMETRIC_PACKED(type, kind, parameters, shape)                                            \
    PACKED_TRANS(type, kind, parameters, shape)                                                    \
    lapack_int EXPORT(type##kind##_nancheck)(lapack_int n, const void *a) {                        \
        return check(*#type, COLUMN_MAJOR, packed(triangle('U', n)), a, 0);                        \
    }

#define TRIANGLE(type, kind) IN_FULL(type, kind, (char uplo, lapack_int n), triangle(UPLO, n))
#define HALF_BAND(type, kind)                                                                      \
    IN_FULL(type, kind, (char uplo, lapack_int n, lapack_int kd), half_band(UPLO, n, kd))
#define PACKED_TRIANGLE(type, kind)                                                                \
    SYMMETRIC_PACKED(type, kind, (char uplo, lapack_int n), packed(triangle(UPLO, n)))

#define EVERY_TYPE(type, real)                                                                     \
    IN_FULL(type, ge, (lapack_int m, lapack_int n), general(m, n))                                 \
    IN_FULL(type, gg, (lapack_int m, lapack_int n), general(m, n))                                 \
    IN_FULL(type, hs, (lapack_int n), over(n, n, -1))                                              \
    IN_FULL(type, gb, (lapack_int m, lapack_int n, lapack_int kl, lapack_int ku),                  \
            band(m, n, kl, ku))                                                                    \
    IN_FULL(type, tr, (char uplo, char diag, lapack_int n), trapezoid(UPLO, DIAG, n, n))           \
    IN_FULL(type, tb, (char uplo, char diag, lapack_int n, lapack_int kd),                         \
            triangular_band(UPLO, DIAG, n, kd))                                                    \
    IN_FULL(type, tz, (char direct, char uplo, char diag, lapack_int m, lapack_int n),             \
            directed_trapezoid(capital(direct), UPLO, DIAG, m, n))                                 \
    TRIANGLE(type, po)                                                                             \
    TRIANGLE(type, sy)                                                                             \
    HALF_BAND(type, pb)                                                                            \
    PACKED_TRIANGLE(type, pp)                                                                      \
    PACKED_TRIANGLE(type, sp)                                                                      \
    SYMMETRIC_PACKED(type, pf, (char transr, char uplo, lapack_int n),                             \
                     rfp(capital(transr), UPLO, 'N', n))                                           \
    TRIANGULAR_PACKED(type, tp, (char uplo, char diag, lapack_int n),                              \
                      packed(trapezoid(UPLO, DIAG, n, n)))                                         \
    TRIANGULAR_PACKED(type, tf, (char transr, char uplo, char diag, lapack_int n),                 \
                      rfp(capital(transr), UPLO, DIAG, n))                                         \
    lapack_int EXPORT(type##_nancheck)(lapack_int n, const void *x, lapack_int incx) {             \
        return check(*#type, COLUMN_MAJOR, strided(n, incx), x, 0);                                \
    }                                                                                              \
    lapack_int EXPORT(type##gt_nancheck)(lapack_int n, const void *dl, const void *d,              \
                                         const void *du) {                                         \
        return run_has_nan(*#type, dl, n - 1) || run_has_nan(*#type, d, n) ||                      \
               run_has_nan(*#type, du, n - 1);                                                     \
    }                                                                                              \
    lapack_int EXPORT(type##pt_nancheck)(lapack_int n, const void *d, const void *e) {             \
        return run_has_nan(*#real, d, n) || run_has_nan(*#type, e, n - 1);                         \
    }                                                                                              \
    lapack_int EXPORT(type##st_nancheck)(lapack_int n, const void *d, const void *e) {             \
        return run_has_nan(*#type, d, n) || run_has_nan(*#type, e, n - 1);                         \
    }

#define REAL_TYPE(type) EVERY_TYPE(type, type) HALF_BAND(type, sb)
#define COMPLEX_TYPE(type, real)                                                                   \
    EVERY_TYPE(type, real) TRIANGLE(type, he) HALF_BAND(type, hb) PACKED_TRIANGLE(type, hp)

REAL_TYPE(s)
REAL_TYPE(d)
COMPLEX_TYPE(c, s)
COMPLEX_TYPE(z, d)
