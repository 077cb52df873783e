/* Visits the entries of a shape, to look for a NaN or to transpose them. */
#include <string.h>

#include "entries.h"

/* A tile of this order stays in the first cache in both layouts. */
enum { TILE = 32 };
/* So many columns are copied side by side, unless they are ragged and short. */
enum { STRIP = 4, LEAST_FOR_STRIPS = 20 };
/* A rectangle of fewer entries is copied in less time than it takes to call the library. */
enum { SMALL = 24, LEAST_FOR_LIBRARY = SMALL * SMALL };

typedef void omatcopy(const char *order, const char *trans, const int64_t *rows,
                      const int64_t *columns, const void *alpha, const void *a, const int64_t *lda,
                      void *b, const int64_t *ldb);
omatcopy somatcopy_64_, domatcopy_64_, comatcopy_64_, zomatcopy_64_;

INLINE bool is_empty(span s) { return s.first >= s.end; }

INLINE extent count_regions(const shape *s) {
    if (is_empty(s->i) || is_empty(s->j)) return 0;
    if (s->kind != BLOCK_TRIANGLES) return s->kind == SPLIT ? 2 : 1;
    return s->columns / s->detail * ((s->detail + s->rows - 1) / s->rows);
}

/* One of the convex regions of `s`, with the lines of `a` for its columns. */
INLINE shape region(const shape *s, extent index, const array *a) {
    shape r = *s;
    if (s->kind == SPLIT && index == 0) r.difference.end = s->detail;
    if (s->kind == SPLIT && index == 1) r.difference.first = s->detail + 2;
    if (s->kind == BLOCK_TRIANGLES) {
        const extent blocks = (s->detail + s->rows - 1) / s->rows;
        const extent group = index / blocks * s->detail, first = group + index % blocks * s->rows;
        r.j = (span){first, min(first + s->rows, group + s->detail)};
        r.difference.first = first;
    }
    return a->row_major && s->storage != VECTOR ? turned(true, r) : r;
}

INLINE span rows_in_column(const shape *r, extent j) {
    return (span){max(r->i.first, max(j + 1 - r->difference.end, r->sum.first - j)),
                  min(r->i.end, min(j + 1 - r->difference.first, r->sum.end - j))};
}

/* Column j starts at entry j lead + growth j (j + 1) / 2. */
typedef struct {
    char *data;
    extent lead, growth;
} columns;

INLINE columns columns_of(const shape *r, const array *a) {
    const bool is_upper = r->difference.first >= 0;
    if (r->storage == PACKED) return (columns){a->data, is_upper ? 0 : r->rows, is_upper ? 1 : -1};
    const extent lead = r->storage == FULL ? a->lead : r->storage == RFP ? r->rows : r->detail;
    return (columns){a->data, lead, 0};
}

INLINE char *entry(columns a, extent i, extent j, extent bytes) {
    return a.data + (i + j * a.lead + a.growth * (j * (j + 1) >> 1)) * bytes;
}

/* Not zero in some lane once a NaN has been seen. With wider lanes, GCC leaves the vectors. */
typedef int32_t evidence __attribute__((vector_size(16)));

INLINE bool is_found(evidence found) {
    uint64_t halves[2];
    memcpy(halves, &found, sizeof found);
    return halves[0] | halves[1];
}

#define DEFINE_SCAN(name, real)                                                                    \
    INLINE evidence name(const real *x, extent count) {                                            \
        typedef real lanes __attribute__((vector_size(16), aligned(sizeof(real)), may_alias));     \
        const extent width = sizeof(lanes) / sizeof(real);                                         \
        evidence found = {0};                                                                      \
        if (count < width) {                                                                       \
            for (extent i = 0; i < count; i++) found |= x[i] != x[i];                              \
            return found;                                                                          \
        }                                                                                          \
        /* From both ends, until they meet or overlap. */                                          \
        for (const real *y = x + count - width; x < y + width; x += width, y -= width) {           \
            const lanes a = *(const lanes *)x, b = *(const lanes *)y;                              \
            found |= (evidence)(a != a) | (evidence)(b != b);                                      \
        }                                                                                          \
        return found;                                                                              \
    }
