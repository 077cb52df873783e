/* What the C clients share. A failed check ends the whole job. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon_mpi.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: rank %d: %s is false; last error: %s\n", __FILE__, __LINE__,   \
                    rank, #condition, tenon_mpi_last_error());                                     \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
        }                                                                                          \
    } while (0)
#define OK(call) CHECK((call) == 0)
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(tenon_mpi_last_error(), words))

static int rank, ranks;
static tenon_mpi_group *group;

static inline void start(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    OK(tenon_mpi_group_create(MPI_COMM_WORLD, &group));
}

static inline int finish(void) {
    tenon_mpi_group_free(group);
    if (rank == 0) puts("passed");
    return MPI_Finalize();
}

/* The same sequence on every rank. */
static inline int below(int limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (unsigned)limit);
}
