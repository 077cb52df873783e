! What the example leaves out of the module cel: single precision, 64-bit indices, files, callbacks and errors.
module maps
  use, intrinsic :: iso_c_binding
  implicit none
contains
  integer(c_int) function double_it(data, x, y) bind(c)
    type(c_ptr), value :: data
    real(c_float), intent(in) :: x(*)
    real(c_float), intent(inout) :: y(*)
    y(:2) = 2*x(:2)
    double_it = merge(1, 0, c_associated(data))
  end function
end module

program sparse
  use cel
  use maps
  implicit none
  integer(c_int64_t), parameter :: one = 1, two = 2, places(2) = [1, 2]
  character(40) :: path = "diagonal.mtx"
  type(cel_matrix_f) :: matrix
  type(cel_solver_f) :: solver
  type(cel_result) :: result
  type(cel_counter) :: counter
  real :: x(2), constants(2, 1) = 1
  integer :: rows, cols

  call expect(cel_matrix_from_coo(two, two, two, places, places, [2., 4.], one, matrix), CEL_SUCCESS)
  call expect(cel_matrix_write(path, matrix), CEL_SUCCESS)
  call expect(cel_matrix_free(matrix), CEL_SUCCESS)
  call expect(cel_matrix_read("diagonal.mtx", matrix), CEL_SUCCESS)
  call expect(cel_matrix_sizes(matrix, rows, cols), CEL_SUCCESS)
  call expect(rows*cols, 4)
  call expect(cel_solver_create(matrix, solver=solver), CEL_SUCCESS)
  call expect(cel_solver_set_near_null(solver, 1, constants), CEL_SUCCESS)
  call expect(cel_solver_solve(solver, [6., 20.], x, result), CEL_SUCCESS)
  call expect(nint(1000*x(1) + x(2)), 3005)
  call expect(result%precond, CEL_PRECOND_AMG)
  call expect(cel_solver_counter(solver, CEL_PHASE_PRODUCT, counter), CEL_SUCCESS)
  call expect(int(counter%calls), 3)
  call expect(cel_solver_free(solver), CEL_SUCCESS)
  call expect(cel_matrix_free(matrix), CEL_SUCCESS)

  call expect(cel_matrix_from_callback(2, double_it, c_null_ptr, matrix=matrix), CEL_SUCCESS)
  call expect(cel_solver_create(matrix, solver=solver), CEL_SUCCESS)
  call expect(cel_solver_set_preconditioner(solver, double_it, c_null_ptr), CEL_SUCCESS)
  call expect(cel_solver_solve(solver, [6., 20.], x), CEL_SUCCESS)
  call expect(nint(1000*x(1) + x(2)), 3010)

  call expect(cel_cg(2, [1, 2, 3], [1, 2], [1., 0.], 1, [1., 1.], x), CEL_ZERO_DIAGONAL)
  call expect(cel_last_error_row(), 2)
  call expect(index(cel_last_error(), "zero diagonal entry in row 2"), 1)

contains

  subroutine expect(found, wanted)
    integer, intent(in) :: found, wanted
    if (found == wanted) return
    print *, "found", found, "instead of", wanted
    error stop cel_last_error()
  end subroutine
end program
