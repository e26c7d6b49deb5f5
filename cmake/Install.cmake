# What `cmake --install` puts where.
include(GNUInstallDirs)

set(programs warpq warpqd warpq-worker)
install(TARGETS ${programs})

# The programs remember where their libraries were, as a cluster's modules need; a package finds the
# system's by itself. Changing that on the way would leave the built ones searching the current folder.
set_target_properties(${programs} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
if(NOT WARPQ_PORTABLE)
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
if(WARPQ_HAS_CUDA)
  # By their real folders, since /usr/local/cuda moves on to the next toolkit.
  foreach(library IN LISTS WARPQ_CUDA_LIBRARIES)
    cmake_path(GET library PARENT_PATH folder)
    file(REAL_PATH ${folder} folder)
    if(NOT folder MATCHES "^(/usr)?/lib(64|/${CMAKE_LIBRARY_ARCHITECTURE})?$")
      set_property(TARGET warpq-worker APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
  # NVRTC and CUPTI open further libraries by name, which an RPATH covers and a RUNPATH does not.
  target_link_options(warpq-worker PRIVATE LINKER:--disable-new-dtags)
endif()

install(PROGRAMS deploy/systemd/pool DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/warpq)

set(sections 1 8 8)
string(TIMESTAMP date %Y-%m-%d UTC)
foreach(program section IN ZIP_LISTS programs sections)
  set(page ${PROJECT_BINARY_DIR}/${program}.${section})
  set(inputs ${PROJECT_SOURCE_DIR}/deploy/man/page.awk ${PROJECT_SOURCE_DIR}/deploy/man/${program}.${section}.in)
  add_custom_command(OUTPUT ${page} DEPENDS ${program} ${inputs} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env PROGRAM=$<TARGET_FILE:${program}> PAGE=${page} DATE=${date}
      ASAN_OPTIONS=detect_leaks=0 awk -f ${inputs})
  add_custom_target(${program}-man ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

set(for_running OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC
  PATTERN __pycache__ EXCLUDE
  PATTERN run PERMISSIONS ${for_running})
install(DIRECTORY deploy/slurm deploy/prometheus deploy/grafana
  DESTINATION ${CMAKE_INSTALL_DATADIR}/warpq
  PATTERN *.sbatch PERMISSIONS ${for_running})

# systemd looks in lib/, even where libraries go to lib64/.
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME warpq.conf)
configure_file(cmake/InstallUnits.cmake.in InstallUnits.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallUnits.cmake)

include(cmake/Package.cmake)
