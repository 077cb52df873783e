/* One call instruction reaches dgetrf_ twice: itself, and then through the argument's wide_lu. */
#include <dlfcn.h>
#include <stdint.h>

#include "../clients/expect.h"

__attribute__((noipa)) static int64_t first_pivot(void (*lu)()) {
    int64_t one = 1, pivot = -1, info;
    lu(&one, &one, &(double){2}, &one, &pivot, &info);
    return pivot;
}

int main(int count, char **arguments) {
    /* A 32-bit routine writes only the low half. */
    EXPECT(first_pivot(dlsym(RTLD_DEFAULT, "dgetrf_")) == 1 - (1L << 32));
    EXPECT(count == 2 && first_pivot(dlsym(dlopen(arguments[1], RTLD_LAZY), "wide_lu")) == 1);
}
