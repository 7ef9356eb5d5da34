# CPack reads this once for each kind of package.

set(CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_BUILD_FOLDER} pinspect product /)
if(CPACK_GENERATOR STREQUAL TGZ)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_BUILD_FOLDER} pinspect bundled /)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"pinspect shows where the time goes. It takes whole stacks, from the kernel
through native and JIT-compiled code, and needs no JVM option, frame pointers
or root. The package also has the libraries, headers and Java classes of
PerfUtil, JProf, ITT and the execution manager.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Loaded only to reach a database.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4 | libcurl3-gnutls, ca-certificates")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
