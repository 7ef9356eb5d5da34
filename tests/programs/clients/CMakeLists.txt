# Another project, which uses an installed pinspect. tests/e2e/project/install.test.js builds it.
cmake_minimum_required(VERSION 3.19)
project(clients C)
find_package(pinspect 0.1 REQUIRED)

foreach(library perfutil ittnotify em)
  add_executable(${library} ${library}.c)
  target_link_libraries(${library} pinspect::${library})
endforeach()
