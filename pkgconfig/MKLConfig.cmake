# find_package(MKL CONFIG) gives the target MKL::MKL, with Tenon behind MKL's names.
#
# As with MKL, MKL_INTERFACE is ilp64 unless it is set to lp64, and MKL_INTERFACE_FULL names a layer such as gf_lp64.
# MKL_THREADING=sequential means one thread. MKL_LINK is dynamic or sdl.

get_filename_component(MKL_ROOT "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(MKL_INCLUDE "${MKL_ROOT}/include")

foreach(_mkl_part SCALAPACK BLACS CDFT CPARDISO BLAS95 LAPACK95 OMP_OFFLOAD)
  if(ENABLE_${_mkl_part})
    set(MKL_FOUND FALSE)
    set(MKL_NOT_FOUND_MESSAGE "Tenon, which stands in for MKL here, has nothing for ENABLE_${_mkl_part}.")
    return()
  endif()
endforeach()
if(MKL_LINK STREQUAL "static")
  set(MKL_FOUND FALSE)
  set(MKL_NOT_FOUND_MESSAGE "Tenon, which stands in for MKL here, has no static libraries. Set MKL_LINK to dynamic.")
  return()
endif()

if(NOT MKL_INTERFACE_FULL)
  get_property(_mkl_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FIND _mkl_languages Fortran _mkl_fortran)
  set(_mkl_convention intel)
  if(_mkl_fortran GREATER -1 AND CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
    set(_mkl_convention gf)
  endif()
  if(NOT MKL_INTERFACE)
    set(MKL_INTERFACE ilp64)
  endif()
  set(MKL_INTERFACE_FULL ${_mkl_convention}_${MKL_INTERFACE})
endif()

if(MKL_LINK STREQUAL "sdl")
  set(MKL_LIBRARIES "${MKL_ROOT}/lib/libmkl_rt.so")
else()
  set(MKL_LIBRARIES "${MKL_ROOT}/lib/libmkl_${MKL_INTERFACE_FULL}.so")
  if(NOT EXISTS "${MKL_LIBRARIES}")
    set(MKL_FOUND FALSE)
    set(MKL_NOT_FOUND_MESSAGE "MKL has no interface ${MKL_INTERFACE_FULL}.")
    return()
  endif()
  if(MKL_THREADING STREQUAL "sequential")
    list(APPEND MKL_LIBRARIES "-L${MKL_ROOT}/lib" -lmkl_sequential)
  endif()
endif()

if(NOT TARGET MKL::MKL)
  add_library(MKL::MKL INTERFACE IMPORTED GLOBAL)
  set_target_properties(MKL::MKL PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${MKL_INCLUDE}"
    INTERFACE_LINK_LIBRARIES "${MKL_LIBRARIES};m")
  if(MKL_INTERFACE_FULL MATCHES "ilp64$" AND NOT MKL_LINK STREQUAL "sdl")
    set_target_properties(MKL::MKL PROPERTIES INTERFACE_COMPILE_OPTIONS
      "$<$<NOT:$<COMPILE_LANGUAGE:Fortran>>:-DMKL_ILP64>;$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-fdefault-integer-8>")
  endif()
endif()
set(MKL_IMPORTED_TARGETS MKL::MKL)
