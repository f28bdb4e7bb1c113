# What only the sanitizer build has.

# The C++ library and its test program, on the engines that were compiled for the module.
file(GLOB library_sources CONFIGURE_DEPENDS csrc/library/*.cpp)
add_executable(test_library EXCLUDE_FROM_ALL tests/native/test_library.cpp ${library_sources})
target_include_directories(test_library PRIVATE csrc csrc/library/include)
target_link_libraries(test_library PRIVATE flashmmd_cpu)

pybind11_add_module(_dlpack_probe tests/fuzz/dlpack_probe.cpp)
target_include_directories(_dlpack_probe PRIVATE csrc)

# pybind11's templates take most of the build's time, and hold no hot loop.
foreach(module _cpu _dlpack_probe)
  target_compile_options(${module} PRIVATE -O0)
endforeach()