DEFINE_SCAN(scan_floats, float)
DEFINE_SCAN(scan_doubles, double)

INLINE evidence scan(char type, const void *x, extent count) {
    const extent reals = type == 'c' || type == 'z' ? 2 * count : count;
    return type == 's' || type == 'c' ? scan_floats(x, reals) : scan_doubles(x, reals);
}

bool run_has_nan(char type, const void *x, extent count) { return is_found(scan(type, x, count)); }

bool runs_have_nan(char type, const void *x, extent count, extent runs, extent step,
                   extent growth) {
    evidence found = {0};
    if (type == 'c' || type == 'z') count *= 2, step *= 2, growth *= 2;
    if (type == 's' || type == 'c') {
        for (extent k = 0; k < runs; k++)
            found |= scan_floats((const float *)x + k * step, count + k * growth);
    } else {
        for (extent k = 0; k < runs; k++)
            found |= scan_doubles((const double *)x + k * step, count + k * growth);
    }
    return is_found(found);
}

INLINE bool has_nan_of(char type, const shape *s, const array *a) {
    evidence found = {0};
    for (extent index = 0, regions = count_regions(s); index < regions; index++) {
        const shape r = region(s, index, a);
        const columns stored = columns_of(&r, a);
        for (extent j = r.j.first; j < r.j.end; j++) {
            const span i = rows_in_column(&r, j);
            found |= scan(type, entry(stored, i.first, j, bytes_of(type)), i.end - i.first);
        }
    }
    return is_found(found);
}

bool has_nan(const shape *s, const array *a) {
    if (!a->data) return false;
    return a->type == 'd'   ? has_nan_of('d', s, a)
           : a->type == 's' ? has_nan_of('s', s, a)
           : a->type == 'z' ? has_nan_of('z', s, a)
                            : has_nan_of('c', s, a);
}

typedef struct {
    shape region;
    columns from, to;
    char type;
} transposition;

static void transpose_rectangle(const transposition *t, span i, span j) {
    static const float single[2] = {1, 0};
    static const double twice[2] = {1, 0};
    const extent rows = i.end - i.first, count = j.end - j.first, bytes = bytes_of(t->type);
    omatcopy *copy = t->type == 's'   ? somatcopy_64_
                     : t->type == 'd' ? domatcopy_64_
                     : t->type == 'c' ? comatcopy_64_
                                      : zomatcopy_64_;
    const void *one = t->type == 's' || t->type == 'c' ? (const void *)single : twice;
    copy("C", "T", &rows, &count, one, entry(t->from, i.first, j.first, bytes), &t->from.lead,
         entry(t->to, j.first, i.first, bytes), &t->to.lead);
}

/* Copies `width` adjacent columns, from column j on. Both it and `bytes` are constants. */
INLINE void transpose_strip(columns from, columns to, span rows, extent j, int width, int bytes) {
    const char *source[STRIP];
    for (int k = 0; k < width; k++) source[k] = entry(from, 0, j + k, bytes);
    char *target = entry(to, j, rows.first, bytes);
    extent step = (to.lead + to.growth * (rows.first + 1)) * bytes;
    for (extent i = rows.first; i < rows.end; i++, target += step, step += to.growth * bytes) {
#pragma GCC unroll 4
        for (int k = 0; k < width; k++) memcpy(target + k * bytes, source[k] + i * bytes, bytes);
    }
}

INLINE void transpose_tile_of(int bytes, const transposition *t, span rows, span js) {
    const columns from = t->from, to = t->to;
    extent j = js.first;
    /* The region is convex, so the outer columns of a strip show which rows all of them have. */
    for (; j + STRIP <= js.end && rows.end - rows.first >= LEAST_FOR_STRIPS; j += STRIP) {
        span each[STRIP];
        for (int k = 0; k < STRIP; k++) each[k] = overlap(rows, rows_in_column(&t->region, j + k));
        span common = overlap(each[0], each[STRIP - 1]);
        if (is_empty(common)) common = (span){rows.end, rows.end};
        transpose_strip(from, to, common, j, STRIP, bytes);
        for (int k = 0; k < STRIP; k++) {
            const span above = {each[k].first, min(common.first, each[k].end)};
            if (!is_empty(above)) transpose_strip(from, to, above, j + k, 1, bytes);
            const span below = {common.end, each[k].end};
            if (!is_empty(below)) transpose_strip(from, to, below, j + k, 1, bytes);
        }
    }
    for (; j < js.end; j++) {
        transpose_strip(from, to, overlap(rows, rows_in_column(&t->region, j)), j, 1, bytes);
    }
}

