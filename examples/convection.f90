! Convection and diffusion on a square, from one-based compressed rows: in one call, then with a solver that reports.
!
!     gfortran include/cel.f90 examples/convection.f90 -Ltarget/release -ltenon -o convection
!     LD_LIBRARY_PATH=target/release ./convection
module progress
  use, intrinsic :: iso_c_binding
  implicit none
contains
  ! `data` points to the number of iterations between two lines.
  integer(c_int) function show(data, iteration, residual) bind(c)
    type(c_ptr), value :: data
    integer(c_int), value :: iteration
    real(c_double), value :: residual
    integer, pointer :: every
    call c_f_pointer(data, every)
    if (mod(iteration, every) == 0) print '(a, i3, es10.2)', "  iteration", iteration, residual
    show = 0
  end function
end module

program convection
  use cel
  use progress
  implicit none
  integer, parameter :: side = 60, n = side*side
  real(c_double), parameter :: wind = 0.8d0
  integer :: starts(n + 1), columns(5*n), entries, row
  integer, target :: every = 2
  real(c_double) :: values(5*n), exact(n), b(n), x(n)
  type(cel_matrix) :: matrix
  type(cel_solver) :: solver
  type(cel_result) :: result

  entries = 0
  do row = 1, n
    starts(row) = entries + 1
    call put(row, 4 + wind)
    if (mod(row, side) /= 1) call put(row - 1, -1 - wind)
    if (mod(row, side) /= 0) call put(row + 1, -1d0)
    if (row > side) call put(row - side, -1d0)
    if (row <= n - side) call put(row + side, -1d0)
    exact(row) = sin(0.01d0*row)
  end do
  starts(n + 1) = entries + 1
  call check(cel_matrix_from_crs(n, n, starts, columns, values, 1, matrix))
  call check(cel_matrix_multiply(matrix, exact, b))

  call check(cel_gmres(n, starts, columns, values, 1, b, x, result=result))
  call report("GMRES with ILU(0)")

  call check(cel_solver_create(matrix, cel_options(method=CEL_METHOD_BICGSTAB, precond=CEL_PRECOND_AMG), solver))
  call check(cel_solver_set_monitor(solver, show, c_loc(every)))
  call check(cel_solver_solve(solver, b, x, result))
  call report("BiCGStab with AMG")
  call check(cel_solver_free(solver))
  call check(cel_matrix_free(matrix))

contains

  subroutine put(column, value)
    integer, intent(in) :: column
    real(c_double), intent(in) :: value
    entries = entries + 1
    columns(entries) = column
    values(entries) = value
  end subroutine

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= CEL_SUCCESS) error stop cel_last_error()
  end subroutine

  subroutine report(name)
    character(*), intent(in) :: name
    print '(a, ": ", i0, " iterations, error", es9.1)', name, result%iterations, maxval(abs(x - exact))
    if (.not. all(abs(x - exact) < 1d-6)) error stop "the solution is wrong"
  end subroutine
end program
