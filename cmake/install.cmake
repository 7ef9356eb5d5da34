# What is installed, and the packages. Each part finds the others relative to itself, so the folders
# below the prefix are fixed, and the prefix can be moved.
if(PI_SANITIZE OR PI_FUZZ)
  return()
endif()

set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME product)
# Whatever the umask.
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS pinspect DESTINATION bin)
install(TARGETS agent ittnotify em EXPORT pinspect DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS sampler heap jvm_hook asprof DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/lib/libjprof.so ${PROJECT_BINARY_DIR}/lib/libperfutil.so
  DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share)
if(CMAKE_CROSSCOMPILING)
  # Only a command that runs here can write its manual pages.
  install(DIRECTORY build/share/man DESTINATION share)
endif()
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/pinspect)
install(DIRECTORY docs DESTINATION share/doc/pinspect)
install(DIRECTORY packaging/systemd/ DESTINATION lib/systemd/system)

# Libraries that few systems have. Only the tarball brings them, in lib/pinspect/.
function(bundle soname package)
  find_library(${soname}_link lib${soname}.so)
  get_filename_component(file ${${soname}_link} REALPATH)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "SONAME +([^\n]+)")
    install(FILES ${file} DESTINATION lib/pinspect RENAME ${CMAKE_MATCH_1}
      COMPONENT bundled EXCLUDE_FROM_ALL)
    file(GLOB licence /usr/share/doc/${package}/copyright)
    install(FILES ${licence} DESTINATION share/doc/pinspect RENAME LICENSE.lib${soname}
      COMPONENT bundled EXCLUDE_FROM_ALL)
  endif()
endfunction()
bundle(pfm libpfm4-dev)
set_target_properties(pinspect PROPERTIES INSTALL_RPATH $ORIGIN/../lib/pinspect BUILD_WITH_INSTALL_RPATH ON)
if(TARGET translator)
  bundle(Zydis libzydis-dev)
  set_target_properties(translator PROPERTIES INSTALL_RPATH $ORIGIN/pinspect BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS translator DESTINATION lib)
endif()

# find_package(pinspect) gives pinspect::perfutil, pinspect::ittnotify and pinspect::em.
set_target_properties(agent PROPERTIES EXPORT_NAME perfutil)
target_link_libraries(ittnotify INTERFACE $<INSTALL_INTERFACE:dl> $<INSTALL_INTERFACE:pthread>)
install(EXPORT pinspect NAMESPACE pinspect:: FILE pinspectConfig.cmake DESTINATION lib/cmake/pinspect)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(pinspectConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/pinspectConfigVersion.cmake DESTINATION lib/cmake/pinspect)

function(describe_for_pkg_config name description libraries)
  configure_file(packaging/library.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
describe_for_pkg_config(perfutil "Trace hooks, thread time and counters" -lperfutil)
describe_for_pkg_config(ittnotify "Tasks, markers and counters through the ITT API" "-littnotify -ldl -pthread")
describe_for_pkg_config(em "Tiered compilation for a language runtime" -lem)

# A .deb's dependencies come from the packages that are installed here.
set(CPACK_GENERATOR TGZ)
if(NOT CMAKE_CROSSCOMPILING)
  list(PREPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME pinspect-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The pinspect project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for Java and native programs")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/generators.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/prepare.cmake)
set(CPACK_STRIP_COMMAND ${CMAKE_STRIP})
set(CPACK_BUILD_FOLDER ${PROJECT_BINARY_DIR})
include(CPack)
