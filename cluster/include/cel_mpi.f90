! Interfaces to cel_mpi.h, which documents them. Compile cel.f90 and tenon_mpi.f90 first.
! Each name is generic over precision and index kind. Leave out an argument where C passes null.
module cel_mpi
  use cel
  use tenon_mpi
  implicit none

  integer(c_int), parameter :: CEL_MPI_ISEND = 1, CEL_MPI_ISEND_IDX = 2, CEL_MPI_ISEND_COMM_BUFFER = 3, &
    CEL_MPI_IBCAST = 4
  integer(c_int), parameter :: CEL_MPI_BLOCKING = 1, CEL_MPI_NON_BLOCKING = 2
  integer(c_int), parameter :: CEL_MPI_SYNC = 1, CEL_MPI_ASYNC = 2
  integer(c_int), parameter :: CEL_MPI_WHOLE_NODE = -1, CEL_MPI_NO_OVERLAP = -1, CEL_MPI_PHASE_HALO = 5

  type, bind(c) :: cel_mpi_options
    integer(c_int) :: halo = 0, reduction = 0, ranks_per_master = 0, schwarz = 0, overlap = 0
  end type

  interface cel_mpi_solver_create
    integer(c_int) function cel_mpi_solver_create(group, rows, starts, columns, values, base, &
        options, spreading, solver) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int), value :: rows, base
      integer(c_int), intent(in) :: starts(*), columns(*)
      real(c_double), intent(in) :: values(*)
      type(cel_options), intent(in), optional :: options
      type(cel_mpi_options), intent(in), optional :: spreading
      type(c_ptr), intent(out) :: solver
    end function
    integer(c_int) function cel_mpi_solver_create_f(group, rows, starts, columns, values, base, &
        options, spreading, solver) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int), value :: rows, base
      integer(c_int), intent(in) :: starts(*), columns(*)
      real(c_float), intent(in) :: values(*)
      type(cel_options), intent(in), optional :: options
      type(cel_mpi_options), intent(in), optional :: spreading
      type(c_ptr), intent(out) :: solver
    end function
    integer(c_int) function cel_mpi_solver_create_64(group, rows, starts, columns, values, base, &
        options, spreading, solver) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int64_t), value :: rows, base
      integer(c_int64_t), intent(in) :: starts(*), columns(*)
      real(c_double), intent(in) :: values(*)
      type(cel_options), intent(in), optional :: options
      type(cel_mpi_options), intent(in), optional :: spreading
      type(c_ptr), intent(out) :: solver
    end function
    integer(c_int) function cel_mpi_solver_create_f_64(group, rows, starts, columns, values, base, &
        options, spreading, solver) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int64_t), value :: rows, base
      integer(c_int64_t), intent(in) :: starts(*), columns(*)
      real(c_float), intent(in) :: values(*)
      type(cel_options), intent(in), optional :: options
      type(cel_mpi_options), intent(in), optional :: spreading
      type(c_ptr), intent(out) :: solver
    end function
  end interface

  interface cel_mpi_solver_solve
    integer(c_int) function cel_mpi_solver_solve(solver, b, x, result) bind(c)
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: b(*)
      real(c_double), intent(inout) :: x(*)
      type(cel_result), intent(out), optional :: result
    end function
    integer(c_int) function cel_mpi_solver_solve_f(solver, b, x, result) bind(c)
      import
      type(c_ptr), value :: solver
      real(c_float), intent(in) :: b(*)
      real(c_float), intent(inout) :: x(*)
      type(cel_result), intent(out), optional :: result
    end function
  end interface

  interface cel_mpi_solver_set_near_null
    integer(c_int) function cel_mpi_solver_set_near_null(solver, count, vectors) bind(c)
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      real(c_double), intent(in) :: vectors(*)
    end function
    integer(c_int) function cel_mpi_solver_set_near_null_f(solver, count, vectors) bind(c)
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      real(c_float), intent(in) :: vectors(*)
    end function
  end interface

  interface
    integer(c_int) function cel_mpi_solver_set_monitor(solver, monitor, data) bind(c)
      import
      type(c_ptr), value :: solver, data
      procedure(cel_monitor), optional :: monitor
    end function

    integer(c_int) function cel_mpi_solver_history(solver, count, residuals) bind(c)
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      real(c_double), intent(out) :: residuals(*)
    end function

    integer(c_int) function cel_mpi_solver_counters(solver, phase, counters) bind(c)
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: phase
      type(cel_counter), intent(inout) :: counters(*)
    end function

    integer(c_int) function cel_mpi_solver_choices(solver, halo, masters) bind(c)
      import
      type(c_ptr), value :: solver
      integer(c_int), intent(out), optional :: halo, masters
    end function

    integer(c_int) function cel_mpi_solver_free(solver) bind(c)
      import
      type(c_ptr), value :: solver
    end function
  end interface
end module
