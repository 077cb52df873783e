# A build file as MKL's manual has users write it.
cmake_minimum_required(VERSION 3.15)
project(program C)
find_package(MKL 2023 CONFIG REQUIRED)
add_executable(program ../../mkl/program.c)
target_compile_options(program PUBLIC $<TARGET_PROPERTY:MKL::MKL,INTERFACE_COMPILE_OPTIONS>)
target_include_directories(program PUBLIC $<TARGET_PROPERTY:MKL::MKL,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(program PUBLIC $<LINK_ONLY:MKL::MKL>)
