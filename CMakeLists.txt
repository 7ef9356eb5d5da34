cmake_minimum_required(VERSION 3.18)
project(pinspect VERSION 0.1.0 LANGUAGES C)

option(PI_SANITIZE "Build the command and the unit tests with ASan and UBSan" OFF)
option(PI_TEST_PROGRAMS "Build what the end-to-end tests profile; needs a JDK and C++" OFF)
option(PI_FUZZ "Build the libFuzzer targets; needs clang" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set_property(GLOBAL PROPERTY TARGET_MESSAGES OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
add_compile_definitions(_GNU_SOURCE PI_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
include_directories(src)

# The sources of some folders of src/, without those written for another CPU.
function(folder_sources variable)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  foreach(cpu x86_64 aarch64)
    if(NOT cpu STREQUAL CMAKE_SYSTEM_PROCESSOR)
      list(FILTER sources EXCLUDE REGEX "_${cpu}\\.c$")
    endif()
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# What users get: all but the tests.
add_custom_target(product)

include(cmake/command.cmake)
include(cmake/agent.cmake)
include(cmake/tests.cmake)
