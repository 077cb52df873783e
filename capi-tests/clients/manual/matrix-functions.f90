program exponential_example
  use tenon
  use iso_c_binding
  implicit none
  double precision :: a(2, 2) = reshape([0, 0, 3, 0], [2, 2]), f(2, 2)
  include "example-1.inc"
  if (.not. all(abs(f - reshape([1, 0, 3, 1], [2, 2])) < 1d-14)) error stop
end program
