/* cel.h in one precision (-DSINGLE) and index width (-DTENON_ILP64). */
#include "expect.h"

#include <cel.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#ifdef SINGLE
typedef float real;
#define CEL(name) cel_##name##_f
#define CLOSE 1e-3
#else
typedef double real;
#define CEL(name) cel_##name
#define CLOSE 1e-7
#endif

typedef CEL(matrix) Matrix;
typedef CEL(solver) Solver;

#define OK(call) EXPECT((call) == CEL_SUCCESS)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(cel_last_error(), words))

/* [4 1 0; 1 3 1; 0 1 2], from 1, out of order and with its first entry in two parts. */
static const tenon_int starts[] = {1, 4, 7, 9}, rows[] = {1, 1, 1, 2, 2, 2, 3, 3};
static const tenon_int columns[] = {2, 1, 1, 3, 1, 2, 2, 3};
static const real values[] = {1, 3, 1, 1, 1, 3, 1, 2}, exact[] = {1, 2, 3}, b[] = {6, 10, 8};

static int is_solution(const real *x, double factor) {
    return fabs(x[0] - factor) + fabs(x[1] - 2 * factor) + fabs(x[2] - 3 * factor) < CLOSE;
}

static Matrix *small(void) {
    Matrix *matrix;
    OK(CEL(matrix_from_crs)(3, 3, starts, columns, values, 1, &matrix));
    return matrix;
}

static void expect_solves(Solver *solver, double factor) {
    real x[3];
    OK(CEL(solver_solve)(solver, b, x, NULL));
    EXPECT(is_solution(x, factor));
}

static void expect_small(Matrix *matrix) {
    tenon_int height, width;
    int64_t entries;
    real y[] = {1, 2, 3};
    OK(CEL(matrix_sizes)(matrix, &height, &width, &entries));
    EXPECT(height == 3 && width == 3 && entries == 7);
    OK(CEL(matrix_multiply)(matrix, y, y));
    EXPECT_ARRAY(real, y, 6, 10, 8);
    OK(CEL(matrix_free)(matrix));
}

static void every_source_gives_the_matrix(void) {
    Matrix *matrix = small();
    OK(CEL(matrix_write)("small.mtx.gz", matrix));
    expect_small(matrix);
    OK(CEL(matrix_read)("small.mtx.gz", &matrix));
    expect_small(matrix);
    OK(CEL(matrix_from_coo)(3, 3, 8, rows, columns, values, 1, &matrix));
    expect_small(matrix);
    OK(CEL(matrix_create)(3, 3, 0, &matrix));
    for (int at = 7; at >= 0; at--)
        OK(CEL(matrix_add_row)(matrix, rows[at] - 1, 1, &(tenon_int){columns[at] - 1},
                               values + at));
    FAILS(CEL(matrix_add_row)(matrix, 0, 2, (tenon_int[]){0, 3}, values), CEL_BAD_INDEX, "index 3");
    expect_small(matrix);

    real x[3];
    OK(CEL(vector_write)("exact.mtx", 3, exact));
    OK(CEL(vector_read)("exact.mtx", 3, x));
    FAILS(CEL(vector_read)("exact.mtx", 2, x), CEL_BAD_FILE, "exact.mtx: it is 3 by 1");
    EXPECT_ARRAY(real, x, 1, 2, 3);
    FAILS(CEL(matrix_read)("absent.mtx", &matrix), CEL_IO_ERROR, "absent.mtx: ");
    EXPECT(matrix == NULL);
}

static void a_full_disk_leaves_the_old_files(void) {
    Matrix *matrix = small();
    real x[3];
    OK(CEL(matrix_write)("old.mtx", matrix));
    OK(CEL(vector_write)("old-x.mtx", 3, exact));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, usual.rlim_max});
    FAILS(CEL(matrix_write)("old.mtx", matrix), CEL_IO_ERROR, "File too large");
    FAILS(CEL(vector_write)("old-x.mtx", 3, b), CEL_IO_ERROR, "File too large");
    setrlimit(RLIMIT_FSIZE, &usual);
    OK(CEL(matrix_free)(matrix));
    OK(CEL(matrix_read)("old.mtx", &matrix));
    expect_small(matrix);
    OK(CEL(vector_read)("old-x.mtx", 3, x));
    EXPECT_ARRAY(real, x, 1, 2, 3);
}

