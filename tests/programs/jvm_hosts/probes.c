/* probes PLUGIN OPTION: fails if it finds a JVM where there is none, and then runs host.c's plugin.
 */
#include <dlfcn.h>

#include "../work.h"

extern void JNI_CreateJavaVM(void) __attribute__((weak));

int main(int argc, char **argv)
{
	CHECK(!JNI_CreateJavaVM && !dlerror());
	CHECK(!dlsym(RTLD_DEFAULT, "JNI_CreateJavaVM") && dlerror());
	CHECK(!dlsym(RTLD_NEXT, "JNI_CreateJavaVM"));
	CHECK(!dlsym(dlopen(NULL, RTLD_NOW), "JNI_CreateJavaVM"));

	void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	CHECK(plugin);
	CHECK(((int (*)(void))dlsym(plugin, "finds_own_scope"))());
	return ((int (*)(int, char **))dlsym(plugin, "main"))(argc - 1, argv + 1);
}
