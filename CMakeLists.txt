cmake_minimum_required(VERSION 3.24)
project(flashmmd LANGUAGES CXX)

option(FLASHMMD_WERROR "Treat compiler warnings as errors" OFF)
option(FLASHMMD_EMULATE_AVX512 "For tests: run the AVX-512 routines on AVX2, through SIMDe" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "flashmmd needs GCC or Clang: its SIMD code uses their vector extensions.")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-fno-math-errno>")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FLASHMMD_WERROR})

find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS CXX)

add_library(flashmmd_cpu STATIC
  csrc/cpu/binned_kernels.cpp
  csrc/cpu/buffer.cpp
  csrc/cpu/cdf_gaps.cpp
  csrc/cpu/count.cpp
  csrc/cpu/cross_measures.cpp
  csrc/cpu/gram.cpp
  csrc/cpu/isa.cpp
  csrc/cpu/kernel_sums.cpp
  csrc/cpu/label_rows.cpp
  csrc/cpu/labellings.cpp
  csrc/cpu/parallel.cpp
  csrc/cpu/score_sums.cpp)
target_include_directories(flashmmd_cpu PUBLIC csrc)
target_link_libraries(flashmmd_cpu PUBLIC Threads::Threads)
if(OpenMP_CXX_FOUND)
  target_link_libraries(flashmmd_cpu PRIVATE OpenMP::OpenMP_CXX)
endif()

# One source, compiled once per instruction set. No other file gets these flags.
function(add_instruction_set name vector_bytes)
  add_library(flashmmd_${name} OBJECT csrc/cpu/simd/routines.cpp)
  target_include_directories(flashmmd_${name} PRIVATE csrc)
  target_compile_definitions(flashmmd_${name} PRIVATE FLASHMMD_ISA=${name} FLASHMMD_VECTOR_BYTES=${vector_bytes})
  target_compile_options(flashmmd_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(flashmmd_cpu PRIVATE $<TARGET_OBJECTS:flashmmd_${name}>)
endfunction()

add_instruction_set(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(flashmmd_cpu PRIVATE FLASHMMD_X86)
  set(avx2_flags -mavx2 -mfma -mbmi2)
  add_instruction_set(avx2 32 ${avx2_flags})
  if(FLASHMMD_EMULATE_AVX512)
    add_instruction_set(avx512 64 ${avx2_flags} -Wno-psabi -DFLASHMMD_EMULATE_AVX512)
    target_compile_definitions(flashmmd_cpu PRIVATE FLASHMMD_EMULATE_AVX512)
  else()
    add_instruction_set(avx512 64 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  endif()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
pybind11_add_module(_cpu csrc/bindings/cpu_module.cpp)
target_link_libraries(_cpu PRIVATE flashmmd_cpu)
install(TARGETS _cpu DESTINATION flashmmd)

include(csrc/cuda/cuda.cmake)
