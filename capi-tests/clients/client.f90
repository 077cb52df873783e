! A Fortran program on Tenon alone: through the module, and through plain externals.
program client
  use tenon
  implicit none
  external :: dsyev, mkl_set_dynamic, mkl_set_num_threads, mkl_get_version_string
  integer, external :: mkl_get_max_threads
  integer, parameter :: dp = kind(1d0)
  real(dp) :: a(2, 2), c(2, 2), values(2), work(10), x, y, cosine, sine
  complex(dp) :: z(2) = [(1, 1), (2, 0)], w(2) = [(3, 0), (0, 4)]
  integer :: pivots(2), info, position
  character(len=60) :: version
  character(len=6) :: culprit
  common /complaint/ position, culprit

  a = reshape([1, 2, 3, 4], [2, 2])
  call dgemm('No transpose', 'Transpose', 2, 2, 2, 1d0, a, 2, a, 2, 0d0, c, 2)
  if (maxval(abs(c - matmul(a, transpose(a)))) > 0) error stop 'dgemm'
  if (abs(zdotc(2, z, 1, w, 1) - (3, 5)) > 0) error stop 'zdotc'
  if (abs(sdot(2, [1., 2.], 1, [3., 4.], 1) - 11) > 0) error stop 'sdot'
  x = 3
  y = 4
  call drotg(x, y, cosine, sine)
  if (abs(x - 5) + abs(cosine - 0.6d0) > 1d-14) error stop 'drotg'

  call dgetrf(2, 2, a, 2, pivots, info)
  if (info /= 0 .or. any(pivots /= 2)) error stop 'dgetrf'
  a = reshape([2, 1, 1, 2], [2, 2])
  call dsyev('V', 'U', 2, a, 2, values, work, size(work), info)
  if (info /= 0 .or. maxval(abs(values - [1, 3])) > 1d-14) error stop 'dsyev'
  call dpotrf('L', 2, a, 1, info)
  if (info /= -4 .or. position /= 4 .or. culprit /= 'DPOTRF') error stop 'xerbla'

  a = reshape([0, 1, -1, 0], [2, 2])
  if (tenon_dexpm(2_8, a, 2_8, c, 2_8) /= 0) error stop 'tenon_dexpm'
  if (maxval(abs(c(:, 1) - [cos(1d0), sin(1d0)])) > 1d-15) error stop 'tenon_dexpm'
  if (tenon_zpolyval(1_8, 1_8, w, z(1:1), 1_8, z(2:2), 1_8) /= 0) error stop 'tenon_zpolyval'
  if (abs(z(2) - (-1, 4)) > 0) error stop 'tenon_zpolyval'
  if (tenon_dexpm(1_8, [1d3], 1_8, c, 1_8) /= tenon_overflow) error stop 'tenon_overflow'

  call mkl_set_dynamic(0) ! or the count is capped at the cores there are
  call mkl_set_num_threads(3)
  if (mkl_get_max_threads() /= 3) error stop 'mkl_get_max_threads'
  call tenon_set_num_threads(2)
  if (tenon_get_num_threads() /= 2) error stop 'tenon_get_num_threads'
  call mkl_get_version_string(version)
  if (version(1:5) /= 'Tenon' .or. version(60:60) /= ' ') error stop 'mkl_get_version_string'
end program

subroutine xerbla(name, info)
  implicit none
  character(len=*), intent(in) :: name
  integer, intent(in) :: info
  integer :: position
  character(len=6) :: culprit
  common /complaint/ position, culprit
  culprit = name
  position = info
end subroutine
