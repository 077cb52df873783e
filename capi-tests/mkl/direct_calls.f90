! MKL's include file renames this call.
#include "mkl_direct_call.fi"
program direct_calls
  implicit none
  double precision :: a(4) = [1, 2, 3, 4], c(4) = 0
  call dgemm('N', 'N', 2, 2, 2, 1d0, a, 2, a, 2, 0d0, c, 2)
  if (maxval(abs(c - [7, 10, 15, 22])) > 0) error stop 'dgemm'
end program
