/* A module whose ilaenv_ steers the reference routines, for as long as it is loaded. */
int questions;

int ilaenv_(void) {
    questions++;
    return 1;
}
