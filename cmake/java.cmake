# share/java/perfutil.jar, which holds a copy of the library for when it is on its own, and its Javadoc.

# The oldest JDK from 17 on, so that the tests show that no feature needs newer headers. Its jni.h
# serves every CPU, since all that we build for have 64 bits.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/find-jdks.sh OUTPUT_VARIABLE all_jdks)
string(REGEX MATCHALL "/[^\n]*" homes "${all_jdks}")
if(NOT homes)
  message(FATAL_ERROR "The build needs a JDK of version 17 or later; set JAVA_HOME")
endif()
list(GET homes 0 build_jdk)
foreach(library agent asprof)
  target_include_directories(${library} SYSTEM PRIVATE ${build_jdk}/include ${build_jdk}/include/linux)
endforeach()
if(PI_SANITIZE OR PI_FUZZ)
  return()
endif()

set(perfutil_jar ${PROJECT_BINARY_DIR}/share/java/perfutil.jar)
set(javadoc_jar ${PROJECT_BINARY_DIR}/share/java/perfutil-javadoc.jar)
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS java/*.java)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/java)

add_custom_command(OUTPUT api_classes.stamp ${javadoc_jar} DEPENDS ${api_sources}
  COMMENT "Building the Java API"
  COMMAND rm -rf api_classes api_javadoc
  COMMAND ${build_jdk}/bin/javac --release 8 -g -encoding UTF-8 -Xlint:-options -d api_classes ${api_sources}
  COMMAND ${build_jdk}/bin/javadoc -quiet -Xdoclint:all -notimestamp -encoding UTF-8 -d api_javadoc ${api_sources}
  # From JDK 23 on they are nine tenths of its size.
  COMMAND rm -rf api_javadoc/resource-files/fonts
  COMMAND ${build_jdk}/bin/jar cf ${javadoc_jar} -C api_javadoc .
  COMMAND touch api_classes.stamp)
# The alias is an empty library that needs libpinspect.so; NativeLibrary.java says why.
add_custom_command(OUTPUT ${perfutil_jar} DEPENDS api_classes.stamp agent COMMENT "Packing perfutil.jar"
  COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib -s -Wl,--no-as-needed,-z,noexecstack
    -o api_classes/com/ibm/perfutil/libpinspect-alias.so $<TARGET_FILE:agent>
  COMMAND ${CMAKE_STRIP} -g -o api_classes/com/ibm/perfutil/libpinspect.so $<TARGET_FILE:agent>
  COMMAND ${build_jdk}/bin/jar cf ${perfutil_jar} -C api_classes .)
add_custom_target(java_api ALL DEPENDS ${perfutil_jar})
add_dependencies(product java_api)
