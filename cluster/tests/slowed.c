/* Times both forms of Schwarz iteration while the last rank sleeps after each of its sweeps. */
#include "stencil.h"
#include <unistd.h>

static int sleep_a_little(void *microseconds, int sweep, double residual) {
    (void)sweep, (void)residual;
    return usleep(*(int *)microseconds);
}

int main(void) {
    enum { SIDE = 64 };
    start();
    part own = stencil(SIDE, SIDE * SIDE * rank / ranks, SIDE * SIDE * (rank + 1) / ranks, 0);
    /* The plain Laplacian, in which every subdomain waits on the others. */
    for (int i = 0; i < own.rows; i++) own.values[own.starts[i]] = 4, own.b[i] = 1;
    int delay = 1000, preconds[] = {CEL_PRECOND_ILU0, CEL_PRECOND_AMG};
    for (int i = 0; i < 2; i++) {
        for (int timing = CEL_MPI_SYNC; timing <= CEL_MPI_ASYNC; timing++) {
            cel_options options = {.precond = preconds[i], .tolerance = 1e-6};
            cel_mpi_solver *solver;
            cel_result result;
            OK(create(own, options, (cel_mpi_options){.schwarz = timing}, &solver));
            if (rank == ranks - 1) OK(cel_mpi_solver_set_monitor(solver, sleep_a_little, &delay));
            OK(cel_mpi_solver_solve(solver, own.b, own.x, &result));
            if (rank == 0)
                printf("%s %s: %d sweeps of the slowest rank, %.3f s\n", i ? "amg" : "ilu0",
                       timing == CEL_MPI_SYNC ? "sync" : "async", result.iterations,
                       result.solve_seconds);
            OK(cel_mpi_solver_free(solver));
        }
    }
    return finish();
}
