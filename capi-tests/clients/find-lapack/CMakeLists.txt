# A project that has never heard of Tenon.
cmake_minimum_required(VERSION 3.18)
project(program C Fortran)
find_package(LAPACK REQUIRED)
add_executable(program ../../mkl/gfortran_convention.f90)
target_link_libraries(program LAPACK::LAPACK)
