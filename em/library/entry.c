/* What only libem.so has: its way in, and ITT and iJIT, by which profilers see a manager's work. */
#include <ittnotify.h>
#include <jitprofiling.h>

#include "em/core/manager.h"

#define NAME_SIZE 1024

static __itt_domain *domain;

static void create_domain(void)
{
	domain = __itt_domain_create(OPEN_EM);
}

static void spell(char name[NAME_SIZE], const EM_MethodInfo *method, const char *jit)
{
	snprintf(name, NAME_SIZE, "%.400s%s%.400s%s%.100s%s", method->class_name,
		 *method->class_name ? "." : "", method->name, jit ? " [" : "", jit ?: "",
		 jit ? "]" : "");
}

static void note(const char *key, const char *text)
{
	__itt_metadata_str_add(domain, __itt_null, __itt_string_handle_create(key), text,
			       strlen(text));
}

static void compiling(const EM_MethodInfo *method, const char *jit, const char *reason)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "compile %s", jit);
	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
	spell(name, method, NULL);
	note("method", name);
	note("reason", reason);
}

static void compiled(JIT_Result result)
{
	note("result", result == JIT_SUCCESS ? "success" : "failure");
	__itt_task_end(domain);
}

static void loaded(const EM_MethodInfo *method, const char *jit, void *address, size_t size)
{
	char name[NAME_SIZE];

	if (iJIT_IsProfilingActive() != iJIT_SAMPLING_ON)
		return;
	spell(name, method, jit);
	iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED,
			 &(iJIT_Method_Load){ .method_id = iJIT_GetNewMethodID(),
					      .method_name = name,
					      .method_load_address = address,
					      .method_size = (unsigned)size });
}

EM_Handle em_new(const EM_Options *options, char *error, size_t error_size)
{
	static const struct pi_em_listener listener = { compiling, compiled, loaded };
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	EM_Handle em = NULL;
	struct pi_err err;

	pthread_once(&once, create_domain);
	/* This loads the collector, which should not happen later, under the manager's lock. */
	iJIT_IsProfilingActive();
	if (pi_em_new(options, &listener, &em, &err) < 0 && error)
		snprintf(error, error_size, "%s", err.msg);
	return em;
}
