#include <tenon.h>

/* The compiler refuses prototypes that differ from the header's. */
#include "example-1.inc"

int main(void) {
    double zero = 0, f = 0;
    return tenon_dexpm(1, &zero, 1, &f, 1) || f != 1;
}