static void transpose_tile(const transposition *t, span i, span j) {
    switch (bytes_of(t->type)) {
    case 4:
        return transpose_tile_of(4, t, i, j);
    case 8:
        return transpose_tile_of(8, t, i, j);
    default:
        return transpose_tile_of(16, t, i, j);
    }
}

static bool meets(span a, extent least, extent most) { return most >= a.first && least < a.end; }
static bool holds(span a, extent least, extent most) { return least >= a.first && most < a.end; }

/* Halves the block until it lies outside the region, or inside, or is one tile. */
static void transpose_block(const transposition *t, span i, span j) {
    const shape *r = &t->region;
    const extent rows = i.end - i.first, count = j.end - j.first;
    const extent corner = j.first - (i.end - 1), sum = i.first + j.first, range = rows + count - 2;
    if (!meets(r->difference, corner, corner + range) || !meets(r->sum, sum, sum + range)) return;
    if (holds(r->difference, corner, corner + range) && holds(r->sum, sum, sum + range) &&
        r->storage != PACKED && rows * count >= LEAST_FOR_LIBRARY) {
        transpose_rectangle(t, i, j);
    } else if (rows > TILE && rows >= count) {
        const extent middle = i.first + (rows + TILE) / (2 * TILE) * TILE;
        transpose_block(t, (span){i.first, middle}, j);
        transpose_block(t, (span){middle, i.end}, j);
    } else if (count > TILE) {
        const extent middle = j.first + (count + TILE) / (2 * TILE) * TILE;
        transpose_block(t, i, (span){j.first, middle});
        transpose_block(t, i, (span){middle, j.end});
    } else {
        transpose_tile(t, i, j);
    }
}

INLINE bool is_all(span s, extent count) { return s.first == 0 && s.end == count; }

INLINE void transpose_small_of(int bytes, extent rows, extent count, columns from, columns to) {
    extent j = 0;
    for (; j + STRIP <= count; j += STRIP)
        transpose_strip(from, to, (span){0, rows}, j, STRIP, bytes);
    for (; j < count; j++) transpose_strip(from, to, (span){0, rows}, j, 1, bytes);
}

/* A whole small matrix, which is the commonest case and has no time for regions. */
static bool transposes_small(const shape *s, const array *from, const array *to) {
    const bool is_whole = s->storage == FULL && s->kind == CONVEX && is_all(s->i, s->rows) &&
                          is_all(s->j, s->columns) && s->sum.first < 0 &&
                          s->difference.first <= -s->rows && s->difference.end >= s->columns;
    if (!is_whole || s->rows > SMALL || s->columns > SMALL) return false;
    const extent rows = from->row_major ? s->columns : s->rows, count = s->rows + s->columns - rows;
    const columns source = {from->data, from->lead, 0}, target = {to->data, to->lead, 0};
    const extent bytes = bytes_of(from->type);
    if (bytes == 4) transpose_small_of(4, rows, count, source, target);
    if (bytes == 8) transpose_small_of(8, rows, count, source, target);
    if (bytes == 16) transpose_small_of(16, rows, count, source, target);
    return true;
}

void transpose(const shape *s, const array *from, const array *to) {
    if (!from->data || !to->data || transposes_small(s, from, to)) return;
    for (extent index = 0, regions = count_regions(s); index < regions; index++) {
        const shape source = region(s, index, from), target = region(s, index, to);
        const transposition t = {source, columns_of(&source, from), columns_of(&target, to),
                                 from->type};
        transpose_block(&t, source.i, source.j);
    }
}