static void every_choice_solves(void) {
    Matrix *matrix = small();
    for (int choice = 0; choice < 4 * 5 * 4; choice++) {
        const cel_options options = {.method = choice % 4 + 1,
                                     .precond = choice / 4 % 5 + 1,
                                     .format = choice / 20 + 1,
                                     .scale = choice % 3,
                                     .pin_threads = choice == 7};
        Solver *solver;
        cel_result result;
        real x[] = {6, 10, 8};
        OK(CEL(solver_create)(matrix, &options, &solver));
        OK(CEL(solver_solve)(solver, x, x, &result));
        EXPECT(is_solution(x, 1) && result.method == options.method);
        EXPECT(result.precond == options.precond && result.format == options.format);
        CEL(solver_free)(solver);
    }
    CEL(matrix_free)(matrix);

    cel_result result;
    real x[3];
    OK(CEL(cg)(3, starts, columns, values, 1, b, x, NULL, &result));
    EXPECT(is_solution(x, 1) && result.method == CEL_METHOD_CG && result.iterations == 3);
    OK(CEL(gmres)(3, starts, columns, values, 1, b, x, &(cel_options){.use_guess = 1}, &result));
    EXPECT(result.method == CEL_METHOD_GMRES && result.iterations == 0);
    OK(CEL(gmres)(3, starts, columns, values, 1, (real[3]){0}, x, NULL, NULL));
    EXPECT_ARRAY(real, x, 0, 0, 0);
    OK(CEL(cg)(0, starts, NULL, NULL, 1, NULL, NULL, NULL, NULL));
}

static void a_solver_keeps_its_values_until_updated(void) {
    Matrix *matrix = small();
    Solver *solver;
    OK(CEL(solver_create)(matrix, NULL, &solver));
    OK(CEL(solver_set_near_null)(solver, 1, (real[]){1, 1, 1}));
    cel_result first, second;
    real x[3];
    OK(CEL(solver_solve)(solver, b, x, &first));
    OK(CEL(matrix_set_values)(matrix, 8, (real[]){2, 4, 4, 2, 2, 6, 2, 4}));
    OK(CEL(solver_solve)(solver, b, x, &second));
    EXPECT(is_solution(x, 1) && first.precond == CEL_PRECOND_AMG);
    EXPECT(first.setup_seconds > 0 && second.setup_seconds == 0 && second.solve_seconds > 0);
    OK(CEL(solver_update)(solver, matrix));
    expect_solves(solver, 0.5);

    OK(CEL(matrix_clear)(matrix));
    for (int at = 0; at < 8; at++)
        OK(CEL(matrix_add_row)(matrix, rows[at], 1, columns + at, values + at));
    FAILS(CEL(matrix_add_row)(matrix, 1, 2, (tenon_int[]){1, 3}, b), CEL_BAD_INDEX,
          "(1, 3) is not");
    FAILS(CEL(matrix_set_values)(matrix, 7, values), CEL_BAD_ARGUMENT, "8 entries, not 7");
    OK(CEL(solver_update)(solver, matrix));
    expect_small(matrix);
    expect_solves(solver, 1);
    CEL(solver_free)(solver);
}

/* Calls count down `*data`, and the one that finds zero stops the solver. */
static int multiply(void *data, const real *x, real *y) {
    y[0] = 4 * x[0] + x[1], y[1] = x[0] + 3 * x[1] + x[2], y[2] = x[1] + 2 * x[2];
    return (*(int *)data)-- == 0;
}

