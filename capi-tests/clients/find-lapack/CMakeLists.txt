# A project that has never heard of Tenon.
cmake_minimum_required(VERSION 3.18)
project(habits C Fortran)
find_package(LAPACK REQUIRED)
add_executable(habits ../../mkl/gfortran_habits.f90)
target_link_libraries(habits LAPACK::LAPACK)
