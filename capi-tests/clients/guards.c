/* The reference's eigenvalue routines refuse NaN and infinity, and never ask for too little room.
 */
#include <lapacke.h>
#include <math.h>
#include <tenon/lapack.h>

#include "expect.h"

#define INT(value) (&(lapack_int){value})

enum { N = 5, ROOM = 4000 };

static double a[2 * N * N], b[N * N], w[2 * N], wi[N], beta[N], z[2 * N * N], work[ROOM];
static lapack_int iwork[ROOM], count, info;

/* The first matrix is ones but for one entry, and the second is the identity. */
static void prepare(int at, double value) {
    for (int i = 0; i < 2 * N * N; i++) a[i] = i == at ? value : 1;
    for (int i = 0; i < N * N; i++) b[i] = i % (N + 1) == 0;
    w[0] = w[N - 1] = 0, count = 7;
}

static void geev(void) {
    dgeev_("N", "V", INT(N), a, INT(N), w, wi, z, INT(1), z, INT(N), work, INT(ROOM), &info);
}

static void gees(void) {
    dgees_("V", "N", NULL, INT(N), a, INT(N), &count, w, wi, z, INT(N), work, INT(ROOM), iwork,
           &info);
}

static void ggev_with_bad_b(void) {
    dggev_("N", "N", INT(N), b, INT(N), a, INT(N), w, wi, beta, z, INT(1), z, INT(1), work,
           INT(ROOM), &info);
}

static void gelss(void) {
    dgelss_(INT(N), INT(N), INT(1), a, INT(N), b, INT(N), w, &(double){-1}, &count, work, INT(ROOM),
            &info);
}

static void sygv_upper(void) {
    dsygv_(INT(1), "N", "U", INT(N), a, INT(N), b, INT(N), w, work, INT(ROOM), &info);
}

static void spev_lower(void) { dspev_("N", "L", INT(N), a, w, z, INT(1), work, &info); }

static void sbev_upper(void) {
    dsbev_("N", "u", INT(N), INT(1), a, INT(3), w, z, INT(1), work, &info);
}

static void stemr(void) {
    dstemr_("V", "A", INT(N), a + N, a, w, w, INT(0), INT(0), &count, w, z, INT(N), INT(N), iwork,
            INT(0), work, INT(ROOM), iwork + 2 * N, INT(ROOM - 2 * N), &info);
}

static void hpev_upper(void) {
    zhpev_("N", "U", INT(N), (void *)a, w, (void *)z, INT(1), (void *)work, work + ROOM / 2, &info);
}

static void geev_through_lapacke(void) {
    info = LAPACKE_zgeev_work(LAPACK_COL_MAJOR, 'N', 'N', N, (void *)a, N, (void *)w, NULL, 1, NULL,
                              1, (void *)work, ROOM / 4, work + ROOM / 2);
}

static void bad_numbers(double bad) {
    /* Each with an entry that it reads, and one that it must not. */
    const struct {
        void (*call)(void);
        int used, unused;
    } cases[] = {
        {geev, N * N - 1, N * N}, {gees, 1, N * N},     {ggev_with_bad_b, N, N * N},
        {gelss, 7, N * N},        {sygv_upper, N, 1},   {spev_lower, 14, 15},
        {sbev_upper, 3, 0},       {sbev_upper, 13, 2},  {stemr, N - 2, N - 1},
        {hpev_upper, 3, 5},       {hpev_upper, 28, 29}, {geev_through_lapacke, 2 * N * N - 1, -1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        prepare(cases[i].used, bad);
        cases[i].call();
        EXPECT(info == N || (cases[i].call == gees && isinf(bad) && info == 0));
        EXPECT(cases[i].call == stemr ? count == 0 : isnan(w[0]) && isnan(w[N - 1]));
        prepare(cases[i].unused, bad);
        cases[i].call();
        EXPECT(info == 0 && !isnan(w[0]));
    }
}

/* Half of these sizes have their nearest single-precision number below them. */
static void large_queries(void) {
    float real[2], complex_parts[2], none[2];
    for (lapack_int n = 5000; n < 5020; n++) {
        double least = 1 + 6.0 * n + 1.0 * n * n;
        sspevd_("V", "U", &n, none, none, none, &n, real, INT(-1), iwork, INT(-1), &info);
        EXPECT(info == 0 && real[0] >= least && real[0] <= least * 1.000001);
        chbevd_("V", "U", &n, INT(0), (void *)none, INT(1), none, (void *)none, &n,
                (void *)complex_parts, INT(-1), real, INT(-1), iwork, INT(-1), &info);
        EXPECT(info == 0 && complex_parts[0] >= 2.0 * n * n &&
               real[0] >= 1 + 5.0 * n + 2.0 * n * n);
        sgeevx_("B", "V", "V", "B", &n, none, &n, none, none, none, &n, none, &n, &count, &count,
                none, none, none, none, real, INT(-1), iwork, &info);
        EXPECT(info == 0 && real[0] >= least - 1);
    }
    sspevd_("V", "U", INT(10), none, none, none, INT(10), real, INT(-1), iwork, INT(-1), &info);
    EXPECT(real[0] == 161);
}

int main(void) {
    bad_numbers(NAN);
    bad_numbers(-INFINITY);
    large_queries();
    return 0;
}
