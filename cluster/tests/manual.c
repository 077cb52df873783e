/* The two examples of docs/cluster.md. */
#include "stencil.h"

static void solve(void) {
    part own = stencil(20, 400 * rank / ranks, 400 * (rank + 1) / ranks, 0);
    int my_rows = own.rows, *starts = own.starts, *columns = own.columns;
    double *values = own.values, *b = own.b, *x = own.x;
#pragma GCC diagnostic ignored "-Wshadow"
#include "example-1.inc"
    check_solution(own);
}

/* The file holds a single 1 at the origin, whose transform is all ones. */
static void transform(void) {
    enum { nx = 4, ny = 3, nz = 6 };
    double field[2 * nx * ny * nz], spectrum[2 * nx * ny * nz] = {0};
    tenon_mpi_layout *from, *to;
    tenon_mpi_fft *fft;
#include "example-2.inc"
    for (int i = 0; i < 2 * nx * ny * nz / ranks; i++) CHECK(fabs(spectrum[i] - !(i % 2)) < 1e-14);
}

int main(void) {
    start();
    solve();
    transform();
    return finish();
}
