/*
 * host OPTION: creates a JVM and calls Relaunch.work(). It is linked with libjvm, as a program or
 * as a plugin for probes.c. With -DLIBJVM='"PATH"' it loads that by itself.
 */
#include <dlfcn.h>
#include <jni.h>

int main(int argc __attribute__((unused)), char **argv)
{
	JavaVMOption option = { argv[1], NULL };
	JavaVMInitArgs arguments = { JNI_VERSION_1_8, 1, &option, JNI_FALSE };
	JavaVM *vm;
	JNIEnv *jni;
#ifdef LIBJVM
	__typeof__(JNI_CreateJavaVM) *create = dlsym(dlopen(LIBJVM, RTLD_NOW), "JNI_CreateJavaVM");
#else
	__typeof__(JNI_CreateJavaVM) *create = JNI_CreateJavaVM;
#endif

	if (create(&vm, (void **)&jni, &arguments) != JNI_OK || arguments.nOptions != 1)
		return 1;

	jclass class = (*jni)->FindClass(jni, "Relaunch");
	(*jni)->CallStaticVoidMethod(jni, class,
				     (*jni)->GetStaticMethodID(jni, class, "work", "()V"));
	return (*vm)->DestroyJavaVM(vm);
}

/* Both look in the scope of their caller, which for a plugin holds more than the global one. */
int finds_own_scope(void)
{
	return dlsym(RTLD_DEFAULT, "finds_own_scope") && dlsym(RTLD_NEXT, "JVM_GetManagement");
}
