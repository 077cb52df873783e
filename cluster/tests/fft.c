/* Each argument is BYTES-AxBxC, the name of a file with such a complex array in C's order. Appends
 * its forward and backward transforms to the file, twice, each time between other layouts. */
#include "random_layout.h"

static void transform(const char *path) {
    int64_t bytes, extents[MAX_AXES] = {1, 1, 1};
    int count = sscanf(path, "%ld-%ldx%ldx%ld", &bytes, extents, extents + 1, extents + 2) - 1;
    int order[] = {count - 1, count - 2, count - 3};
    int64_t offset = 0, array_bytes = bytes * extents[0] * extents[1] * extents[2];
    for (int in_place = 0; in_place < 2; in_place++) {
        tenon_mpi_layout *from = random_layout(count, extents), *to = random_layout(count, extents);
        int64_t room = bytes * (tenon_mpi_layout_length(from) + tenon_mpi_layout_length(to));
        char *input = malloc(2 * room + 1), *output = in_place ? input : input + room;
        tenon_mpi_fft *fft;
        OK(tenon_mpi_fft_create(from, to, bytes, &fft));
        for (int sign = TENON_MPI_FORWARD; sign <= TENON_MPI_BACKWARD; sign += 2) {
            OK(tenon_mpi_layout_read(from, bytes, order, path, 0, input));
            OK(tenon_mpi_fft_run(fft, sign, input, output));
            OK(tenon_mpi_layout_write(to, bytes, order, path, offset += array_bytes, output));
        }
        tenon_mpi_fft_free(fft), tenon_mpi_layout_free(from), tenon_mpi_layout_free(to);
        free(input);
    }
}

int main(int count, char **paths) {
    start();
    for (int i = 1; i < count; i++) transform(paths[i]);
    return finish();
}
