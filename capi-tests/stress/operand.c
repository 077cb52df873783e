#include "operand.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const uint32_t SINGLE_POISON = 0x7f80dead;
static const uint64_t DOUBLE_POISON = 0x7ff00000deadbeef;

bool is_complex(char type) { return type == 'c' || type == 'z'; }
bool is_single(char type) { return type != 'd' && type != 'z'; }
size_t type_bytes(char type) { return (is_single(type) ? 4 : 8) * (is_complex(type) ? 2 : 1); }
char real_type(char type) { return is_single(type) ? 's' : 'd'; }

Number load(char type, const void *from) {
    switch (type) {
    case 's':
        return *(const float *)from;
    case 'd':
        return *(const double *)from;
    case 'c':
        return *(const float complex *)from;
    case 'z':
        return *(const double complex *)from;
    default:
        return *(const int *)from;
    }
}

void store(char type, void *to, Number value) {
    switch (type) {
    case 's':
        *(float *)to = creal(value);
        break;
    case 'd':
        *(double *)to = creal(value);
        break;
    case 'c':
        *(float complex *)to = value;
        break;
    case 'z':
        *(double complex *)to = value;
        break;
    default:
        *(int *)to = creal(value);
    }
}

int first_row(const Operand *operand, int column) {
    return MAX(0, column - operand->above + (operand->unit_diagonal && !operand->above));
}

int end_row(const Operand *operand, int column) {
    int end = column + operand->below + 1 - (operand->unit_diagonal && !operand->below);
    return MIN(operand->rows, end);
}

int least_stride(const Operand *operand) {
    return operand->storage == BANDED ? operand->below + operand->above + 1 : MAX(1, operand->rows);
}

static size_t offset(const Operand *operand, size_t i, size_t j) {
    size_t stride = abs(operand->stride), order = operand->rows;
    switch (operand->storage) {
    case BANDED:
        return operand->above + i - j + j * stride;
    case PACKED:
        return i + (operand->above ? j * (j + 1) : j * (2 * order - j - 1)) / 2;
    default:
        return i + j * stride;
    }
}

char *entry_address(const Operand *operand, int row, int column) {
    return operand->data + offset(operand, row, column) * type_bytes(operand->type);
}

Number get(const Operand *operand, int row, int column) {
    return load(operand->type, entry_address(operand, row, column));
}

void set(Operand *operand, int row, int column, Number value) {
    store(operand->type, entry_address(operand, row, column), value);
}

/* ---- Memory ---- */

static size_t page_bytes(void) { return sysconf(_SC_PAGESIZE); }
static size_t whole_pages(size_t bytes) { return (bytes + page_bytes() - 1) & -page_bytes(); }

static size_t extent_bytes(const Operand *operand) {
    size_t rows = operand->rows, columns = operand->columns;
    size_t elements = operand->storage == PACKED
                          ? rows * (rows + 1) / 2
                          : (columns - 1) * abs(operand->stride) + least_stride(operand);
    return rows && columns ? elements * type_bytes(operand->type) : 0;
}

typedef struct {
    char *start;
    size_t bytes;
} Window;

static int window_count(const Operand *operand) {
    return operand->is_sparse ? operand->columns : 1;
}

/* The accessible pages: all between the guards, or for a sparse operand those of one column. */
static Window window(const Operand *operand, int index) {
    if (!operand->is_sparse)
        return (Window){operand->mapping + page_bytes(), operand->mapping_bytes - 2 * page_bytes()};
    size_t width = type_bytes(operand->type);
    char *column = operand->data + (size_t)index * abs(operand->stride) * width;
    size_t lead = (uintptr_t)column % page_bytes();
    return (Window){column - lead, whole_pages(lead + least_stride(operand) * width)};
}

static void protect(Operand *operand, int protection) {
    for (int index = 0; index < window_count(operand); index++) {
        Window pages = window(operand, index);
        require(!mprotect(pages.start, pages.bytes, protection), "protect an operand");
    }
}

