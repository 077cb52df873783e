/* A rank's rows of a five-point stencil on a square, as a program would hold them. */
#include "check.h"
#include <cel_mpi.h>
#include <math.h>

typedef struct {
    int first, rows, *starts, *columns;
    double *values, *b, *x;
} part;

static inline double solution(int row) { return 2 + sin(row * 0.1); }

/* Rows first to before end. A drift makes the matrix nonsymmetric. */
static inline part stencil(int side, int first, int end, double drift) {
    size_t rows = end - first;
    part own = {.first = first, .rows = (int)rows};
    own.starts = calloc(6 * rows + 1, sizeof(int)), own.columns = own.starts + rows + 1;
    own.values = calloc(7 * rows + 1, sizeof(double));
    own.b = own.values + 5 * rows, own.x = own.b + rows;
    for (int row = first, entry = 0; row < end; row++) {
        /* Out of order on purpose. */
        int columns[] = {row, row - 1, row + 1, row - side, row + side};
        int present[] = {1, row % side > 0, row % side < side - 1, row >= side,
                         row < side * side - side};
        double values[] = {4 + 0.01 * (row % 7), -1 - drift, -1 + drift, -1, -1};
        for (int i = 0; i < 5; i++) {
            if (!present[i]) continue;
            own.columns[entry] = columns[i], own.values[entry++] = values[i];
            own.b[row - first] += values[i] * solution(columns[i]);
        }
        own.starts[row - first + 1] = entry;
    }
    return own;
}

static inline void free_part(part own) { free(own.starts), free(own.values); }

static inline int create(part own, cel_options options, cel_mpi_options spreading,
                         cel_mpi_solver **solver) {
    return cel_mpi_solver_create(group, own.rows, own.starts, own.columns, own.values, 0, &options,
                                 &spreading, solver);
}

static inline void check_solution(part own) {
    for (int i = 0; i < own.rows; i++) CHECK(fabs(own.x[i] - solution(own.first + i)) < 1e-4);
}
