! A gfortran program takes complex results in registers, also when it is linked with MKL.
program gfortran_convention
  implicit none
  external :: zgetrf
  complex(kind(1d0)), external :: zdotc, zladiv
  complex(kind(1d0)) :: x(2) = [(1, 1), (2, 0)], y(2) = [(3, 0), (0, 4)]
  integer :: pivots(2) = -1, info = -1
  if (abs(zdotc(2, x, 1, y, 1) - (3, 5)) > 0) error stop 'zdotc'
  if (abs(zladiv(y(2), x(2)) - (0, 2)) > 0) error stop 'zladiv'
  call zgetrf(2, 1, y, 2, pivots, info)
  if (info /= 0 .or. any(pivots /= [2, -1])) error stop 'zgetrf'
end program
