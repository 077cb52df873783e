/* An array between two inaccessible pages. All that a routine must leave alone holds poison: a
 * signalling NaN, which spoils any result that uses it and changes under any update. */
#pragma once

#include "harness.h"

#include <complex.h>

typedef double complex Number;

typedef enum { INPUT, UPDATED, OUTPUT, WORKSPACE } Role;

typedef enum {
    RANDOM,
    DOMINANT,  /* a large diagonal: well conditioned, and positive definite if Hermitian */
    SHUFFLED,  /* the same with rows out of order, so that pivots are needed and are beyond doubt */
    PIVOTS,    /* entry j lies in j + 1 .. pivot_rows */
    UNPIVOTED, /* entry j is j + 1 */
    TAU,       /* the factors of reflectors */
    ROTATION,  /* rotm's parameters */
} Content;

typedef enum { FULL, BANDED, PACKED } Storage;

typedef enum {
    AT_END,    /* the last element touches an inaccessible page */
    AT_START,  /* the first element does */
    UNALIGNED, /* aligned to one real number only */
    FAR_APART, /* so large a stride that offsets pass 2^31 elements */
} Placement;

/* A vector is one row, with its increment as the stride. */
typedef struct {
    char type; /* s, d, c, z, or i for an integer */
    Role role;
    Content content;
    Storage storage;
    int rows, columns;
    int below, above; /* how many diagonals are in use on either side of the main one */
    bool unit_diagonal, real_diagonal;
    bool dominates_last_corner; /* the large diagonal ends there, and need not be the main one */
    int free_rows; /* how many of the last rows of a result have more than one right value */
    int pivot_rows;
    int stride;
    bool has_stride_argument;

    char *mapping, *data;
    size_t mapping_bytes;
    bool is_sparse; /* only the pages that hold entries are accessible */
} Operand;

/* The entries in use, column by column. */
#define FOR_EACH_ENTRY(operand, i, j)                                                              \
    for (int j = 0; j < (operand)->columns; j++)                                                   \
        for (int i = first_row(operand, j), end_ = end_row(operand, j); i < end_; i++)

bool is_complex(char type);
bool is_single(char type);
size_t type_bytes(char type);
char real_type(char type);
Number load(char type, const void *from);
void store(char type, void *to, Number value);

int first_row(const Operand *operand, int column);
int end_row(const Operand *operand, int column);
int least_stride(const Operand *operand);
char *entry_address(const Operand *operand, int row, int column);
Number get(const Operand *operand, int row, int column);
void set(Operand *operand, int row, int column, Number value);

/* The memory starts out zero. */
void place(Operand *operand, Placement placement, Random *random);
void release(Operand *operand);
void make_read_only(Operand *operand);

void poison_everything(Operand *operand);
void poison_entries(Operand *operand);
void poison_imaginary_diagonal(Operand *operand);
bool is_all_poison(const Operand *operand);
void fill(Operand *operand, double scale, Random *random);