static int invert(void *data, const real *r, real *z) {
    z[0] = 5 * r[0] - 2 * r[1] + r[2], z[1] = -2 * r[0] + 8 * r[1] - 4 * r[2];
    z[2] = r[0] - 4 * r[1] + 11 * r[2];
    return (*(int *)data)-- == 0;
}

static int stop_at_two(void *solver, int iteration, double residual) {
    FAILS(CEL(solver_free)(solver), CEL_BAD_ARGUMENT, "in use");
    EXPECT(residual > 0 && residual < 1);
    return iteration == 2;
}

static void callbacks_solve_and_stop(void) {
    int products = 1, inverses = -1;
    Matrix *matrix;
    Solver *solver;
    cel_result result;
    real x[3];
    OK(CEL(matrix_from_callback)(3, multiply, &products, (real[]){4, 3, 2}, &matrix));
    FAILS(CEL(solver_create)(matrix, NULL, &solver), CEL_STOPPED, "callback");
    FAILS(CEL(matrix_clear)(matrix), CEL_BAD_ARGUMENT, "no entries");
    OK(CEL(solver_create)(matrix, NULL, &solver));
    CEL(matrix_free)(matrix);

    products = -1;
    OK(CEL(solver_solve)(solver, b, x, &result));
    EXPECT(is_solution(x, 1) && result.precond == CEL_PRECOND_JACOBI);
    cel_counter counter;
    OK(CEL(solver_counter)(solver, CEL_PHASE_PRODUCT, &counter));
    EXPECT(counter.calls == -1 - products && counter.seconds > 0);
    double history[5];
    OK(CEL(solver_history)(solver, 5, history));
    EXPECT(fabs(history[0] - 1) < CLOSE && history[3] == result.relative_residual);
    EXPECT(isnan(history[4]));

    OK(CEL(solver_set_monitor)(solver, stop_at_two, solver));
    EXPECT(CEL(solver_solve)(solver, b, x, &result) == CEL_STOPPED && result.iterations == 2);
    OK(CEL(solver_set_monitor)(solver, NULL, NULL));
    products = 2;
    EXPECT(CEL(solver_solve)(solver, b, x, NULL) == CEL_STOPPED && products == -1);
    EXPECT(isfinite(x[0] + x[1] + x[2]));
    OK(CEL(solver_solve)(solver, b, x, &result));
    EXPECT(is_solution(x, 1) && result.method == CEL_METHOD_CG);

    OK(CEL(solver_set_goal)(solver, 0, 1));
    FAILS(CEL(solver_solve)(solver, b, x, NULL), CEL_ITERATION_LIMIT, "limit of 1 ");
    OK(CEL(solver_set_preconditioner)(solver, invert, &inverses));
    expect_solves(solver, 1);
    inverses = 0;
    EXPECT(CEL(solver_solve)(solver, b, x, NULL) == CEL_STOPPED);
    CEL(solver_free)(solver);
}

/* Solves with a full matrix of order 2, for b = (1, 0). */
static int attempt(int method, int precond, const real *entries) {
    const tenon_int two_starts[] = {0, 2, 4}, two_columns[] = {0, 1, 0, 1};
    real x[2];
    return (method == CEL_METHOD_CG ? CEL(cg) : CEL(gmres))(
        2, two_starts, two_columns, entries, 0, (real[]){1, 0}, x,
        &(cel_options){.precond = precond}, NULL);
}

static void each_failure_has_its_status(void) {
    const int cg = CEL_METHOD_CG, gmres = CEL_METHOD_GMRES, none = CEL_PRECOND_NONE;
    FAILS(attempt(cg, 0, (real[]){1, 2, 2, 1}), CEL_INDEFINITE, "use GMRES");
    FAILS(attempt(cg, none, (real[]){1, 5, -5, 1}), CEL_NOT_SYMMETRIC, "not symmetric");
    FAILS(attempt(gmres, none, (real[]){0, 1, 0, 1}), CEL_BREAKDOWN, "GMRES broke down");
    FAILS(attempt(gmres, CEL_PRECOND_JACOBI, (real[]){1, 1, 1, 0}), CEL_ZERO_DIAGONAL, "row 2");
    EXPECT(cel_last_error_row() == 2);
    FAILS(attempt(gmres, CEL_PRECOND_ILU0, (real[]){1, 1, 1, 1}), CEL_ZERO_PIVOT, "row 2");
    FAILS(attempt(gmres, 0, (real[]){1, NAN, 1, 1}), CEL_NOT_FINITE, "row 1");
    EXPECT(cel_last_error_row() == 1);
    FAILS(attempt(cg, 6, values), CEL_BAD_ARGUMENT, "6 is not the code of a preconditioner");
    EXPECT(cel_last_error_row() == 0);
}

