! One call of each family, through Tenon's modules.
module fftw3
  use, intrinsic :: iso_c_binding
  include 'fftw/fftw3.f03'
end module

program families
  use fftw3
  use mkl_dfti
  use mkl_pardiso
  use mkl_spblas
  use mkl_vml
  implicit none
  real(8) :: x(4, 2), values(3), y(2), z(2)
  complex(8) :: spectrum(3, 2), again(3, 2)
  complex(8), parameter :: wanted(3) = [(11, 0), (-2, 1), (-3, 0)]
  integer :: starts(3), columns(3), iparm(64), unused(2), error
  integer(8) :: old_plan
  type(DFTI_DESCRIPTOR), pointer :: handle
  type(sparse_matrix_t) :: a
  type(matrix_descr) :: upper
  type(MKL_PARDISO_HANDLE) :: pt(64)
  type(c_ptr) :: plan

  y = [4, 9]
  call vdsqrt(2, y, z)
  call expect(all(abs(z - [2, 3]) < 1d-14))

  x = reshape([1, 2, 3, 4, 0, 1, 0, 0], [4, 2])
  call expect(DftiCreateDescriptor(handle, DFTI_DOUBLE, DFTI_REAL, 2, [4, 2]) == 0)
  call expect(DftiSetValue(handle, DFTI_PLACEMENT, DFTI_NOT_INPLACE) == 0)
  call expect(DftiSetValue(handle, DFTI_OUTPUT_STRIDES, [0, 1, 3]) == 0)
  call expect(DftiCommitDescriptor(handle) == 0)
  call expect(DftiComputeForward(handle, x(:, 1), spectrum(:, 1)) == 0)
  call expect(DftiFreeDescriptor(handle) == 0)
  call expect(all(abs(spectrum(:, 1) - wanted) < 1d-14))
  call expect(index(DftiErrorMessage(DftiCommitDescriptor(handle)), 'not a descriptor') > 0)

  plan = fftw_plan_dft_r2c_2d(2_c_int, 4_c_int, x, again, FFTW_ESTIMATE)
  call fftw_execute_dft_r2c(plan, x, again)
  call expect(all(abs(again - spectrum) < 1d-14))
  again = 0
  call dfftw_plan_dft_r2c_2d(old_plan, 4, 2, x, again, int(FFTW_ESTIMATE))
  call dfftw_execute_dft_r2c(old_plan, x, again)
  call expect(all(abs(again - spectrum) < 1d-14))

  starts = [1, 3, 4]
  columns = [1, 2, 2]
  values = [4, 2, 5]
  upper = matrix_descr(SPARSE_MATRIX_TYPE_SYMMETRIC, SPARSE_FILL_MODE_UPPER, SPARSE_DIAG_NON_UNIT)
  call expect(mkl_sparse_d_create_csr(a, SPARSE_INDEX_BASE_ONE, 2, 2, starts, starts(2:), columns, values) == 0)
  call expect(mkl_sparse_d_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1d0, a, upper, z, 0d0, y) == 0)
  call expect(all(abs(y - [14, 19]) < 1d-14))

  z = 0
  call pardisoinit(pt, 2, iparm)
  call pardiso(pt, 1, 1, 2, 13, 2, values, starts, columns, unused, 1, iparm, 0, y, z, error)
  call expect(error == 0 .and. all(abs(z - [2, 3]) < 1d-14))

contains

  subroutine expect(condition)
    logical, intent(in) :: condition
    if (.not. condition) error stop 'a check failed'
  end subroutine
end program
