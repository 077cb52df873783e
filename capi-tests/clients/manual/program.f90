program inner_product
  use tenon
  implicit none
  double precision :: x(3) = [1, 2, 3]
  if (nint(ddot(3, x, 1, x, 1)) /= 14) error stop
end program
