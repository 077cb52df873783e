/* Reshapes and file views between random layouts, and their errors. */
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "random_layout.h"

enum { PADDING = -1 };

/* This rank's array, in which each element is its own place in a file whose axis 0 is fastest. */
static int32_t *numbered(const tenon_mpi_layout *layout, int count, const int64_t *extents,
                         int32_t base) {
    int64_t length = tenon_mpi_layout_length(layout), total = 1, held = 1, found = 0;
    int32_t *data = malloc(sizeof *data * (length + 1));
    for (int64_t i = 0; i < length; i++) data[i] = PADDING;
    for (int axis = 0; axis < count; axis++) {
        total *= extents[axis];
        held *= tenon_mpi_layout_indices(layout, axis, NULL);
    }
    for (int64_t place = 0; place < total; place++) {
        int64_t indices[MAX_AXES], rest = place, offset;
        int owner;
        for (int axis = 0; axis < count; rest /= extents[axis++])
            indices[axis] = rest % extents[axis];
        OK(tenon_mpi_layout_locate(layout, indices, &owner, &offset));
        if (owner == rank) data[offset] = base + place, found++;
    }
    CHECK(found == held);
    return data;
}

static void move_through_memory_and_file(int through_file) {
    int count = 1 + below(MAX_AXES), order[MAX_AXES];
    int64_t extents[MAX_AXES];
    for (int axis = 0; axis < count; axis++) extents[axis] = below(30) ? 1 + below(7) : 0;
    tenon_mpi_layout *from = random_layout(count, extents), *to = random_layout(count, extents);
    size_t bytes = sizeof(int32_t) * tenon_mpi_layout_length(to);
    int32_t *target = malloc(bytes + 1);
    tenon_mpi_reshape *plan;
    OK(tenon_mpi_reshape_create(from, to, sizeof(int32_t), &plan));
    for (int use = 0; use < 2 + through_file; use++) {
        int32_t *source = numbered(from, count, extents, 5000 * use);
        int32_t *expected = numbered(to, count, extents, 5000 * use);
        memset(target, PADDING, bytes);
        if (use < 2) {
            OK(tenon_mpi_reshape_run(plan, source, target));
        } else {
            shuffle(count, order);
            OK(tenon_mpi_layout_write(from, sizeof(int32_t), order, "array", 12, source));
            OK(tenon_mpi_layout_read(to, sizeof(int32_t), order, "array", 12, target));
        }
        CHECK(memcmp(target, expected, bytes) == 0);
        free(source), free(expected);
    }
    tenon_mpi_layout_free(from), tenon_mpi_layout_free(to), tenon_mpi_reshape_free(plan);
    free(target);
}

