/*
 * hook.h: libpinspect-jvm.so, which `record` preloads for alloc, lock and calls. It adds our agent
 * to the options of JNI_CreateJavaVM. It takes no signal, descriptor or thread, and until a JVM is
 * created it allocates nothing.
 *
 * Its dlsym and JNI_CreateJavaVM have only non-default versions (see exports.map). They answer for
 * a program that was linked with glibc's or libjvm's, but a search by name does not find them. So a
 * program that probes for a JVM finds none, and under musl the library does next to nothing.
 */
#ifndef PI_AGENT_JVM_HOOK_HOOK_H
#define PI_AGENT_JVM_HOOK_HOOK_H

#include <jni.h>
#include <stdbool.h>

typedef void *pi_dlsym_function(void *handle, const char *name);

/* What our dlsym jumps to. It cannot call, since RTLD_NEXT and RTLD_DEFAULT go by the caller. */
pi_dlsym_function *pi_hook_choose_dlsym(void *handle, const char *name);

/* The library is given by a slash and its file name. Accepts NULL. */
bool pi_hook_is_in(void *function, const char *library);

/* From now on, threads that the launcher or the JVM start get room for the probes of calls. */
void pi_hook_expect_jvm(void);

/* A JVM that is to write a class-data archive refuses to start with a native agent. */
bool pi_hook_writes_archive(const JavaVMInitArgs *arguments);

#endif
