/* CEL's solvers for a matrix whose rows are spread over the ranks. docs/cluster.md is the manual.
 *
 * Every function but set_monitor, history and choices is collective. They return the statuses of
 * cel.h, the same on all ranks, and tenon_mpi_last_error has the message.
 * Names with _f are for single precision, and those with _64 for 64-bit indices. */
#ifndef CEL_MPI_H
#define CEL_MPI_H

#include <cel.h>
#include <tenon_mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    CEL_MPI_ISEND = 1,             /* a rank's whole part, to each neighbour */
    CEL_MPI_ISEND_IDX = 2,         /* the run from the first to the last element that is needed */
    CEL_MPI_ISEND_COMM_BUFFER = 3, /* only what is needed, packed */
    CEL_MPI_IBCAST = 4             /* the whole part, broadcast to the group of neighbours */
};
enum { CEL_MPI_BLOCKING = 1, CEL_MPI_NON_BLOCKING = 2 };
enum { CEL_MPI_SYNC = 1, CEL_MPI_ASYNC = 2 };
enum { CEL_MPI_WHOLE_NODE = -1 };
enum { CEL_MPI_NO_OVERLAP = -1 };
enum { CEL_MPI_PHASE_HALO = 5 };

/* Zero is the default of every field, and null options are all defaults. */
typedef struct {
    int halo;             /* by default the fastest at set-up */
    int reduction;        /* by default non-blocking where there is work to overlap */
    int ranks_per_master; /* so many ranks of a node hand their rows to the first, and sleep; 1 */
    int schwarz;          /* CEL_MPI_SYNC or CEL_MPI_ASYNC, in place of a Krylov method */
    int overlap;          /* the layers of neighbouring rows in a Schwarz subdomain; 1 */
} cel_mpi_options;

typedef struct cel_mpi_solver cel_mpi_solver;

/* Copies this rank's compressed rows, as cel_matrix_from_crs does. They follow those of the rank
 * before, and there may be none. `starts` counts within this rank's arrays and `columns` within
 * the whole matrix, both from `base`. All ranks give the same options. */
int cel_mpi_solver_create(tenon_mpi_group *group, int rows, const int *starts, const int *columns,
                          const double *values, int base, const cel_options *options,
                          const cel_mpi_options *spreading, cel_mpi_solver **solver);
int cel_mpi_solver_create_f(tenon_mpi_group *group, int rows, const int *starts, const int *columns,
                            const float *values, int base, const cel_options *options,
                            const cel_mpi_options *spreading, cel_mpi_solver **solver);
int cel_mpi_solver_create_64(tenon_mpi_group *group, int64_t rows, const int64_t *starts,
                             const int64_t *columns, const double *values, int64_t base,
                             const cel_options *options, const cel_mpi_options *spreading,
                             cel_mpi_solver **solver);
int cel_mpi_solver_create_f_64(tenon_mpi_group *group, int64_t rows, const int64_t *starts,
                               const int64_t *columns, const float *values, int64_t base,
                               const cel_options *options, const cel_mpi_options *spreading,
                               cel_mpi_solver **solver);

/* Solves A x = b, given this rank's rows of both. They may be one array. `result` may be null; its
 * format and times are rank 0's. */
int cel_mpi_solver_solve(cel_mpi_solver *solver, const double *b, double *x, cel_result *result);
int cel_mpi_solver_solve_f(cel_mpi_solver *solver, const float *b, float *x, cel_result *result);

/* Copies this rank's rows of up to 32 vectors, one after the other. AMG becomes the default. */
int cel_mpi_solver_set_near_null(cel_mpi_solver *solver, int count, const double *vectors);
int cel_mpi_solver_set_near_null_f(cel_mpi_solver *solver, int count, const float *vectors);

/* Only a rank that does not sleep calls its monitor. Any one can stop the solve on all. */
int cel_mpi_solver_set_monitor(cel_mpi_solver *solver, cel_monitor monitor, void *data);

/* As cel_solver_history. */
int cel_mpi_solver_history(const cel_mpi_solver *solver, int count, double *residuals);

/* Every rank's totals for a phase of cel.h or CEL_MPI_PHASE_HALO: one counter for each rank. */
int cel_mpi_solver_counters(const cel_mpi_solver *solver, int phase, cel_counter *counters);

/* The halo exchange in use, and how many ranks do not sleep. Either place may be null. */
int cel_mpi_solver_choices(const cel_mpi_solver *solver, int *halo, int *masters);

/* Takes null too. */
int cel_mpi_solver_free(cel_mpi_solver *solver);

#ifdef __cplusplus
}
#endif

#endif
