# Builds the real CUDA sources as C++, against the stand-in headers here, under AddressSanitizer.
# Nothing installs the result; tests load it from the folder that FLASHMMD_CUDA_HARNESS names.
cmake_minimum_required(VERSION 3.24)
project(flashmmd_cuda_harness LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(csrc ${CMAKE_CURRENT_SOURCE_DIR}/../../../csrc)
file(GLOB device_sources CONFIGURE_DEPENDS ${csrc}/cuda/*.cu)
set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -O2)
set_source_files_properties(fibers.cpp PROPERTIES COMPILE_OPTIONS -O3)
pybind11_add_module(_cuda NO_EXTRAS ${csrc}/bindings/cuda_module.cpp ${csrc}/bindings/cuda_table.cpp
                    ${device_sources} fibers.cpp runtime.cpp)
target_include_directories(_cuda PRIVATE ${csrc} .)
target_compile_options(_cuda PRIVATE
  -g1 -Wall -Wextra -Wshadow -Wno-unknown-pragmas -fno-strict-aliasing -mavx2 -mfma -mf16c -fsanitize=address)
target_link_options(_cuda PRIVATE -fsanitize=address)
