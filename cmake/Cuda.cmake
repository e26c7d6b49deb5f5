# Finds the CUDA toolkit, and sets WARPQ_HAS_CUDA to 1 or 0. With the toolkit it makes the target
# warpq_cupti, and warpq_nccl and warpq_nvrtc if those libraries are there too. It lists the files
# that a worker then needs in WARPQ_CUDA_LIBRARIES and, for users' kernels, WARPQ_CUDA_COMPILERS.
set(WARPQ_HAS_CUDA 0)
if(NOT WARPQ_CUDA)
  return()
endif()

function(warpq_import target header library)
  set(hints ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI ${ARGN})
  find_path(${target}_INCLUDE ${header} HINTS ${hints} PATH_SUFFIXES include)
  find_library(${target}_LIBRARY ${library} HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(${target}_INCLUDE AND ${target}_LIBRARY)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${${target}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${target}_INCLUDE})
    set(WARPQ_CUDA_LIBRARIES ${WARPQ_CUDA_LIBRARIES} ${${target}_LIBRARY} PARENT_SCOPE)
  endif()
endfunction()

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  warpq_import(warpq_cupti cupti.h cupti)
endif()
if(NOT TARGET warpq_cupti OR NOT TARGET CUDA::cublas OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(lack "there is no CUDA toolkit of version 12 or later with nvcc, cuBLAS and CUPTI")
  if(NOT WARPQ_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "WARPQ_CUDA is on, but ${lack}")
  endif()
  message(NOTICE "warpq: building the CPU back end alone, as ${lack}")
  return()
endif()

# For the GPUs of this machine. For a package, or on a login node without any, for those that
# clusters have most; the last one's PTX serves newer cards.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" architectures "${capabilities}")
  string(REPLACE "." "" architectures "${architectures}")
  list(REMOVE_DUPLICATES architectures)
  if(WARPQ_PORTABLE OR failed OR NOT architectures)
    set(architectures 80-real 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to build for")
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
if(WARPQ_OPTIMISE_KERNELS)
  set(CMAKE_CUDA_FLAGS_RELEASE "-O3 -lineinfo")
elseif(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  set(CMAKE_CUDA_FLAGS_RELEASE "--Ofast-compile=max")
else()
  set(CMAKE_CUDA_FLAGS_RELEASE "-Xptxas=-O0")
endif()
set(WARPQ_HAS_CUDA 1)
list(APPEND WARPQ_CUDA_LIBRARIES ${CUDA_cudart_LIBRARY} ${CUDA_cublas_LIBRARY})
file(REAL_PATH ${CUDAToolkit_BIN_DIR}/.. WARPQ_TOOLKIT)

# CMake takes the toolkit's libraries for the system's, but the loader may never have heard of them.
list(APPEND CMAKE_BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})

warpq_import(warpq_nccl nccl.h nccl $ENV{NCCL_ROOT} $ENV{NCCL_HOME})
if(NOT TARGET warpq_nccl)
  message(NOTICE "warpq: NCCL was not found (set NCCL_ROOT), so each job can use only one GPU")
endif()

if(EXISTS ${warpq_cupti_INCLUDE}/cupti_range_profiler.h)
  set(WARPQ_HAS_COUNTERS 1)
else()
  message(NOTICE "warpq: this toolkit is older than 12.6, so `profile` will give no counters")
endif()

warpq_import(warpq_nvrtc nvrtc.h nvrtc)
if(NOT TARGET warpq_nvrtc)
  message(NOTICE "warpq: NVRTC was not found, so the workers will take no users' kernels")
  return()
endif()

# Where workers find what compiles users' kernels.
file(REAL_PATH ${warpq_nvrtc_INCLUDE} headers)
file(RELATIVE_PATH WARPQ_TOOLKIT_INCLUDE ${WARPQ_TOOLKIT} ${headers})
if(EXISTS ${WARPQ_TOOLKIT}/include/nvrtc.h)
  set(WARPQ_TOOLKIT_INCLUDE include)
endif()
find_program(WARPQ_HOST_COMPILER NAMES ${CMAKE_CUDA_HOST_COMPILER} gcc REQUIRED)
set(WARPQ_CUDA_COMPILERS ${WARPQ_TOOLKIT}/bin/nvcc ${headers}/cuda_runtime.h)
