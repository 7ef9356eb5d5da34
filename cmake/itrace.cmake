# lib/libpinspect-itrace.so, the instruction translator. Like the agent it is never sanitised.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

enable_language(ASM)
folder_sources(translator_sources src/agent/itrace)
add_library(translator SHARED ${translator_sources} src/agent/itrace/gates_x86_64.S src/sys/maps.c
  src/protocol/itrace/instruction_x86_64.c)
target_link_libraries(translator PRIVATE Zydis)
# It also runs in threads that are only half set up.
target_compile_options(translator PRIVATE -fno-stack-protector)
target_link_options(translator PRIVATE LINKER:-z,now,-z,defs,-z,nodelete)
set_target_properties(translator PROPERTIES OUTPUT_NAME pinspect-itrace LIBRARY_OUTPUT_DIRECTORY lib)
add_dependencies(product translator)
