# The CUDA module: built when nvcc 12 or later is found. It carries its own CUDA runtime and does not link to
# the driver, so it imports on any machine.
set(FLASHMMD_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO, ON or OFF")
set(FLASHMMD_CUDA_ARCHITECTURES "70;75;80;90;100;110;120" CACHE STRING "Compute capabilities, of those that nvcc knows")
if(NOT FLASHMMD_CUDA)
  return()
endif()

macro(without_cuda reason)
  if(FLASHMMD_CUDA STREQUAL AUTO)
    message(STATUS "Building without CUDA: ${reason}")
    return()
  endif()
  message(FATAL_ERROR "FLASHMMD_CUDA is on, but ${reason}")
endmacro()

find_program(FLASHMMD_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
if(DEFINED ENV{CUDACXX})
  set(FLASHMMD_NVCC $ENV{CUDACXX})
endif()
if(NOT FLASHMMD_NVCC)
  without_cuda("nvcc was not found.")
endif()

# NVIDIA's wheels keep the runtime in lib, where their own nvcc does not look.
get_filename_component(nvcc_folder ${FLASHMMD_NVCC} DIRECTORY)
if(EXISTS ${nvcc_folder}/../lib/libcudart_static.a)
  set(runtime_flag -L${nvcc_folder}/../lib)
  set(CMAKE_CUDA_FLAGS_INIT ${runtime_flag})
endif()

# An nvcc that rejects the host compiler, or cannot link, must not stop the CPU build, so try it first.
set(probe ${CMAKE_BINARY_DIR}/nvcc_probe.cu)
file(WRITE ${probe} "static_assert(__CUDACC_VER_MAJOR__ >= 12, \"nvcc 12 or later is needed\");\nint main() {}\n")
execute_process(COMMAND ${FLASHMMD_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 ${runtime_flag} ${probe} -o ${probe}.out
                RESULT_VARIABLE failed ERROR_VARIABLE complaint OUTPUT_QUIET)
if(NOT failed EQUAL 0)
  message(STATUS "${complaint}")
  without_cuda("${FLASHMMD_NVCC} cannot compile here.")
endif()

execute_process(COMMAND ${FLASHMMD_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
set(architectures)
foreach(capability ${FLASHMMD_CUDA_ARCHITECTURES})
  if(known MATCHES "sm_${capability}[\r\n]")
    list(APPEND architectures ${capability}-real)
    # A driver can compile PTX only for the same GPU or a later one. That of 9.0 serves all since, such as the
    # 11.0 that CUDA 12 does not know.
    if(capability LESS_EQUAL 90 OR NOT portable)
      set(portable ${capability})
    endif()
  endif()
endforeach()
if(NOT architectures)
  without_cuda("nvcc knows none of the architectures ${FLASHMMD_CUDA_ARCHITECTURES}.")
endif()

set(CMAKE_CUDA_COMPILER ${FLASHMMD_NVCC})
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_ARCHITECTURES ${architectures} ${portable}-virtual)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)

file(GLOB device_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)
# The device code sees nothing of Python, so a compiler cache can share it between versions.
add_library(flashmmd_cuda OBJECT ${device_sources})
target_include_directories(flashmmd_cuda PUBLIC csrc)
target_compile_options(flashmmd_cuda PRIVATE
  -Wno-deprecated-gpu-targets -Xcompiler=-Wall,-Wextra -Xptxas=--warn-on-spills -Xfatbin=-compress-all)

pybind11_add_module(_cuda csrc/bindings/cuda_module.cpp csrc/bindings/cuda_table.cpp)
set_target_properties(_cuda PROPERTIES UNITY_BUILD ON)
target_link_libraries(_cuda PRIVATE flashmmd_cuda)
install(TARGETS _cuda DESTINATION flashmmd)
