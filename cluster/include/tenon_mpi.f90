! Interfaces to tenon_mpi.h, which documents them. Indices, axes and ranks count from 0 here too.
! Handles are C pointers. Strings end in c_null_char. An optional argument that is absent is C's null.
! A communicator is the integer of `use mpi`, or the MPI_VAL of `use mpi_f08`.
module tenon_mpi
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: tenon_mpi_bad_argument = 101, tenon_mpi_file = 102, tenon_mpi_link = 103, &
    tenon_mpi_system = 104
  integer(c_int), parameter :: tenon_mpi_forward = -1, tenon_mpi_backward = 1

  type, bind(c) :: tenon_mpi_axis
    integer(c_int64_t) :: extent, parts = 0, block = 0
    type(c_ptr) :: owners = c_null_ptr
    integer(c_int64_t) :: rank_stride = 0, room = 0
  end type

  type, bind(c) :: tenon_mpi_gemm_options
    integer(c_int64_t) :: block = 0
    type(c_ptr) :: address = c_null_ptr, credentials = c_null_ptr
    integer(c_int64_t) :: wait_for = 0, standby = 0, packet_bytes = 0, buffer_bytes = 0
    real(c_double) :: silence_seconds = 0, patience_seconds = 0
  end type

  type, bind(c) :: tenon_mpi_gemm_report
    real(c_double) :: seconds
    integer(c_int64_t) :: tiles, remote_tiles, reconnections, clusters_joined, clusters_lost
  end type

  interface
    integer(c_int) function tenon_mpi_group_create(comm, group) bind(c, name="tenon_mpi_group_from_fortran")
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: group
    end function

    subroutine tenon_mpi_group_free(group) bind(c)
      import
      type(c_ptr), value :: group
    end subroutine

    integer(c_int) function tenon_mpi_layout_create(group, count, axes, order, first_rank, layout) bind(c)
      import
      type(c_ptr), value :: group
      integer(c_int), value :: count, first_rank
      type(tenon_mpi_axis), intent(in) :: axes(*)
      integer(c_int), intent(in), optional :: order(*)
      type(c_ptr), intent(out) :: layout
    end function

    subroutine tenon_mpi_layout_free(layout) bind(c)
      import
      type(c_ptr), value :: layout
    end subroutine

    integer(c_int64_t) function tenon_mpi_layout_length(layout) bind(c)
      import
      type(c_ptr), value :: layout
    end function

    integer(c_int64_t) function tenon_mpi_layout_indices(layout, axis, indices) bind(c)
      import
      type(c_ptr), value :: layout
      integer(c_int), value :: axis
      integer(c_int64_t), intent(out), optional :: indices(*)
    end function

    integer(c_int) function tenon_mpi_layout_locate(layout, indices, rank, offset) bind(c)
      import
      type(c_ptr), value :: layout
      integer(c_int64_t), intent(in) :: indices(*)
      integer(c_int), intent(out) :: rank
      integer(c_int64_t), intent(out) :: offset
    end function

    integer(c_int) function tenon_mpi_layout_read(layout, element_bytes, file_order, path, offset, data) bind(c)
      import
      type(c_ptr), value :: layout
      integer(c_int64_t), value :: element_bytes, offset
      integer(c_int), intent(in), optional :: file_order(*)
      character(kind=c_char), intent(in) :: path(*)
      type(*) :: data(*)
    end function

    integer(c_int) function tenon_mpi_layout_write(layout, element_bytes, file_order, path, offset, data) bind(c)
      import
      type(c_ptr), value :: layout
      integer(c_int64_t), value :: element_bytes, offset
      integer(c_int), intent(in), optional :: file_order(*)
      character(kind=c_char), intent(in) :: path(*)
      type(*), intent(in) :: data(*)
    end function

    integer(c_int) function tenon_mpi_layout_view(layout, element_bytes, file_order, in_file, in_memory) &
        bind(c, name="tenon_mpi_layout_fortran_view")
      import
      type(c_ptr), value :: layout
      integer(c_int64_t), value :: element_bytes
      integer(c_int), intent(in), optional :: file_order(*)
      integer(c_int), intent(out) :: in_file, in_memory
    end function

    integer(c_int) function tenon_mpi_reshape_create(from, to, element_bytes, reshape) bind(c)
      import
      type(c_ptr), value :: from, to
      integer(c_int64_t), value :: element_bytes
      type(c_ptr), intent(out) :: reshape
    end function

    subroutine tenon_mpi_reshape_free(reshape) bind(c)
      import
      type(c_ptr), value :: reshape
    end subroutine

    integer(c_int) function tenon_mpi_reshape_run(plan, source, target) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: source(*)
      type(*) :: target(*)
    end function

    integer(c_int) function tenon_mpi_fft_create(input, output, element_bytes, fft) bind(c)
      import
      type(c_ptr), value :: input, output
      integer(c_int64_t), value :: element_bytes
      type(c_ptr), intent(out) :: fft
    end function

    subroutine tenon_mpi_fft_free(fft) bind(c)
      import
      type(c_ptr), value :: fft
    end subroutine

    integer(c_int) function tenon_mpi_fft_run(fft, sign, input, output) bind(c)
      import
      type(c_ptr), value :: fft
      integer(c_int), value :: sign
      type(*) :: input(*), output(*)
    end function

    integer(c_int) function tenon_mpi_gemm_join(group, options) bind(c)
      import
      type(c_ptr), value :: group
      type(tenon_mpi_gemm_options), intent(in) :: options
    end function

    integer(c_int) function tenon_mpi_sgemm(group, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        options, report) bind(c)
      import
      type(c_ptr), value :: group
      character(kind=c_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*), b(*)
      real(c_float) :: c(*)
      type(tenon_mpi_gemm_options), intent(in), optional :: options
      type(tenon_mpi_gemm_report), intent(out), optional :: report
    end function

    integer(c_int) function tenon_mpi_dgemm(group, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        options, report) bind(c)
      import
      type(c_ptr), value :: group
      character(kind=c_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double) :: c(*)
      type(tenon_mpi_gemm_options), intent(in), optional :: options
      type(tenon_mpi_gemm_report), intent(out), optional :: report
    end function

    integer(c_int) function tenon_mpi_cgemm(group, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        options, report) bind(c)
      import
      type(c_ptr), value :: group
      character(kind=c_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_float), intent(in) :: alpha, beta
      complex(c_float), intent(in) :: a(*), b(*)
      complex(c_float) :: c(*)
      type(tenon_mpi_gemm_options), intent(in), optional :: options
      type(tenon_mpi_gemm_report), intent(out), optional :: report
    end function

    integer(c_int) function tenon_mpi_zgemm(group, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        options, report) bind(c)
      import
      type(c_ptr), value :: group
      character(kind=c_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_double), intent(in) :: alpha, beta
      complex(c_double), intent(in) :: a(*), b(*)
      complex(c_double) :: c(*)
      type(tenon_mpi_gemm_options), intent(in), optional :: options
      type(tenon_mpi_gemm_report), intent(out), optional :: report
    end function
  end interface

contains

  function tenon_mpi_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    interface
      type(c_ptr) function last_error() bind(c, name="tenon_mpi_last_error")
        import
      end function
      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface
    call c_f_pointer(last_error(), letters, [strlen(last_error())])
    message = transfer(letters, repeat(" ", size(letters)))
  end function
end module
