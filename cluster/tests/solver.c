/* The spread solvers beside libtenon.so's own, with uneven shares, and with a rank that has none.
 */
#include "stencil.h"

enum { SIDE = 50, ORDER = SIDE * SIDE };
static const cel_options jacobi_cg = {.method = CEL_METHOD_CG, .precond = CEL_PRECOND_JACOBI};
static const cel_mpi_options plain;
/* The rank without rows, or -1. */
static int empty;

static part share(double drift) {
    int parts = ranks - (empty >= 0), before = rank - (empty >= 0 && rank > empty);
    int after = before + (rank != empty), total = parts * (parts + 1);
    return stencil(SIDE, ORDER * before * (before + 1) / total, ORDER * after * (after + 1) / total,
                   drift);
}

/* Solves on one rank and on all, and gives the ratio of the iterations. */
static double compare(double drift, cel_options options, cel_mpi_options spreading) {
    part whole = stencil(SIDE, 0, ORDER, drift), own = share(drift);
    cel_result alone, result;
    cel_mpi_solver *solver;
    int is_cg = drift == 0 && options.method != CEL_METHOD_GMRES, halo;
    OK((is_cg ? cel_cg : cel_gmres)(ORDER, whole.starts, whole.columns, whole.values, 0, whole.b,
                                    whole.x, &options, &alone));
    OK(create(own, options, spreading, &solver));
    OK(cel_mpi_solver_solve(solver, own.b, own.x, &result));
    for (int i = 0; i < own.rows; i++) CHECK(fabs(own.x[i] - whole.x[own.first + i]) < 2e-5);
    CHECK(result.relative_residual <= 1e-8 && result.precond == alone.precond);
    OK(cel_mpi_solver_choices(solver, &halo, NULL));
    CHECK(spreading.halo ? halo == spreading.halo : halo >= 1 && halo <= 4);
    OK(cel_mpi_solver_free(solver));
    free_part(whole), free_part(own);
    return (double)result.iterations / alone.iterations;
}

static void methods(void) {
    for (int halo = 0; halo <= CEL_MPI_IBCAST; halo++)
        CHECK(fabs(compare(0, jacobi_cg, (cel_mpi_options){.halo = halo}) - 1) <= 0.02);
    cel_options options = jacobi_cg;
    options.method = CEL_METHOD_PIPELINED_CG;
    for (int reduction = CEL_MPI_BLOCKING; reduction <= CEL_MPI_NON_BLOCKING; reduction++)
        CHECK(fabs(compare(0, options, (cel_mpi_options){.reduction = reduction}) - 1) <= 0.02);
    options.method = CEL_METHOD_BICGSTAB;
    CHECK(compare(0.3, options, plain) < 1);
    for (int precond = CEL_PRECOND_BLOCK_JACOBI; precond <= CEL_PRECOND_AMG; precond++)
        for (int drifts = 0; drifts < 2; drifts++)
            CHECK(compare(0.3 * drifts, (cel_options){.precond = precond}, plain) <= 1.6);
    for (int timing = CEL_MPI_SYNC; timing <= CEL_MPI_ASYNC; timing++)
        compare(0.3, (cel_options){.precond = CEL_PRECOND_AMG},
                (cel_mpi_options){.schwarz = timing, .overlap = timing});
}

static void pure_mpi(void) {
    for (int size = CEL_MPI_WHOLE_NODE; size <= 2; size += 3) {
        part own = share(0);
        cel_mpi_solver *solver;
        cel_result result;
        cel_counter counters[ranks];
        int masters, step = size > 0 ? size : ranks;
        double history[1000];
        OK(create(own, (cel_options){0}, (cel_mpi_options){.ranks_per_master = size}, &solver));
        for (int i = 0; i < own.rows; i++) own.x[i] = 1;
        OK(cel_mpi_solver_set_near_null(solver, 1, own.x));
        memcpy(own.x, own.b, own.rows * sizeof *own.x);
        OK(cel_mpi_solver_solve(solver, own.x, own.x, &result));
        check_solution(own);
        CHECK(result.method == CEL_METHOD_CG && result.precond == CEL_PRECOND_AMG);
        OK(cel_mpi_solver_history(solver, 1000, history));
        CHECK(history[result.iterations] == result.relative_residual && isnan(history[999]));
        OK(cel_mpi_solver_choices(solver, NULL, &masters));
        CHECK(masters == (ranks + step - 1) / step);
        OK(cel_mpi_solver_counters(solver, CEL_PHASE_PRODUCT, counters));
        for (int other = 0; other < ranks; other++)
            CHECK((counters[other].calls > 0) == (other % step == 0));
        OK(cel_mpi_solver_free(solver));
        free_part(own);
    }
}

