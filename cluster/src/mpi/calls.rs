//! The functions of `c/mpi_calls.c`.

use std::ffi::{c_char, c_int, c_void};

pub type Handle = isize;

unsafe extern "C" {
    pub fn tm_start() -> c_int;
    pub fn tm_finish();
    pub safe fn tm_is_running() -> bool;

    pub fn tm_comm_copy(fortran: c_int, out: &mut Handle) -> bool;
    pub fn tm_comm_split(comm: Handle, colour: c_int) -> Handle;
    pub fn tm_comm_of_node(comm: Handle) -> Handle;
    pub fn tm_comm_of_members(comm: Handle, count: c_int, members: *const c_int, tag: c_int) -> Handle;
    pub fn tm_comm_place(comm: Handle, rank: &mut c_int, size: &mut c_int);
    pub fn tm_comm_free(comm: Handle);

    pub fn tm_send(comm: Handle, data: *const c_void, bytes: usize, peer: c_int, tag: c_int) -> Handle;
    pub fn tm_hand_over(comm: Handle, data: *const c_void, bytes: usize, peer: c_int, tag: c_int) -> Handle;
    pub fn tm_receive(comm: Handle, data: *mut c_void, bytes: usize, peer: c_int, tag: c_int) -> Handle;
    pub fn tm_broadcast(comm: Handle, data: *mut c_void, bytes: usize, root: c_int) -> Handle;
    pub fn tm_send_typed(comm: Handle, data: *const c_void, shape: Handle, peer: c_int, tag: c_int) -> Handle;
    pub fn tm_receive_typed(comm: Handle, data: *mut c_void, shape: Handle, peer: c_int, tag: c_int) -> Handle;
    pub fn tm_test(request: Handle) -> bool;
    pub fn tm_wait(request: Handle);
    pub fn tm_probe(comm: Handle, tag: c_int, peer: &mut c_int, bytes: &mut usize) -> bool;

    pub fn tm_start_minimum(comm: Handle, value: *mut i64) -> Handle;
    pub fn tm_sum(comm: Handle, values: *mut f64, count: c_int);
    pub fn tm_start_sum(comm: Handle, values: *mut f64, count: c_int) -> Handle;
    pub fn tm_swap_counts(comm: Handle, counts: *mut usize);
    pub fn tm_complete_parts(comm: Handle, whole: *mut c_void, bytes: *const c_int, starts: *const c_int);
    pub fn tm_gather_all(comm: Handle, mine: *const c_void, bytes: c_int, all: *mut c_void);

    pub fn tm_type_element(bytes: usize) -> Handle;
    pub fn tm_type_runs(inner: Handle, stride: usize, runs: c_int, starts: *const c_int, lens: *const c_int) -> Handle;
    pub fn tm_type_to_fortran(shape: Handle) -> c_int;
    pub fn tm_type_free(shape: Handle);

    pub fn tm_file_open(comm: Handle, path: *const c_char, writing: bool, out: &mut c_int) -> c_int;
    pub fn tm_file_size(file: c_int, bytes: &mut i64) -> c_int;
    pub fn tm_file_view(file: c_int, offset: i64, shape: Handle) -> c_int;
    pub fn tm_file_transfer(file: c_int, writing: bool, data: *mut c_void, count: c_int, shape: Handle) -> c_int;
    pub fn tm_file_close(file: c_int) -> c_int;
    pub fn tm_describe(error: c_int, text: *mut c_char, capacity: usize);
}
