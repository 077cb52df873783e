/* factor cholmod|mumps FILE: prints the seconds that a peer takes to analyse, factor and solve. */
#include <dmumps_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <suitesparse/cholmod.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int with_cholmod(cholmod_triplet *entries, cholmod_dense *b, cholmod_common *common) {
    cholmod_sparse *a = cholmod_triplet_to_sparse(entries, 0, common);
    cholmod_factor *factor = cholmod_analyze(a, common);
    cholmod_factorize(a, factor, common);
    return common->status == CHOLMOD_OK && cholmod_solve(CHOLMOD_A, factor, b, common);
}

static int with_mumps(cholmod_triplet *entries, cholmod_dense *b, int is_definite) {
    const int whole_world = -987654, start = -1, all_phases = 6;
    DMUMPS_STRUC_C mumps = {.par = 1, .job = start, .comm_fortran = whole_world};
    mumps.sym = !entries->stype ? 0 : is_definite ? 1 : 2;
    dmumps_c(&mumps);
    mumps.icntl[2] = 0;    /* no report */
    mumps.icntl[13] = 100; /* room for delayed pivots, in percent */
    mumps.n = entries->nrow, mumps.nnz = entries->nnz, mumps.job = all_phases;
    mumps.irn = entries->i, mumps.jcn = entries->j, mumps.a = entries->x, mumps.rhs = b->x;
    for (size_t at = 0; at < entries->nnz; at++) mumps.irn[at]++, mumps.jcn[at]++;
    dmumps_c(&mumps);
    return mumps.infog[0] >= 0;
}

int main(int count, char **arguments) {
    cholmod_common common;
    cholmod_start(&common);
    FILE *file = count == 3 ? fopen(arguments[2], "r") : NULL;
    cholmod_triplet *entries = file ? cholmod_read_triplet(file, &common) : NULL;
    if (!entries) return 2;
    cholmod_dense *b = cholmod_ones(entries->nrow, 1, CHOLMOD_REAL, &common);
    const double start = now();
    if (!strcmp(arguments[1], "cholmod")
            ? !with_cholmod(entries, b, &common)
            : !with_mumps(entries, b, !!strstr(arguments[2], "definite")))
        return 1;
    printf("%f\n", now() - start);
}
