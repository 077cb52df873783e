! Right for either width of default integers: through the module, and through plain externals.
program default_integers
  use tenon
  implicit none
  complex(kind(1d0)) :: x(2) = [(1, 1), (2, 0)], y(2) = [(3, 0), (0, 4)]
  integer :: pivots(2) = -1, info = -1
  if (abs(zdotc(2, x, 1, y, 1) - (3, 5)) > 0) error stop 'zdotc'
  if (izamax(2, y, 1) /= 2) error stop 'izamax'
  call zgetrf(2, 1, y, 2, pivots, info)
  if (info /= 0 .or. any(pivots /= [2, -1])) error stop 'zgetrf'
#ifdef EXTERNALS
  call without_module()
#endif
end program

subroutine without_module()
  implicit none
  external :: zgetrf, dgetf2
  complex(kind(1d0)) :: y(2) = [(3, 0), (0, 4)]
  double precision :: a(2) = [1, 2]
  integer :: pivots(3) = -1, info = -1
  call zgetrf(2, 1, y, 2, pivots, info)
  call dgetf2(2, 1, a, 2, pivots(2), info)
  if (info /= 0 .or. any(pivots /= [2, 2, -1])) error stop 'externals'
end subroutine
