! Calls each interface of the modules.
program client
  use mpi_f08
  use cel_mpi
  implicit none
  integer(c_int64_t), parameter :: one = 1, two = 2, complex_bytes = 16
  type(c_ptr) :: group
  integer :: rank, ranks, provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call ok(tenon_mpi_group_create(MPI_COMM_WORLD%MPI_VAL, group))
  call arrays()
  call products()
  call solvers()
  call tenon_mpi_group_free(group)
  if (rank == 0) print "(a)", "passed"
  call MPI_Finalize()

contains

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop tenon_mpi_last_error()
  end subroutine

  subroutine arrays()
    type(c_ptr) :: slabs, whole, fft, plan
    type(MPI_Datatype) :: in_file, in_memory
    complex(c_double), allocatable :: ones(:, :), spectrum(:, :)
    complex(c_double) :: gathered(6, 5)
    integer(c_int64_t) :: columns(5), offset
    integer(c_int) :: owner
    call ok(tenon_mpi_layout_create(group, 2, [tenon_mpi_axis(6), tenon_mpi_axis(5, parts=ranks)], &
      first_rank=0, layout=slabs))
    call ok(tenon_mpi_layout_create(group, 2, [tenon_mpi_axis(6), tenon_mpi_axis(5)], [0, 1], 0, whole))
    allocate (ones(6, tenon_mpi_layout_indices(slabs, 1, columns)), source=(1d0, 0d0))
    allocate (spectrum, mold=ones)
    if (tenon_mpi_layout_length(slabs) /= size(ones)) error stop "length"
    call ok(tenon_mpi_layout_locate(slabs, [two, columns(1)], owner, offset))
    if (owner /= rank .or. offset /= 2) error stop "locate"
    call ok(tenon_mpi_fft_create(slabs, slabs, complex_bytes, fft))
    call ok(tenon_mpi_fft_run(fft, tenon_mpi_forward, ones, spectrum))
    call ok(tenon_mpi_reshape_create(slabs, whole, complex_bytes, plan))
    call ok(tenon_mpi_reshape_run(plan, spectrum, gathered))
    if (rank == 0) then
      if (abs(gathered(1, 1) - 30) + abs(sum(abs(gathered)) - 30) > 1d-12) error stop "spectrum"
    end if
    call ok(tenon_mpi_layout_write(whole, complex_bytes, path="spectrum"//c_null_char, offset=two, data=gathered))
    call ok(tenon_mpi_layout_read(slabs, complex_bytes, [0, 1], "spectrum"//c_null_char, two, ones))
    if (any(abs(ones - spectrum) > 0)) error stop "file"
    call ok(tenon_mpi_layout_view(slabs, complex_bytes, in_file=in_file%MPI_VAL, in_memory=in_memory%MPI_VAL))
    call MPI_Type_free(in_file)
    call MPI_Type_free(in_memory)
    call tenon_mpi_reshape_free(plan)
    call tenon_mpi_fft_free(fft)
    call tenon_mpi_layout_free(slabs)
    call tenon_mpi_layout_free(whole)
  end subroutine

  ! Each rank has one row of 3 I + the cyclic shift.
  subroutine solvers()
    type(c_ptr) :: solver
    type(cel_result) :: result
    type(cel_counter) :: counters(ranks)
    real(c_double) :: x(1), history(1)
    real(c_float) :: single(1)
    integer(c_int) :: halo, columns(2)
    columns = [rank, mod(rank + 1, ranks)] + 1
    call ok(cel_mpi_solver_create(group, 1, [1, 3], columns, [3d0, 1d0], 1, &
      spreading=cel_mpi_options(halo=CEL_MPI_IBCAST), solver=solver))
    call ok(cel_mpi_solver_set_near_null(solver, 1, [1d0]))
    call ok(cel_mpi_solver_set_monitor(solver, data=c_null_ptr))
    call ok(cel_mpi_solver_solve(solver, [8d0], x, result))
    call ok(cel_mpi_solver_history(solver, 1, history))
    call ok(cel_mpi_solver_counters(solver, CEL_MPI_PHASE_HALO, counters))
    call ok(cel_mpi_solver_choices(solver, halo))
    call ok(cel_mpi_solver_free(solver))
    if (abs(x(1) - 2) + abs(history(1) - 1) > 1d-8 .or. result%precond /= CEL_PRECOND_AMG) error stop "solve"
    if (halo /= CEL_MPI_IBCAST .or. any(counters%bytes <= 0)) error stop "halo"
    call ok(cel_mpi_solver_create(group, one, [one, one + two], int(columns, c_int64_t), [3.0, 1.0], one, &
      solver=solver))
    call ok(cel_mpi_solver_solve(solver, [8.0], single))
    call ok(cel_mpi_solver_free(solver))
    if (abs(single(1) - 2) > 1e-3) error stop "single"
  end subroutine

  subroutine products()
    type(tenon_mpi_gemm_report) :: report
    real(c_float) :: s(1) = 1
    real(c_double) :: d(2) = 1
    complex(c_float) :: c(1) = 1
    complex(c_double) :: z(1) = 1
    call ok(tenon_mpi_sgemm(group, "N", "N", one, one, one, 2.0, [3.0], one, [4.0], one, 5.0, s, one))
    call ok(tenon_mpi_dgemm(group, "N", "T", two, one, one, 2d0, [3d0, 1d0], two, [4d0], one, 5d0, d, two, &
      tenon_mpi_gemm_options(block=1), report))
    call ok(tenon_mpi_cgemm(group, "C", "N", one, one, one, (2.0, 0.0), [(0.0, 3.0)], one, [(0.0, 4.0)], one, &
      (5.0, 0.0), c, one))
    call ok(tenon_mpi_zgemm(group, "N", "N", one, one, one, (0d0, -2d0), [(0d0, 3d0)], one, [(4d0, 0d0)], one, &
      (5d0, 0d0), z, one))
    if (rank == 0) then
      if (any(abs([complex(c_double) :: s, d, c, z] - [29, 29, 13, 29, 29]) > 0) .or. report%tiles /= 2) error stop "gemm"
    end if
    if (tenon_mpi_gemm_join(group, tenon_mpi_gemm_options()) /= tenon_mpi_bad_argument) error stop "join"
    if (index(tenon_mpi_last_error(), "needs an address") == 0) error stop "message"
  end subroutine
end program
