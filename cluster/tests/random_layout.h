/* Layouts that use every kind of cut, order, padding and placement. */
#include "check.h"

enum { MAX_AXES = 4, MAX_EXTENT = 128 };

static inline void shuffle(int count, int *order) {
    for (int i = 0; i < count; i++) {
        int j = below(i + 1);
        order[i] = i;
        order[i] = order[j];
        order[j] = i;
    }
}

static inline tenon_mpi_layout *random_layout(int count, const int64_t *extents) {
    tenon_mpi_axis axes[MAX_AXES];
    int owners[MAX_AXES][MAX_EXTENT], order[MAX_AXES], used = 1;
    shuffle(count, order);
    for (int i = 0; i < count; i++) {
        int axis = order[i], parts = 1 + below(ranks / used), kind = below(3);
        for (int index = 0; index < extents[axis]; index++) owners[axis][index] = below(parts);
        axes[axis] = (tenon_mpi_axis){.extent = extents[axis], .parts = parts, .rank_stride = used};
        if (kind == 1) axes[axis].block = 1 + below(3);
        if (kind == 2) axes[axis].owners = owners[axis];
        if (below(4) == 0) axes[axis].room = extents[axis] + 1;
        used *= parts;
    }
    shuffle(count, order);
    tenon_mpi_layout *layout;
    OK(tenon_mpi_layout_create(group, count, axes, order, below(ranks - used + 1), &layout));
    return layout;
}