void place(Operand *operand, Placement placement, Random *random) {
    operand->is_sparse = placement == FAR_APART && operand->has_stride_argument &&
                         operand->stride && operand->columns > 2;
    if (operand->is_sparse) {
        /* Past 2^32 where the stride allows, so that unsigned offsets wrap too. */
        int stride = MIN(INT_MAX, (5LL << 30) / (operand->columns - 1));
        operand->stride = operand->stride < 0 ? -stride : stride;
    }
    size_t extent = extent_bytes(operand), real_bytes = type_bytes(real_type(operand->type));
    size_t lead = placement == UNALIGNED ? 64 + real_bytes * random_between(random, 1, 15) : 0;
    size_t inside = whole_pages(lead + extent);
    if (placement == AT_END) lead = inside - extent;

    operand->mapping_bytes = inside + 2 * page_bytes();
    operand->mapping = mmap(NULL, operand->mapping_bytes, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(operand->mapping != MAP_FAILED, "map an operand");
    operand->data = operand->mapping + page_bytes() + lead;
    protect(operand, PROT_READ | PROT_WRITE);
}

void release(Operand *operand) { munmap(operand->mapping, operand->mapping_bytes); }
void make_read_only(Operand *operand) { protect(operand, PROT_READ); }

/* ---- Contents ---- */

static void poison(char type, char *start, size_t bytes) {
    if (is_single(type))
        for (size_t at = 0; at < bytes; at += 4) memcpy(start + at, &SINGLE_POISON, 4);
    else
        for (size_t at = 0; at < bytes; at += 8) memcpy(start + at, &DOUBLE_POISON, 8);
}

void poison_everything(Operand *operand) {
    for (int index = 0; index < window_count(operand); index++) {
        Window pages = window(operand, index);
        poison(operand->type, pages.start, pages.bytes);
    }
}

void poison_entries(Operand *operand) {
    for (int j = 0; j < operand->columns; j++) {
        int first = first_row(operand, j), count = end_row(operand, j) - first;
        if (count > 0)
            poison(operand->type, entry_address(operand, first, j),
                   count * type_bytes(operand->type));
    }
}

void poison_imaginary_diagonal(Operand *operand) {
    size_t half = type_bytes(operand->type) / 2;
    for (int j = 0; j < operand->columns; j++)
        poison(operand->type, entry_address(operand, j, j) + half, half);
}

bool is_all_poison(const Operand *operand) {
    char pattern[8];
    poison(operand->type, pattern, sizeof pattern);
    for (int index = 0; index < window_count(operand); index++) {
        Window pages = window(operand, index);
        if (pages.bytes && (memcmp(pages.start, pattern, 8) ||
                            memcmp(pages.start, pages.start + 8, pages.bytes - 8)))
            return false;
    }
    return true;
}

static Number new_entry(const Operand *operand, int i, int j, Random *random) {
    double re = random_signed(random);
    Number value = CMPLX(re, is_complex(operand->type) ? random_signed(random) : 0);
    int order = MAX(operand->rows, operand->columns), steps = MIN(operand->rows, operand->columns);
    int large_row =
        operand->content == SHUFFLED && j < steps ? (2 * steps - j + steps / 3) % steps : j;
    if (operand->dominates_last_corner) large_row += operand->rows - operand->columns;
    switch (operand->content) {
    case DOMINANT:
    case SHUFFLED:
        return i == large_row ? 1.5 + 0.4 * value : value * (0.4 / sqrt(order));
    case PIVOTS:
        return random_between(random, j + 1, operand->pivot_rows);
    case UNPIVOTED:
        return j + 1;
    case TAU:
        return 1.3 + 0.3 * value;
    case ROTATION:
        return j == 0 ? random_between(random, -2, 1) : value;
    default:
        return value;
    }
}

void fill(Operand *operand, double scale, Random *random) {
    FOR_EACH_ENTRY (operand, i, j) {
        Number value = scale * new_entry(operand, i, j, random);
        set(operand, i, j, operand->real_diagonal && i == j ? creal(value) : value);
    }
}
