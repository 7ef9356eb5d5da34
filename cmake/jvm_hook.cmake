# lib/libpinspect-jvm.so, which gives a starting JVM the agent. Like the agent it is never sanitised.

folder_sources(hook_sources src/agent/jvm_hook)
add_library(jvm_hook SHARED ${hook_sources} src/sys/program.c src/agent/sampler/exec.c
  src/agent/old_glibc.c)
target_include_directories(jvm_hook SYSTEM PRIVATE ${build_jdk}/include ${build_jdk}/include/linux)
# musl has no __*_chk functions.
target_compile_options(jvm_hook PRIVATE -U_FORTIFY_SOURCE)
guest_library(jvm_hook pinspect-jvm agent/jvm_hook/exports.map)
