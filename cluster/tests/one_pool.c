/* Threaded calls into both libraries leave one pool, of the size that libtenon.so was told. */
#include "check.h"
#include <cblas.h>
#include <glob.h>
#include <tenon.h>

static int workers(void) {
    glob_t threads;
    int count = 0, number;
    OK(glob("/proc/self/task/*/comm", 0, NULL, &threads));
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *name = fopen(threads.gl_pathv[i], "r");
        if (name) count += fscanf(name, "tenon-%d", &number) == 1, fclose(name);
    }
    globfree(&threads);
    return count;
}

/* A new thread takes a moment to name itself. */
static int settled_workers(int least) {
    for (double begun = MPI_Wtime(); MPI_Wtime() < begun + (workers() < least ? 60 : 0.1);) {
    }
    return workers();
}

int main(void) {
    enum { N = 512 };
    start();
    double *data = calloc(3 * N * N, sizeof *data), *product = data + 2 * N * N;
    tenon_mpi_axis axes[] = {{.extent = N}, {.extent = N}};
    tenon_mpi_layout *layout;
    tenon_mpi_fft *fft;
    OK(tenon_mpi_layout_create(group, 2, axes, NULL, 0, &layout));
    OK(tenon_mpi_fft_create(layout, layout, 16, &fft));
    tenon_set_num_threads(1);
    OK(tenon_mpi_fft_run(fft, TENON_MPI_FORWARD, data, data));
    CHECK(settled_workers(0) == 0);
    tenon_set_num_threads(2);
    OK(tenon_mpi_fft_run(fft, TENON_MPI_FORWARD, data, data));
    CHECK(settled_workers(1) == 1);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, data, N, data, N, 0, product,
                N);
    CHECK(settled_workers(1) == 1);
    return finish();
}