static void bad_arguments_are_named(void) {
    Matrix *matrix;
    Solver *solver;
    cel_result result;
    real x[] = {7, 7, 7};
    FAILS(CEL(cg)(3, starts, columns, values, 0, b, x, NULL, &result), CEL_BAD_INDEX, "base is 0");
    EXPECT(isnan(result.relative_residual) && x[0] == 7);
    FAILS(CEL(cg)(3, starts, columns, values, 2, b, x, NULL, NULL), CEL_BAD_ARGUMENT, "base is 2");
    FAILS(CEL(cg)(-3, starts, columns, values, 1, b, x, NULL, NULL), CEL_BAD_ARGUMENT, "is -3");
    FAILS(CEL(cg)(3, starts, columns, NULL, 1, b, x, NULL, NULL), CEL_BAD_ARGUMENT,
          "values is null");
    FAILS(CEL(cg)(3, starts, columns, values, 1, b, NULL, NULL, NULL), CEL_BAD_ARGUMENT,
          "x is null");
    FAILS(CEL(matrix_from_crs)(3, 2, starts, columns, values, 1, &matrix), CEL_BAD_INDEX,
          "entry 4");
    FAILS(CEL(matrix_from_coo)(3, 3, 8, rows, columns, values, 0, &matrix), CEL_BAD_INDEX,
          "0 to 2");
    FAILS(CEL(matrix_create)(3, 3, 0, NULL), CEL_BAD_ARGUMENT, "handle is null");
    FAILS(CEL(solver_solve)(NULL, b, x, NULL), CEL_BAD_ARGUMENT, "solver is null");
#ifdef TENON_ILP64
    FAILS(CEL(matrix_create)(3000000000, 3, 0, &matrix), CEL_BAD_ARGUMENT, "past the limit");
#endif
    OK(CEL(matrix_from_crs)(3, 4, starts, columns, values, 1, &matrix));
    FAILS(CEL(solver_create)(matrix, NULL, &solver), CEL_BAD_ARGUMENT, "3 by 4, not square");
    FAILS(CEL(solver_create)(matrix, &(cel_options){.tolerance = NAN}, &solver), CEL_BAD_ARGUMENT,
          "tolerance");
    OK(CEL(solver_free)(solver));
    OK(CEL(matrix_free)(matrix));
}

static void *solve_often(void *matrix) {
    for (int round = 0; round < 200; round++) {
        Solver *solver;
        OK(CEL(matrix_set_values)(matrix, 8, values));
        OK(CEL(solver_create)(matrix, NULL, &solver));
        expect_solves(solver, 1);
        CEL(solver_free)(solver);
    }
    EXPECT(*cel_last_error() == '\0');
    return NULL;
}

static void threads_share_a_matrix(void) {
    Matrix *matrix = small();
    pthread_t threads[3];
    for (int at = 0; at < 3; at++) EXPECT(!pthread_create(threads + at, NULL, solve_often, matrix));
    for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
    expect_small(matrix);
}

int main(void) {
    every_source_gives_the_matrix();
    a_full_disk_leaves_the_old_files();
    every_choice_solves();
    a_solver_keeps_its_values_until_updated();
    callbacks_solve_and_stop();
    each_failure_has_its_status();
    bad_arguments_are_named();
    threads_share_a_matrix();
}
