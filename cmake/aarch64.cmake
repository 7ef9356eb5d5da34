# The toolchain file for aarch64: Debian's cross compiler, which brings its own C library, and the
# other libraries as tests/guest/fetch.sh unpacks them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

get_filename_component(libraries ../build/arm64/libraries/usr ABSOLUTE
  BASE_DIR ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${libraries}/include ${libraries}/include/aarch64-linux-gnu)
set(CMAKE_LIBRARY_PATH ${libraries}/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "-L${CMAKE_LIBRARY_PATH} -Wl,-rpath-link,${CMAKE_LIBRARY_PATH}:${libraries}/../lib/aarch64-linux-gnu")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
