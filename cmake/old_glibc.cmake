# Lets a library that is built on a newer glibc load on 2.28.
#
# glibc 2.34 moved libdl and libpthread into libc, and gave their functions new versions. Linking
# first with empty stand-ins records the old files and versions, which every later glibc still has.
# Functions that 2.28 lacks are in src/agent/old_glibc.c. tests/e2e/agent/library.test.js names
# any that belongs in either place.

set(stand_ins ${PROJECT_BINARY_DIR}/old_glibc)
add_custom_target(old_glibc)

# stand_in(FILE GLIBC_VERSION FUNCTION... GLIBC_VERSION FUNCTION...), with the versions of x86-64.
function(stand_in name)
  set(code "")
  set(versions "")
  foreach(word ${ARGN})
    if(NOT word MATCHES ^GLIBC_)
      string(APPEND code "void ${word}(void) {}\n")
      string(APPEND versions " ${word};")
    elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      string(APPEND versions " };\n${word} {")
    elseif(NOT code)
      string(APPEND versions " };\nGLIBC_2.17 {")
    endif()
  endforeach()
  string(REGEX REPLACE "^ };\n" "" versions "${versions} };\n")

  set(file ${stand_ins}/${name})
  file(CONFIGURE OUTPUT ${file}.c CONTENT "${code}")
  file(CONFIGURE OUTPUT ${file}.map CONTENT "${versions}")
  add_custom_command(OUTPUT ${file} DEPENDS ${file}.c ${file}.map COMMENT "Linking a stand-in for ${name}"
    VERBATIM COMMAND ${CMAKE_C_COMPILER} -w -shared -nostdlib -fno-builtin -o ${file} ${file}.c
      -Wl,-soname,${name},--version-script=${file}.map)
  target_sources(old_glibc PRIVATE ${file})
endfunction()

stand_in(libdl.so.2 GLIBC_2.2.5 dladdr dlclose dlerror dlopen dlsym dlvsym)
stand_in(libpthread.so.0
  GLIBC_2.2.5
    pthread_attr_getguardsize pthread_attr_getstack pthread_getattr_np
    pthread_attr_getstacksize pthread_attr_setstacksize pthread_create pthread_detach
    pthread_getspecific pthread_join pthread_key_create pthread_mutex_trylock pthread_once
    pthread_setspecific pthread_sigmask sem_destroy sem_init sem_post sem_timedwait sem_trywait sem_wait
  GLIBC_2.3.3 pthread_condattr_setclock
  GLIBC_2.12 pthread_setname_np)

function(link_for_old_glibc target)
  add_dependencies(${target} old_glibc)
  # By name, since a path would become the place where the loader looks for them.
  target_link_options(${target} PRIVATE -L${stand_ins})
  target_link_libraries(${target} PRIVATE -l:libdl.so.2 -l:libpthread.so.0)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS
    ${stand_ins}/libdl.so.2 ${stand_ins}/libpthread.so.0)
endfunction()
