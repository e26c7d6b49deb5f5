# Describes the .deb that `cpack` makes of a build. Both flavours have one name, so that going from
# one to the other is an upgrade that keeps the settings.
set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON) # So the units are told the real prefix.
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/PackageFinish.cmake)
set(CPACK_PACKAGE_CONTACT "The warpq project" CACHE STRING "The package's Maintainer: NAME <ADDRESS>")

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "batch compute service for GPUs")
set(CPACK_PACKAGE_DESCRIPTION "\
warpq takes jobs over HTTP and runs them on workers that MPI starts, one a GPU.
This package has the daemon, the worker and the command-line client.

")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, systemd-standalone-sysusers | systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS curl)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

if(WARPQ_HAS_CUDA)
  set(cuda ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  set(CPACK_DEBIAN_PACKAGE_VERSION ${PROJECT_VERSION}+cuda${cuda})
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\
Its workers need CUDA ${cuda} in ${WARPQ_TOOLKIT}.
GPU architectures: ${architectures}")
  set(CPACK_WARPQ_LIBRARIES ${WARPQ_CUDA_LIBRARIES})
  set(CPACK_WARPQ_COMPILERS ${WARPQ_CUDA_COMPILERS})
  if(WARPQ_CUDA_COMPILERS)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++) # nvcc calls gcc on C++.
  endif()
else()
  set(CPACK_DEBIAN_PACKAGE_VERSION ${PROJECT_VERSION}+cpu)
  string(APPEND CPACK_PACKAGE_DESCRIPTION "Its workers have the CPU back end alone.")
endif()
include(CPack)
