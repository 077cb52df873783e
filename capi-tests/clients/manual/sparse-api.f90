program sparse_example
  use cel
  implicit none
  integer :: status, n = 2, starts(3) = [1, 3, 5], columns(4) = [1, 2, 1, 2]
  double precision :: values(4) = [4, 1, 1, 3], b(2) = [6, 7], x(2) = 0
  type(cel_result) :: result
  include "example-1.inc"
  if (status /= 0 .or. .not. all(abs(x - [1, 2]) < 1d-9)) error stop
end program
