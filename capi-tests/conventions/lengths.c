/* MKL's header gives these routines no hidden lengths, so they find any value in those places. */
#include <sys/mman.h>
#include <unistd.h>

#include "../clients/expect.h"

INTEGER ilaenv(), ilaenv2stage(), iparam2stage(), iparmq(), lsamen();

#define INT(value) (&(INTEGER){value})
#define ASK(tuner, question, name, length, other)                                                  \
    tuner(INT(question), name, "N", INT(1000), INT(32), INT(1000), INT(-1), length, other)

int main(void) {
    const long stale[] = {0, -1, 1, 3, 6, 100, 1L << 40};
    for (const long *length = stale; length < stale + sizeof stale / sizeof *stale; length++) {
#define EXPECT_AS_FORTRAN(tuner, question, name)                                                   \
    EXPECT(ASK(tuner, question, name, *length, *length) ==                                         \
           ASK(tuner, question, name, sizeof name - 1, 1L))
        EXPECT(ASK(ilaenv, 1, "DGEQRF", *length, *length) > 1);
        EXPECT(ASK(ilaenv2stage, 4, "DSYTRD_2STAGE", *length, *length) > 1000);
        EXPECT_AS_FORTRAN(ilaenv, 1, "DGEQRF");
        EXPECT_AS_FORTRAN(ilaenv2stage, 4, "DSYTRD_2STAGE");
        EXPECT_AS_FORTRAN(iparam2stage, 20, "DSYTRD_SB2ST");
        EXPECT_AS_FORTRAN(iparmq, 16, "DGGHRD");
        EXPECT(lsamen(INT(3), "dge", "DGEQRF", *length, 0L));
        EXPECT(!lsamen(INT(4), "dge", "DGEQRF", *length, 0L));
    }

    /* A Fortran string has no end mark, and may be the last thing before unmapped memory. */
    const long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED && !munmap(pages + page, page));
    const char *name = memcpy(pages + page - 6, "DGEQRF", 6);
    EXPECT(ASK(ilaenv, 1, name, 6L, 1L) == ASK(ilaenv, 1, "DGEQRF", 6L, 1L));
    EXPECT(!lsamen(INT(7), name, "DGEQRFP", 6L, 7L));
    return 0;
}
