# cpack runs this between laying the files out and packing them.
file(GLOB pages ${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/*/*.[18])
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

# Adds to a field the packages that own the files. The toolkit has other packages in each
# distribution, and may have come without any.
function(add_owners field)
  set(owners ${${field}})
  foreach(file IN LISTS ARGN)
    file(REAL_PATH ${file} file)
    execute_process(COMMAND dpkg-query --search ${file} OUTPUT_VARIABLE found ERROR_QUIET)
    if(found MATCHES "^([^:, ]+)[:,]")
      list(APPEND owners ${CMAKE_MATCH_1})
    else()
      message(NOTICE "warpq: no package owns ${file}, so apt cannot bring it along")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES owners)
  list(JOIN owners ", " owners)
  set(${field} "${owners}" PARENT_SCOPE)
endfunction()

add_owners(CPACK_DEBIAN_PACKAGE_DEPENDS ${CPACK_WARPQ_LIBRARIES})
add_owners(CPACK_DEBIAN_PACKAGE_RECOMMENDS ${CPACK_WARPQ_COMPILERS})
