/* Every MPI call that the library makes, behind types that are the same for all MPIs.
 * src/mpi/calls.rs declares them. Failed communication ends the job, so no status is returned. */
#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* MPI's handles are pointers in Open MPI and integers in MPICH. */
typedef intptr_t handle;
#define COMM(value) ((MPI_Comm)(value))
#define TYPE(value) ((MPI_Datatype)(value))

/* Declares `request`, makes a call that fills it, and returns it. */
#define RETURN_REQUEST(call)                                                                       \
    MPI_Request request;                                                                           \
    call;                                                                                          \
    return (handle)request

int tm_start(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    return MPI_Comm_c2f(MPI_COMM_WORLD);
}

void tm_finish(void) { MPI_Finalize(); }

bool tm_is_running(void) {
    int started, finished;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return started && !finished;
}

bool tm_comm_copy(int fortran, handle *out) {
    MPI_Comm original = MPI_Comm_f2c(fortran), copy;
    int joins_two_groups;
    if (original == MPI_COMM_NULL) return false;
    MPI_Comm_test_inter(original, &joins_two_groups);
    if (joins_two_groups) return false;
    MPI_Comm_dup(original, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    *out = (handle)copy;
    return true;
}

/* The ranks that give the same colour, in their order. */
handle tm_comm_split(handle comm, int colour) {
    MPI_Comm part;
    MPI_Comm_split(COMM(comm), colour, 0, &part);
    return (handle)part;
}

handle tm_comm_of_node(handle comm) {
    MPI_Comm node;
    MPI_Comm_split_type(COMM(comm), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return (handle)node;
}

/* Only the members call this. */
handle tm_comm_of_members(handle comm, int count, const int *members, int tag) {
    MPI_Group all, some;
    MPI_Comm made;
    MPI_Comm_group(COMM(comm), &all);
    MPI_Group_incl(all, count, members, &some);
    MPI_Comm_create_group(COMM(comm), some, tag, &made);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return (handle)made;
}

void tm_comm_place(handle comm, int *rank, int *size) {
    MPI_Comm_rank(COMM(comm), rank);
    MPI_Comm_size(COMM(comm), size);
}

void tm_comm_free(handle comm) {
    MPI_Comm freed = COMM(comm);
    if (tm_is_running()) MPI_Comm_free(&freed);
}

static MPI_Datatype bytes_type(size_t bytes) {
    enum { CHUNK = 1 << 30 };
    MPI_Datatype types[2] = {MPI_DATATYPE_NULL, MPI_BYTE}, whole;
    int counts[2] = {(int)(bytes / CHUNK), (int)(bytes % CHUNK)};
    MPI_Aint places[2] = {0, (MPI_Aint)(bytes - bytes % CHUNK)};
    MPI_Type_contiguous(CHUNK, MPI_BYTE, &types[0]);
    MPI_Type_create_struct(2, counts, places, types, &whole);
    MPI_Type_free(&types[0]);
    MPI_Type_commit(&whole);
    return whole;
}

/* Makes a call with a `count` and `type` that cover `bytes`, which may exceed an int. */
#define WITH_BYTES(call)                                                                           \
    int count = bytes > INT_MAX ? 1 : (int)bytes;                                                  \
    MPI_Datatype type = bytes > INT_MAX ? bytes_type(bytes) : MPI_BYTE;                            \
    call;                                                                                          \
    if (bytes > INT_MAX) MPI_Type_free(&type)

handle tm_send(handle comm, const void *data, size_t bytes, int peer, int tag) {
    RETURN_REQUEST(WITH_BYTES(MPI_Isend(data, count, type, peer, tag, COMM(comm), &request)));
}

/* Completes only once the peer has begun to receive. */
handle tm_hand_over(handle comm, const void *data, size_t bytes, int peer, int tag) {
    RETURN_REQUEST(WITH_BYTES(MPI_Issend(data, count, type, peer, tag, COMM(comm), &request)));
}

handle tm_receive(handle comm, void *data, size_t bytes, int peer, int tag) {
    RETURN_REQUEST(WITH_BYTES(MPI_Irecv(data, count, type, peer, tag, COMM(comm), &request)));
}

handle tm_broadcast(handle comm, void *data, size_t bytes, int root) {
    RETURN_REQUEST(WITH_BYTES(MPI_Ibcast(data, count, type, root, COMM(comm), &request)));
}

handle tm_send_typed(handle comm, const void *data, handle type, int peer, int tag) {
    RETURN_REQUEST(MPI_Isend(data, 1, TYPE(type), peer, tag, COMM(comm), &request));
}

handle tm_receive_typed(handle comm, void *data, handle type, int peer, int tag) {
    RETURN_REQUEST(MPI_Irecv(data, 1, TYPE(type), peer, tag, COMM(comm), &request));
}

bool tm_test(handle pending) {
    MPI_Request request = (MPI_Request)pending;
    int done;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done;
}

void tm_wait(handle pending) {
    MPI_Request request = (MPI_Request)pending;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

bool tm_probe(handle comm, int tag, int *peer, size_t *bytes) {
    MPI_Status status;
    MPI_Count count;
    int found;
    /* A probe may look first and make progress afterwards. */
    MPI_Iprobe(MPI_ANY_SOURCE, tag, COMM(comm), &found, &status);
    if (!found) MPI_Iprobe(MPI_ANY_SOURCE, tag, COMM(comm), &found, &status);
    if (!found) return false;
    MPI_Get_elements_x(&status, MPI_BYTE, &count);
    *peer = status.MPI_SOURCE;
    *bytes = (size_t)count;
    return true;
}

handle tm_start_minimum(handle comm, int64_t *value) {
    RETURN_REQUEST(
        MPI_Iallreduce(MPI_IN_PLACE, value, 1, MPI_INT64_T, MPI_MIN, COMM(comm), &request));
}

void tm_sum(handle comm, double *values, int count) {
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, COMM(comm));
}

handle tm_start_sum(handle comm, double *values, int count) {
    RETURN_REQUEST(
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, COMM(comm), &request));
}

void tm_swap_counts(handle comm, size_t *counts) {
    MPI_Alltoall(MPI_IN_PLACE, sizeof *counts, MPI_BYTE, counts, sizeof *counts, MPI_BYTE,
                 COMM(comm));
}

void tm_complete_parts(handle comm, void *whole, const int *bytes, const int *starts) {
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, whole, bytes, starts, MPI_BYTE, COMM(comm));
}

