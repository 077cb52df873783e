/* Tenon on MPI: reshapes, files and FFTs of distributed arrays, and products across clusters.
 * docs/cluster.md is the manual. Indices, axes and ranks count from 0.
 *
 * Functions that return an int return 0 or an error code. Those marked "collective" must be called
 * by every rank of the group, and all get the same code and message. */
#ifndef TENON_MPI_H
#define TENON_MPI_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TENON_MPI_BAD_ARGUMENT = 101,
    TENON_MPI_FILE = 102,  /* a file cannot be read or written */
    TENON_MPI_LINK = 103,  /* the link between clusters failed */
    TENON_MPI_SYSTEM = 104 /* no memory, no thread, or no libtenon.so.0 */
};

/* Why this thread's last call that failed did so. */
const char *tenon_mpi_last_error(void);

/* Groups. A group is a private copy of a communicator. Use it and all that is made from it on one
 * thread. Handles may be freed in any order, and null ones too; freeing is collective. */

typedef struct tenon_mpi_group tenon_mpi_group;

int tenon_mpi_group_from_fortran(MPI_Fint comm, tenon_mpi_group **group);

/* Collective. MPI must be running, with MPI_THREAD_FUNNELED or more. */
static inline int tenon_mpi_group_create(MPI_Comm comm, tenon_mpi_group **group) {
    int started;
    MPI_Initialized(&started);
    return tenon_mpi_group_from_fortran(started ? MPI_Comm_c2f(comm) : 0, group);
}

void tenon_mpi_group_free(tenon_mpi_group *group);

/* Layouts: how an array is spread over the ranks. */

/* Zero is the default of every field but the extent. */
typedef struct {
    int64_t extent;
    int64_t parts;       /* how many parts the axis is cut into; by default 1 */
    int64_t block;       /* deal blocks of this length in turn; by default one even run a part */
    const int *owners;   /* or: the part of each index */
    int64_t rank_stride; /* from the rank of one part to the next; by default axis 0 is fastest */
    int64_t room;        /* a rank's array has this length here; by default that of its part */
} tenon_mpi_axis;

typedef struct tenon_mpi_layout tenon_mpi_layout;

/* Collective, with the same arguments on all ranks. `order` lists the axes as they lie in memory,
 * the contiguous one first; null is 0, 1, ..., as in Fortran. Part 0 of all axes is on first_rank.
 * Ranks that the layout does not reach hold nothing. */
int tenon_mpi_layout_create(tenon_mpi_group *group, int count, const tenon_mpi_axis *axes,
                            const int *order, int first_rank, tenon_mpi_layout **layout);
void tenon_mpi_layout_free(tenon_mpi_layout *layout);

/* How many elements this rank's array has, padding included; -1 for a null layout. */
int64_t tenon_mpi_layout_length(const tenon_mpi_layout *layout);

/* How many indices of an axis this rank holds, or -1. Lists them too, unless `indices` is null. */
int64_t tenon_mpi_layout_indices(const tenon_mpi_layout *layout, int axis, int64_t *indices);

/* The rank that holds the element at `indices`, and its place in that rank's array. */
int tenon_mpi_layout_locate(const tenon_mpi_layout *layout, const int64_t *indices, int *rank,
                            int64_t *offset);

/* Files, in which the whole array lies at byte `offset`, with its axes in `file_order`. */

/* Collective. Writing creates the file if need be, and leaves its other bytes alone. A failure
 * leaves the whole file as it was. */
int tenon_mpi_layout_read(const tenon_mpi_layout *layout, int64_t element_bytes,
                          const int *file_order, const char *path, int64_t offset, void *data);
int tenon_mpi_layout_write(const tenon_mpi_layout *layout, int64_t element_bytes,
                           const int *file_order, const char *path, int64_t offset,
                           const void *data);

int tenon_mpi_layout_fortran_view(const tenon_mpi_layout *layout, int64_t element_bytes,
                                  const int *file_order, MPI_Fint *in_file, MPI_Fint *in_memory);

/* For your own MPI-IO: the file type for MPI_File_set_view, with MPI_BYTE as the elementary type,
 * and the type of which to read or write one. Both are committed, and yours to free. */