static int stop_at_third(void *solver, int iteration, double residual) {
    CHECK(residual > 0);
    FAILS(cel_mpi_solver_free(solver), CEL_BAD_ARGUMENT, "monitor");
    return iteration == 3;
}

/* Only the rank with the last rows is at fault. */
static void errors(cel_mpi_options spreading) {
    part own = share(0);
    int is_faulty = own.rows > 0 && own.first + own.rows == ORDER;
    int entry = is_faulty ? own.starts[own.rows - 1] : 0, spare_column = 0;
    double spare = 0, *diagonal = is_faulty ? own.values + entry : &spare, before = *diagonal;
    int *column = is_faulty ? own.columns + entry : &spare_column;
    cel_options options = {.precond = CEL_PRECOND_JACOBI};
    cel_mpi_solver *solver;

    *column = ORDER;
    FAILS(create(own, options, spreading, &solver), CEL_BAD_INDEX, "column index 2500");
    CHECK(!solver);
    *column = ORDER - 1, *diagonal = NAN;
    FAILS(create(own, options, spreading, &solver), CEL_NOT_FINITE, "row 2500 ");
    *column = 0;
    FAILS(create(own, options, spreading, &solver), CEL_NOT_FINITE, "row 2500 ");
    *column = ORDER - 1, *diagonal = 0;
    int status = create(own, options, spreading, &solver);
    FAILS(status ? status : cel_mpi_solver_solve(solver, own.b, own.x, NULL), CEL_ZERO_DIAGONAL,
          "row 2500 ");
    OK(cel_mpi_solver_free(solver));
    *diagonal = before;
    FAILS(create(own, (cel_options){.method = 9 * is_faulty}, spreading, &solver), CEL_BAD_ARGUMENT,
          "method");
    if (ranks > 1)
        FAILS(create(own, (cel_options){.restart = 1 + is_faulty}, spreading, &solver),
              CEL_BAD_ARGUMENT, "differ");

    OK(create(own, options, spreading, &solver));
    FAILS(cel_mpi_solver_solve(solver, is_faulty ? NULL : own.b, own.x, NULL), CEL_BAD_ARGUMENT,
          "b is null");
    FAILS(cel_mpi_solver_solve_f(solver, NULL, NULL, NULL), CEL_BAD_ARGUMENT, "precision");
    FAILS(cel_mpi_solver_set_near_null(solver, -is_faulty, NULL), CEL_BAD_ARGUMENT, "count");
    if (spreading.ranks_per_master ? rank == 0 : is_faulty)
        OK(cel_mpi_solver_set_monitor(solver, stop_at_third, solver));
    FAILS(cel_mpi_solver_solve(solver, own.b, own.x, NULL), CEL_STOPPED, "stopped");
    if (is_faulty) own.b[0] = INFINITY;
    FAILS(cel_mpi_solver_solve(solver, own.b, own.x, NULL), CEL_NOT_FINITE, "right-hand side");
    OK(cel_mpi_solver_free(solver));
    free_part(own);
}

/* Equal blocks on all ranks, and couplings that would cancel if their test vectors were equal. */
static void asymmetry_between_ranks(void) {
    enum { ROWS = 4 };
    int64_t starts[ROWS + 1] = {1}, columns[2 * ROWS];
    float values[2 * ROWS], b[ROWS], x[ROWS], coupling = 1.0f + (float)rank;
    for (int i = 0; i < ROWS; i++) {
        starts[i + 1] = 2 * i + 3, b[i] = 9 + coupling;
        columns[2 * i] = 1 + rank * ROWS + i, values[2 * i] = 9;
        columns[2 * i + 1] = 1 + (rank + 1) % ranks * ROWS + i, values[2 * i + 1] = coupling;
    }
    cel_mpi_solver *solver;
    cel_result result;
    OK(cel_mpi_solver_create_f_64(group, ROWS, starts, columns, values, 1, NULL, NULL, &solver));
    OK(cel_mpi_solver_solve_f(solver, b, x, &result));
    CHECK(result.method == (ranks > 1 ? CEL_METHOD_GMRES : CEL_METHOD_CG));
    for (int i = 0; i < ROWS; i++) CHECK(fabsf(x[i] - 1) < 1e-3);
    OK(cel_mpi_solver_free(solver));
}

int main(void) {
    start();
    /* The first rank of two, the middle one of three, and the last of four. */
    int empties[] = {-1, ranks == 4 ? 3 : ranks - 2};
    for (int round = 0; round < 1 + (ranks > 1); round++) {
        empty = empties[round];
        methods();
        pure_mpi();
        errors(plain);
        errors((cel_mpi_options){.ranks_per_master = 2});
        errors((cel_mpi_options){.schwarz = CEL_MPI_ASYNC});
    }
    asymmetry_between_ranks();
    return finish();
}