void tm_gather_all(handle comm, const void *mine, int bytes, void *all) {
    MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, COMM(comm));
}

handle tm_type_element(size_t bytes) {
    MPI_Datatype type;
    MPI_Type_contiguous((int)bytes, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return (handle)type;
}

/* A vector for each run; neighbours of one length share theirs. Resizing `inner` would be shorter,
 * but ROMIO, the file layer of most MPIs, misplaces the data of such nested types. */
static MPI_Datatype spaced_runs(MPI_Datatype inner, MPI_Aint stride, int runs, const int *starts,
                                const int *lengths) {
    MPI_Datatype type, *vectors = malloc(runs * sizeof *vectors);
    MPI_Aint *places = malloc(runs * sizeof *places);
    int *ones = malloc(runs * sizeof *ones);
    if (!vectors || !places || !ones) {
        fprintf(stderr, "tenon: no memory to describe %d runs of an array\n", runs);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int run = 0; run < runs; run++) {
        if (run > 0 && lengths[run] == lengths[run - 1])
            vectors[run] = vectors[run - 1];
        else
            MPI_Type_create_hvector(lengths[run], 1, stride, inner, &vectors[run]);
        places[run] = starts[run] * stride;
        ones[run] = 1;
    }
    MPI_Type_create_struct(runs, ones, places, vectors, &type);
    for (int run = 0; run < runs; run++)
        if (run == 0 || lengths[run] != lengths[run - 1]) MPI_Type_free(&vectors[run]);
    free(vectors), free(places), free(ones);
    return type;
}

/* Runs of copies of `inner`, which lie `stride` bytes apart. */
handle tm_type_runs(handle inner, size_t stride, int runs, const int *starts, const int *lengths) {
    MPI_Datatype type;
    MPI_Aint first, extent;
    MPI_Type_get_extent(TYPE(inner), &first, &extent);
    if (runs == 0 || extent == (MPI_Aint)stride)
        MPI_Type_indexed(runs, lengths, starts, TYPE(inner), &type);
    else
        type = spaced_runs(TYPE(inner), (MPI_Aint)stride, runs, starts, lengths);
    MPI_Type_commit(&type);
    return (handle)type;
}

int tm_type_to_fortran(handle type) { return MPI_Type_c2f(TYPE(type)); }

void tm_type_free(handle type) {
    MPI_Datatype freed = TYPE(type);
    if (tm_is_running()) MPI_Type_free(&freed);
}

/* Files return their errors, for tm_describe. */
int tm_file_open(handle comm, const char *path, bool writing, int *out) {
    MPI_File file;
    int mode = writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY;
    int error = MPI_File_open(COMM(comm), path, mode, MPI_INFO_NULL, &file);
    if (!error) *out = MPI_File_c2f(file);
    return error;
}

int tm_file_size(int file, int64_t *bytes) {
    MPI_Offset size = 0;
    int error = MPI_File_get_size(MPI_File_f2c(file), &size);
    *bytes = size;
    return error;
}

int tm_file_view(int file, int64_t offset, handle type) {
    return MPI_File_set_view(MPI_File_f2c(file), offset, MPI_BYTE, TYPE(type), "native",
                             MPI_INFO_NULL);
}

int tm_file_transfer(int file, bool writing, void *data, int count, handle type) {
    MPI_File opened = MPI_File_f2c(file);
    return writing ? MPI_File_write_all(opened, data, count, TYPE(type), MPI_STATUS_IGNORE)
                   : MPI_File_read_all(opened, data, count, TYPE(type), MPI_STATUS_IGNORE);
}

int tm_file_close(int file) {
    MPI_File opened = MPI_File_f2c(file);
    return MPI_File_close(&opened);
}

void tm_describe(int error, char *text, size_t room) {
    char whole[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(error, whole, &length);
    snprintf(text, room, "%s", whole);
}
