/* Which entries of an array a routine may touch. Letters are capitals, and an invalid one gives a
 * shape without entries: LAPACK reports it. */
#ifndef TENON_LAPACKE_SHAPES_H
#define TENON_LAPACKE_SHAPES_H

#include <stdbool.h>
#include <stdint.h>

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102 };

typedef int64_t extent;

/* From `first` to just before `end`. */
typedef struct {
    extent first, end;
} span;

typedef enum { FULL, PACKED, RFP, VECTOR } storage;

/* The entries (i, j) of a `rows` by `columns` array for which i, j, j - i and j + i lie in the four
 * spans. That makes a convex region; two kinds of shape are made of several. */
typedef struct {
    extent rows, columns;
    span i, j, difference, sum;
    storage storage;
    enum { CONVEX, SPLIT, BLOCK_TRIANGLES } kind;
    /* SPLIT: the lower of two adjacent diagonals that are left out. BLOCK_TRIANGLES: the columns
     * after which the blocks start afresh. A VECTOR: the distance between its columns. */
    extent detail;
    /* The least number of columns that a copy must have. Those beyond the shape start as zeros. */
    extent room;
} shape;

/* Copying a shape from function to function would take longer than a tiny routine does. */
#define INLINE static inline __attribute__((always_inline))
/* For what would burden the quick path of its caller. */
#define OUT_OF_LINE static __attribute__((noinline))

INLINE extent min(extent a, extent b) { return a < b ? a : b; }
INLINE extent max(extent a, extent b) { return a > b ? a : b; }

#define EVERYWHERE ((span){INT64_MIN / 2, INT64_MAX / 2})

INLINE span overlap(span a, span b) { return (span){max(a.first, b.first), min(a.end, b.end)}; }

INLINE shape general(extent m, extent n) {
    return (shape){m, n, {0, m}, {0, n}, EVERYWHERE, EVERYWHERE, FULL, CONVEX, 0, 0};
}

INLINE shape turned(bool is_turned, shape s) {
    if (!is_turned) return s;
    shape t = s;
    t.rows = s.columns, t.columns = s.rows, t.i = s.j, t.j = s.i;
    t.difference = (span){1 - s.difference.end, 1 - s.difference.first};
    if (s.kind == SPLIT) t.detail = -s.detail - 1;
    return t;
}

INLINE shape in_rows(extent first, extent end, shape s) {
    s.i = overlap(s.i, (span){first, end});
    return s;
}

INLINE shape in_columns(extent first, extent end, shape s) {
    s.j = overlap(s.j, (span){first, end});
    return s;
}

INLINE shape stored_as(storage storage, shape s) {
    s.storage = storage;
    return s;
}

INLINE shape vector(extent n) { return stored_as(VECTOR, general(n, 1)); }

INLINE shape strided(extent n, extent step) {
    if (step == 1 || step == -1) return vector(n);
    shape s = stored_as(VECTOR, general(1, n));
    s.detail = step < 0 ? -step : step;
    return s;
}

INLINE shape on_diagonals(extent first, extent end, shape s) {
    s.difference = (span){first, end};
    return s;
}

/* What lies at least `offset` diagonals over, or under, the main one. */
INLINE shape over(extent m, extent n, extent offset) {
    return on_diagonals(offset, EVERYWHERE.end, general(m, n));
}

INLINE shape under(extent m, extent n, extent offset) {
    return on_diagonals(EVERYWHERE.first, 1 - offset, general(m, n));
}

INLINE shape diagonal(extent n) { return on_diagonals(0, 1, general(n, n)); }

INLINE shape if_valid(char uplo, char diag, shape s) {
    if ((uplo != 'U' && uplo != 'L') || (diag != 'U' && diag != 'N')) s.i.end = 0;
    return s;
}

INLINE shape trapezoid(char uplo, char diag, extent m, extent n) {
    return if_valid(uplo, diag, uplo == 'U' ? over(m, n, diag == 'U') : under(m, n, diag == 'U'));
}

INLINE shape triangle(char uplo, extent n) { return trapezoid(uplo, 'N', n, n); }

/* A trapezoid for U or L, and everything for any other letter. */
INLINE shape part(char uplo, extent m, extent n) {
    return uplo == 'U' || uplo == 'L' ? trapezoid(uplo, 'N', m, n) : general(m, n);
}

/* The n - 1 entries of a vector of n that go with the triangle's second diagonal. */
INLINE shape offdiagonal(char uplo, extent n) {
    return in_rows(uplo == 'U', n - (uplo != 'U'), vector(n));
}

/* The factors T of `groups` blocked QR factorizations of n columns each, side by side. */
INLINE shape block_triangles(extent nb, extent n, extent groups) {
    shape s = general(nb, n * groups);
    s.kind = BLOCK_TRIANGLES;
    s.detail = n;
    return s;
}

/* In either layout, each diagonal of a band is a row of its array. */
INLINE shape band(extent m, extent n, extent kl, extent ku) {
    shape s = general(kl < 0 || ku < 0 ? 0 : kl + ku + 1, n);
    s.sum = (span){ku, ku + m};
    return s;
}

/* A band under kl rows that are kept free for pivoting. */
INLINE shape band_under_fill(extent m, extent n, extent kl, extent ku) {
    return in_rows(kl, EVERYWHERE.end, band(m, n, kl, ku < 0 ? ku : kl + ku));
}

INLINE shape triangular_band(char uplo, char diag, extent n, extent kd) {
    const extent unit = diag == 'U';
    if (uplo == 'U') return if_valid(uplo, diag, in_rows(0, kd + 1 - unit, band(n, n, 0, kd)));
    return if_valid(uplo, diag, in_rows(unit, kd + 1, band(n, n, kd, 0)));
}

INLINE shape half_band(char uplo, extent n, extent kd) { return triangular_band(uplo, 'N', n, kd); }

INLINE shape packed(shape triangle) { return stored_as(PACKED, triangle); }

INLINE shape rfp(char transr, char uplo, char diag, extent n) {
    const bool is_even = n % 2 == 0;
    shape s = if_valid(uplo, diag, stored_as(RFP, general(n + is_even, (n + 1) / 2)));
    if (diag == 'U') {
        /* The rectangle holds the two halves of the main diagonal side by side. */
        s.kind = SPLIT;
        s.detail = uplo == 'U' ? -(n / 2) - 1 : -is_even;
    }
    return turned(transr != 'N', s);
}

INLINE shape with_room_for(extent columns, shape s) {
    s.room = columns;
    return s;
}

#endif
