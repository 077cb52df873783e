# find_package(Tenon) gives the target Tenon::tenon.

if(NOT TARGET Tenon::tenon)
  get_filename_component(_tenon_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Tenon::tenon SHARED IMPORTED)
  set_target_properties(Tenon::tenon PROPERTIES
    IMPORTED_LOCATION "${_tenon_prefix}/lib/libtenon.so.0"
    IMPORTED_SONAME libtenon.so.0
    INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--as-needed;${_tenon_prefix}/lib/libtenon_mkl.so.0;-Wl,--pop-state"
    INTERFACE_INCLUDE_DIRECTORIES "${_tenon_prefix}/include/tenon")
  unset(_tenon_prefix)
endif()
