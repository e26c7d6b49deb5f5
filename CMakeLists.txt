cmake_minimum_required(VERSION 3.22)
project(warpq VERSION 0.1.0 LANGUAGES C)

set(WARPQ_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
set(WARPQ_SANITIZE "" CACHE STRING "Sanitizers for the C code, such as address,undefined")
option(WARPQ_WERROR "Treat warnings as errors" OFF)
option(WARPQ_OPTIMISE_KERNELS "Optimise the CUDA code. Off is for builds that no GPU will run" ON)
option(WARPQ_PORTABLE "Build for other machines than this one, as a package needs" OFF)
option(WARPQ_TESTS "Build the tests' programs" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O3 -g") # Assertions stay on.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(MPI REQUIRED COMPONENTS C)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
pkg_check_modules(gnutls REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.62)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.35)
# One call each: modules that are found together search each other's folders for their libraries.
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib>=1.2.11)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(jpeg REQUIRED IMPORTED_TARGET libjpeg)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
include(cmake/Cuda.cmake)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE WARPQ_VERSION="${PROJECT_VERSION}" WARPQ_CUDA=${WARPQ_HAS_CUDA})
# No multiply-add is fused unasked, so that the back ends round alike.
set(c_options -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(WARPQ_WERROR)
  list(APPEND c_options -Werror)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Wall,-Werror>")
endif()
if(WARPQ_SANITIZE)
  list(APPEND c_options -O1 -fsanitize=${WARPQ_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WARPQ_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")

function(warpq_sources variable)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

warpq_sources(sources proto/*.c)
add_library(proto STATIC ${sources})
target_link_libraries(proto PUBLIC PkgConfig::jansson PkgConfig::uv Threads::Threads m)

# The ops' descriptors. This is all that the daemon knows of them.
warpq_sources(sources kernels/ops.c kernels/image.c kernels/graph.c kernels/ops/*/spec*.c)
add_library(ops STATIC ${sources})
target_link_libraries(ops PUBLIC proto)

warpq_sources(web_files server/web/*/*)
add_custom_command(OUTPUT web_files.c DEPENDS ${web_files} cmake/Embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/server/web "-DFILES=${web_files}"
    -DOUTPUT=web_files.c -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
warpq_sources(sources server/*/*.c)
add_library(server STATIC ${sources} web_files.c)
target_link_libraries(server PUBLIC ops PkgConfig::microhttpd PkgConfig::gnutls PkgConfig::sqlite
    PkgConfig::zlib PkgConfig::png PkgConfig::jpeg PkgConfig::exif)

warpq_sources(sources
  kernels/kernel.c kernels/device/cpu/*.c kernels/ops/*/cpu.c kernels/ops/*/solve.c
  kernels/ops/*/cuts.c
  worker/rank/*.c worker/executor/*.c worker/comm/gang.c worker/comm/rank_link.c worker/comm/mpi_*.c
  worker/measure/advice.c worker/measure/meter.c worker/measure/report.c worker/measure/spans.c
  worker/measure/table.c worker/measure/timeline.c worker/compile/program_cache.c)
add_library(worker STATIC ${sources})
target_link_libraries(worker PUBLIC ops PkgConfig::curl MPI::MPI_C OpenMP::OpenMP_C)
if(WARPQ_HAS_CUDA)
  warpq_sources(sources
    kernels/device/cuda/d*.c kernels/device/cuda/*.cu kernels/ops/*/cuda*.c kernels/ops/*/*.cu
    worker/measure/occupancy.c worker/measure/symbol.c worker/measure/tracer_cupti.c)
  target_sources(worker PRIVATE ${sources})
  target_link_libraries(worker PUBLIC CUDA::cudart CUDA::cublas warpq_cupti stdc++ ${CMAKE_DL_LIBS})
else()
  target_sources(worker PRIVATE kernels/device/cuda/absent.c worker/measure/tracer_absent.c)
endif()
if(WARPQ_HAS_COUNTERS)
  target_sources(worker PRIVATE worker/measure/counters_cupti.c)
  set_source_files_properties(worker/measure/counters_cupti.c
    PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/worker/measure/cxx)
else()
  target_sources(worker PRIVATE worker/measure/counters_absent.c)
endif()
if(TARGET warpq_nvrtc)
  warpq_sources(sources worker/compile/*.c worker/guest/*.c worker/guest/*.cu)
  list(FILTER sources EXCLUDE REGEX "/absent\\.c$")
  target_sources(worker PRIVATE ${sources})
  target_link_libraries(worker PUBLIC warpq_nvrtc)
else()
  target_sources(worker PRIVATE worker/compile/absent.c)
endif()
target_compile_definitions(worker PUBLIC WARPQ_TOOLKIT="${WARPQ_TOOLKIT}"
  WARPQ_TOOLKIT_INCLUDE="${WARPQ_TOOLKIT_INCLUDE}" WARPQ_HOST_COMPILER="${WARPQ_HOST_COMPILER}")
if(TARGET warpq_nccl)
  target_sources(worker PRIVATE worker/comm/nccl.c)
  target_link_libraries(worker PUBLIC warpq_nccl)
else()
  target_sources(worker PRIVATE worker/comm/nccl_absent.c)
endif()

add_executable(warpqd server/main.c server/options.c)
target_link_libraries(warpqd PRIVATE server)
add_executable(warpq-worker worker/main.c)
target_link_libraries(warpq-worker PRIVATE worker)
warpq_sources(sources client/*.c client/*/*.c server/options.c)
add_executable(warpq ${sources})
target_link_libraries(warpq PRIVATE ops PkgConfig::curl)
include(cmake/Install.cmake)

if(WARPQ_HAS_CUDA)
  foreach(peer cub_peer jacobi_peer)
    add_library(${peer} MODULE EXCLUDE_FROM_ALL tests/bench/${peer}.cu)
    target_link_libraries(${peer} PRIVATE PkgConfig::jansson) # For the ops' headers.
    set_target_properties(${peer} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endforeach()
endif()
warpq_sources(sources tests/simulator/*.c)
add_executable(simulator EXCLUDE_FROM_ALL ${sources})
target_link_libraries(simulator PRIVATE ops)
if(WARPQ_TESTS)
  set_target_properties(simulator PROPERTIES EXCLUDE_FROM_ALL OFF)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(tests/fuzz)
