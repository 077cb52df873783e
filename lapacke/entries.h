/* The two things that LAPACKE does with the entries of a shape. */
#ifndef TENON_LAPACKE_ENTRIES_H
#define TENON_LAPACKE_ENTRIES_H

#include "shapes.h"

#pragma GCC visibility push(hidden)

/* An array whose entries have the type s, d, c or z. Only FULL storage has a leading dimension. */
typedef struct {
    void *data;
    extent lead;
    char type;
    bool row_major;
} array;

INLINE extent bytes_of(char type) { return type == 's' ? 4 : type == 'z' ? 16 : 8; }

bool run_has_nan(char type, const void *x, extent count);
/* Each run starts `step` entries after the one before, and is `growth` entries longer. */
bool runs_have_nan(char type, const void *x, extent count, extent runs, extent step, extent growth);
bool has_nan(const shape *s, const array *a);
/* The two arrays have opposite layouts. */
void transpose(const shape *s, const array *from, const array *to);

#pragma GCC visibility pop

#endif