static inline int tenon_mpi_layout_view(const tenon_mpi_layout *layout, int64_t element_bytes,
                                        const int *file_order, MPI_Datatype *in_file,
                                        MPI_Datatype *in_memory) {
    MPI_Fint file, memory;
    int error = tenon_mpi_layout_fortran_view(layout, element_bytes, file_order, &file, &memory);
    *in_file = error ? MPI_DATATYPE_NULL : MPI_Type_f2c(file);
    *in_memory = error ? MPI_DATATYPE_NULL : MPI_Type_f2c(memory);
    return error;
}

/* Reshapes, from one layout to another with the same extents. All collective. */

typedef struct tenon_mpi_reshape tenon_mpi_reshape;

int tenon_mpi_reshape_create(const tenon_mpi_layout *from, const tenon_mpi_layout *to,
                             int64_t element_bytes, tenon_mpi_reshape **plan);
/* The two arrays must not overlap. */
int tenon_mpi_reshape_run(const tenon_mpi_reshape *plan, const void *source, void *target);
void tenon_mpi_reshape_free(tenon_mpi_reshape *plan);

/* Complex FFTs along all axes. All collective. */

typedef struct tenon_mpi_fft tenon_mpi_fft;

enum { TENON_MPI_FORWARD = -1, TENON_MPI_BACKWARD = 1 };

/* element_bytes is 8 for single precision and 16 for double. */
int tenon_mpi_fft_create(const tenon_mpi_layout *input, const tenon_mpi_layout *output,
                         int64_t element_bytes, tenon_mpi_fft **fft);
/* `sign` is that of the exponent. Nothing is scaled. The two arrays may be the same. */
int tenon_mpi_fft_run(tenon_mpi_fft *fft, int sign, const void *input, void *output);
void tenon_mpi_fft_free(tenon_mpi_fft *fft);

/* Products. All collective, and only rank 0 reads the arguments after the group. */

/* Zero is the default of every field, and null options are all defaults. */
typedef struct {
    int64_t block;           /* the side of the blocks that are dealt; 512 */
    const char *address;     /* where the master listens: "HOST:PORT", or "PORT" on loopback */
    const char *credentials; /* the file from `tenon-mpi credentials` */
    int64_t wait_for;        /* start when so many clusters have joined, or patience ends */
    int64_t standby;         /* nonzero: compute here only while no other cluster is at work */
    int64_t packet_bytes;    /* 64 KiB */
    int64_t buffer_bytes;    /* for each direction; 8 MiB */
    double silence_seconds;  /* reconnect when nothing has come for so long; 10 */
    double patience_seconds; /* give the other side up when nothing has come for so long; 120 */
} tenon_mpi_gemm_options;

typedef struct {
    double seconds;
    int64_t tiles, remote_tiles, reconnections, clusters_joined, clusters_lost;
} tenon_mpi_gemm_report;

/* C := alpha op(A) op(B) + beta C, for column-major matrices on rank 0. `report` may be null. */
int tenon_mpi_sgemm(tenon_mpi_group *group, char transa, char transb, int64_t m, int64_t n,
                    int64_t k, float alpha, const float *a, int64_t lda, const float *b,
                    int64_t ldb, float beta, float *c, int64_t ldc,
                    const tenon_mpi_gemm_options *options, tenon_mpi_gemm_report *report);
int tenon_mpi_dgemm(tenon_mpi_group *group, char transa, char transb, int64_t m, int64_t n,
                    int64_t k, double alpha, const double *a, int64_t lda, const double *b,
                    int64_t ldb, double beta, double *c, int64_t ldc,
                    const tenon_mpi_gemm_options *options, tenon_mpi_gemm_report *report);
int tenon_mpi_cgemm(tenon_mpi_group *group, char transa, char transb, int64_t m, int64_t n,
                    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b,
                    int64_t ldb, const void *beta, void *c, int64_t ldc,
                    const tenon_mpi_gemm_options *options, tenon_mpi_gemm_report *report);
int tenon_mpi_zgemm(tenon_mpi_group *group, char transa, char transb, int64_t m, int64_t n,
                    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b,
                    int64_t ldb, const void *beta, void *c, int64_t ldc,
                    const tenon_mpi_gemm_options *options, tenon_mpi_gemm_report *report);

/* Works for the master at the options' address, and returns when its product is complete. */
int tenon_mpi_gemm_join(tenon_mpi_group *group, const tenon_mpi_gemm_options *options);

#ifdef __cplusplus
}
#endif

#endif