static void write_through_a_view(void) {
    int64_t extents[] = {9, 5};
    tenon_mpi_axis axes[] = {{.extent = 9, .parts = ranks, .block = 2}, {.extent = 5}};
    tenon_mpi_layout *layout;
    MPI_Datatype in_file, in_memory;
    MPI_File file;
    int32_t whole[45];
    OK(tenon_mpi_layout_create(group, 2, axes, (int[]){1, 0}, 0, &layout));
    OK(tenon_mpi_layout_view(layout, sizeof(int32_t), NULL, &in_file, &in_memory));
    int32_t *data = numbered(layout, 2, extents, 0);
    OK(MPI_File_open(MPI_COMM_WORLD, "view", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL,
                     &file));
    OK(MPI_File_set_view(file, 0, MPI_BYTE, in_file, "native", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, data, 1, in_memory, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    MPI_Type_free(&in_file), MPI_Type_free(&in_memory);
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *plain = fopen("view", "rb");
    CHECK(fread(whole, sizeof *whole, 45, plain) == 45 && fgetc(plain) == EOF);
    for (int place = 0; place < 45; place++) CHECK(whole[place] == place);
    FAILS(tenon_mpi_layout_read(layout, 4, NULL, "view", 1, data), TENON_MPI_FILE, "180 bytes");
    FAILS(tenon_mpi_layout_read(layout, 4, NULL, "absent", 0, data), TENON_MPI_FILE, "absent");
    fclose(plain), free(data), tenon_mpi_layout_free(layout);
}

enum { ROW = 1000, ROW_BYTES = ROW * sizeof(int32_t) };

/* Whether the file "rows" is three rows that count up from these bases. */
static int holds_rows(const int32_t bases[3]) {
    int32_t whole[3 * ROW];
    FILE *file = fopen("rows", "rb");
    int holds = fread(whole, sizeof *whole, 3 * ROW, file) == 3 * ROW && fgetc(file) == EOF;
    for (int at = 0; at < 3 * ROW; at++) holds &= whole[at] == bases[at / ROW] + at % ROW;
    return fclose(file), holds;
}

static int write_row(const tenon_mpi_layout *layout, int64_t offset, int32_t base) {
    int32_t *data = numbered(layout, 1, (int64_t[]){ROW}, base);
    int code = tenon_mpi_layout_write(layout, sizeof *data, NULL, "rows", offset, data);
    return free(data), code;
}

static void a_write_keeps_the_other_bytes_and_a_failed_one_keeps_all(void) {
    tenon_mpi_layout *layout;
    tenon_mpi_axis axis = {.extent = ROW, .parts = ranks};
    OK(tenon_mpi_layout_create(group, 1, &axis, NULL, 0, &layout));
    for (int row = 0; row < 3; row++) OK(write_row(layout, row * ROW_BYTES, row));
    OK(write_row(layout, ROW_BYTES, 7));
    CHECK(holds_rows((int32_t[]){0, 7, 2}));

    /* A limit stands in for a full disk, for an added row and for one that overlaps the end. */
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){3 * ROW_BYTES + 8, usual.rlim_max});
    FAILS(write_row(layout, 3 * ROW_BYTES, 8), TENON_MPI_FILE, "rows: File too large");
    FAILS(write_row(layout, 5 * ROW_BYTES / 2, 9), TENON_MPI_FILE, "rows: File too large");
    setrlimit(RLIMIT_FSIZE, &usual);
    glob_t drafts;
    CHECK(holds_rows((int32_t[]){0, 7, 2}) && glob(".tenon-*", 0, NULL, &drafts) == GLOB_NOMATCH);
    tenon_mpi_layout_free(layout);
}

static void an_error_on_the_last_rank_reaches_all(void) {
    int is_last = rank == ranks - 1, bad = TENON_MPI_BAD_ARGUMENT;
    tenon_mpi_layout *layout, *shorter;
    tenon_mpi_reshape *plan;
    tenon_mpi_fft *fft;
    double source[8], target[8];
    tenon_mpi_axis axis = {.extent = is_last ? -8 : 8, .parts = ranks};
    FAILS(tenon_mpi_layout_create(group, 1, &axis, NULL, 0, &layout), bad, "extent is -8");
    CHECK(layout == NULL);
    axis.extent = 8 + is_last;
    if (ranks > 1) FAILS(tenon_mpi_layout_create(group, 1, &axis, NULL, 0, &layout), bad, "differ");
    axis.extent = 8;
    OK(tenon_mpi_layout_create(group, 1, &axis, NULL, 0, &layout));
    axis.extent = 7;
    OK(tenon_mpi_layout_create(group, 1, &axis, NULL, 0, &shorter));
    FAILS(tenon_mpi_reshape_create(layout, shorter, 8, &plan), bad, "[8] and [7]");
    FAILS(tenon_mpi_fft_create(layout, layout, 4, &fft), bad, "8 or 16 bytes");
    OK(tenon_mpi_reshape_create(layout, layout, 8, &plan));
    FAILS(tenon_mpi_reshape_run(plan, source, is_last ? NULL : target), bad, "target is null");
    FAILS(tenon_mpi_reshape_run(plan, source, is_last ? source : target), bad, "overlap");
    tenon_mpi_reshape_free(plan), tenon_mpi_layout_free(layout), tenon_mpi_layout_free(shorter);
}

/* An argument asks for that many more trials, all through a file. */
int main(int count, char **arguments) {
    FAILS(tenon_mpi_group_create(MPI_COMM_WORLD, &group), TENON_MPI_BAD_ARGUMENT, "not running");
    start();
    for (int trial = 0; trial < 40; trial++) move_through_memory_and_file(trial % 4 == 0);
    for (int left = count > 1 ? atoi(arguments[1]) : 0; left > 0; left--)
        move_through_memory_and_file(1);
    a_write_keeps_the_other_bytes_and_a_failed_one_keeps_all();
    write_through_a_view();
    an_error_on_the_last_rank_reaches_all();
    return finish();
}
