/* Heat flow in a square plate, by implicit time steps. One solver serves all of them.
 *
 *     cc examples/heat.c -Iinclude -Ltarget/release -ltenon -lm -o heat
 *     LD_LIBRARY_PATH=target/release ./heat
 */
#include <cel.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 100, POINTS = SIDE * SIDE, STEPS = 3 };

static void check(int status) {
    if (status != CEL_SUCCESS) {
        fprintf(stderr, "heat: %s\n", cel_last_error());
        exit(1);
    }
}

/* Adds I + step L, where L is the five-point Laplacian and the edges are held at zero. */
static void assemble(cel_matrix *matrix, double step) {
    for (tenon_int point = 0; point < POINTS; point++) {
        tenon_int columns[5] = {point}, count = 1;
        const double values[5] = {1 + 4 * step, -step, -step, -step, -step};
        if (point % SIDE > 0) columns[count++] = point - 1;
        if (point % SIDE < SIDE - 1) columns[count++] = point + 1;
        if (point >= SIDE) columns[count++] = point - SIDE;
        if (point < POINTS - SIDE) columns[count++] = point + SIDE;
        check(cel_matrix_add_row(matrix, point, count, columns, values));
    }
}

/* Takes some steps, and gives the factor by which the exact solution shrinks in them. */
static double advance(cel_solver *solver, double step, double *temperature) {
    for (int done = 0; done < STEPS; done++) {
        cel_result result;
        check(cel_solver_solve(solver, temperature, temperature, &result));
        printf("step of %3.0f: %d iterations, residual %.1e, set-up %.1f ms, solve %.1f ms\n", step,
               result.iterations, result.relative_residual, 1e3 * result.setup_seconds,
               1e3 * result.solve_seconds);
    }
    return pow(1 + step * 4 * (1 - cos(M_PI / (SIDE + 1))), -STEPS);
}

static double mode(int point) {
    return sin(M_PI * (point % SIDE + 1) / (SIDE + 1)) *
           sin(M_PI * (point / SIDE + 1) / (SIDE + 1));
}

int main(void) {
    static double temperature[POINTS];
    for (int point = 0; point < POINTS; point++) temperature[point] = mode(point);

    cel_matrix *matrix;
    cel_solver *solver;
    const cel_options options = {.precond = CEL_PRECOND_AMG, .tolerance = 1e-10};
    check(cel_matrix_create(POINTS, POINTS, 0, &matrix));
    assemble(matrix, 50);
    check(cel_solver_create(matrix, &options, &solver));
    double decay = advance(solver, 50, temperature);

    /* A longer step gives new values on the same pattern. */
    check(cel_matrix_clear(matrix));
    assemble(matrix, 200);
    check(cel_solver_update(solver, matrix));
    decay *= advance(solver, 200, temperature);
    cel_solver_free(solver);
    cel_matrix_free(matrix);

    double error = 0;
    for (int point = 0; point < POINTS; point++)
        error += fabs(temperature[point] - decay * mode(point)) / POINTS;
    printf("mean error %.1e\n", error);
    return error < 1e-9 ? 0 : 1;
}
