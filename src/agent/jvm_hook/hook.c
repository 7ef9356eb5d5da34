#include "agent/jvm_hook/hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/sampler/exec.h"
#include "base/util.h"
#include "protocol/attach_options.h"

#define CREATE "JNI_CreateJavaVM"
#define AGENT_OPTION "-agentpath:"

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* musl has none, and would refuse to start a program that a static or Go parent hands us on to. */
#pragma weak dlvsym

typedef jint create_function(JavaVM **vm, void **jni, void *arguments);

const struct pi_exec_policy pi_exec_policy = {
	.suits_go = true,
	.variable_for_java = PI_JVM_AGENT_VARIABLE,
};

/* The one that the program has looked up. A process can hold only one JVM. */
static create_function *_Atomic looked_up;

static pi_dlsym_function *next_dlsym(void)
{
	static pi_dlsym_function *_Atomic next;

	if (!next) {
		pi_dlsym_function *glibcs = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
		/* Another library may stand in front of it too. */
		next = glibcs(RTLD_NEXT, "dlsym");
	}
	return next;
}

static bool has_option(const JavaVMInitArgs *arguments, const char *text)
{
	for (jint i = 0; i < arguments->nOptions; i++)
		if (strcmp(arguments->options[i].optionString, text) == 0)
			return true;
	return false;
}

/* A JVM does not start if it cannot load an agent. */
static bool can_load(const char *agent)
{
	PI_CLEANUP(free) char *path = strndup(agent, strcspn(agent, "="));

	if (path && dlopen(path, RTLD_LAZY))
		return true;
	dlerror();
	return false;
}

/* NULL if the JVM is to start as it is. */
static char *agent_option(const JavaVMInitArgs *arguments)
{
	const char *agent = secure_getenv(PI_JVM_AGENT_VARIABLE);
	char *option;

	if (!agent || !arguments || arguments->version < JNI_VERSION_1_2 ||
	    pi_hook_writes_archive(arguments) || !can_load(agent) ||
	    !(option = malloc(sizeof(AGENT_OPTION) + strlen(agent))))
		return NULL;
	stpcpy(stpcpy(option, AGENT_OPTION), agent);
	if (has_option(arguments, option))
		free(pi_take(option));
	return option;
}

static jint create_with_agent(create_function *create, JavaVM **vm, void **jni,
			      JavaVMInitArgs *arguments)
{
	PI_CLEANUP(free) char *option = agent_option(arguments);
	size_t count = option ? (size_t)PI_MAX(arguments->nOptions, 0) : 0;
	PI_CLEANUP(free)
	JavaVMOption *options = option ? calloc(count + 1, sizeof(*options)) : NULL;

	if (!options)
		return create(vm, jni, arguments);

	JavaVMInitArgs ours = *arguments;
	options[0].optionString = option;
	for (size_t i = 0; i < count; i++)
		options[i + 1] = arguments->options[i];
	ours.options = options;
	ours.nOptions = (jint)count + 1;
	return create(vm, jni, &ours);
}

static jint create_looked_up(JavaVM **vm, void **jni, void *arguments)
{
	return create_with_agent(looked_up, vm, jni, arguments);
}

bool pi_hook_is_in(void *function, const char *library)
{
	Dl_info info;
	const char *name =
		function && dladdr(function, &info) ? strrchr(info.dli_fname, '/') : NULL;

	return name && strcmp(name, library) == 0;
}

static void *give_our_create(void *handle __attribute__((unused)),
			     const char *name __attribute__((unused)))
{
	return create_looked_up;
}

pi_dlsym_function *pi_hook_choose_dlsym(void *handle, const char *name)
{
	pi_dlsym_function *next = next_dlsym();

	if (handle == RTLD_NEXT || strcmp(name, CREATE) != 0)
		return next;

	create_function *create = next(handle, name), *first = NULL;
	/* Native images, such as the Graal compiler inside a JVM, have a function of that name
	 * too. */
	if (!pi_hook_is_in(create, "/libjvm.so") ||
	    (!atomic_compare_exchange_strong(&looked_up, &first, create) && first != create))
		return next;
	pi_hook_expect_jvm();
	return give_our_create;
}

/* A library that was loaded with RTLD_LOCAL has its libjvm outside our scope. */
static create_function *find_local(void)
{
	void *jvm = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);

	return jvm ? next_dlsym()(jvm, CREATE) : NULL;
}

__asm__(".symver pi_hook_create_linked, " CREATE "@SUNWprivate_1.1");

PI_EXPORT jint pi_hook_create_linked(JavaVM **vm, void **jni, void *arguments)
{
	create_function *create =
		(create_function *)next_dlsym()(RTLD_NEXT, CREATE) ?: find_local();

	pi_hook_expect_jvm();
	return create ? create_with_agent(create, vm, jni, arguments) : JNI_ERR;
}

__attribute__((constructor)) static void start(void)
{
	int saved_errno = errno;

	pi_exec_init();
	errno = saved_errno;
}
