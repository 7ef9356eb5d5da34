# CPack runs this on the files of a package, before it packs them.

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# The symbols stay: they name our frames in a profile, and in a program's crash report.
file(GLOB binaries ${prefix}/bin/* ${prefix}/lib/lib*)
foreach(binary ${binaries})
  if(NOT IS_SYMLINK ${binary})
    execute_process(COMMAND ${CPACK_STRIP_COMMAND} --strip-debug ${binary} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()

# Where Debian looks.
if(CPACK_GENERATOR STREQUAL DEB)
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  file(CREATE_LINK LICENSE ${prefix}/share/doc/pinspect/copyright SYMBOLIC)
  file(GLOB pages ${prefix}/share/man/man1/*)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()
