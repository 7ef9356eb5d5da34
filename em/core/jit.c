/* Compilers, given as a struct or as a library. */
#include <dlfcn.h>
#include <limits.h>

#include "em/core/profile.h"

static void *look_up_nothing(const char *name __attribute__((unused)))
{
	return NULL;
}

static bool has_suffix(const char *file)
{
	return strcmp(strrchr(file, '.') ?: "", ".so") == 0 || strstr(file, ".so.");
}

static int load(const struct pi_em *em, struct pi_em_jit *jit, const char *file, struct pi_err *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), has_suffix(file) ? "%s/%s" : "%s/lib%s.so", em->host.directory,
		 file);
	if (!(jit->library = dlopen(strchr(file, '/') ? file : path, RTLD_NOW)))
		return pi_fail(err, ENOENT, "%s", dlerror());
#define EXPORT(name) .name = dlsym(jit->library, "JIT_" #name)
	jit->calls = (EM_Jit){ EXPORT(init),
			       EXPORT(set_profile_access_interface),
			       EXPORT(enable_profiling),
			       EXPORT(profile_notification_callback),
			       EXPORT(compile_method),
			       EXPORT(deinit) };
	return jit->calls.init ? 0 : pi_fail(err, ENOEXEC, "%s does not export JIT_init", file);
}

static int find(const struct pi_em *em, struct pi_em_jit *jit, const char *file, struct pi_err *err)
{
	if (!*file)
		return pi_fail(err, EINVAL, "the name is empty");
	for (const EM_Jit *const *at = em->host.jits; at && *at; at++) {
		if ((*at)->size < offsetof(EM_Jit, init) || !(*at)->file)
			return pi_fail(err, EINVAL, "an EM_Jit needs its `size` and `file`");
		if (strcasecmp((*at)->file, file) == 0) {
			memcpy(&jit->calls, *at, PI_MIN((*at)->size, sizeof(jit->calls)));
			return 0;
		}
	}
	return em->host.no_libraries ? pi_fail(err, ENOENT, "there is no compiler named %s", file)
				     : load(em, jit, file, err);
}

int pi_em_jit_start(struct pi_em *em, struct pi_em_jit *jit, const char *file, struct pi_err *err)
{
	int rc = find(em, jit, file, err);

	if (rc < 0)
		return rc;
	if (!jit->calls.compile_method && !em->host.compile)
		return pi_fail(err, ENOEXEC, "%s has no compile_method, and the runtime no compile",
			       file);
	if (jit->calls.init)
		jit->calls.init(jit, jit->name, em->host.lookup ?: look_up_nothing);
	jit->started = true;
	if (jit->calls.set_profile_access_interface)
		jit->calls.set_profile_access_interface(jit, em, &pi_em_profile_access);
	return 0;
}

void pi_em_jit_stop(struct pi_em_jit *jit)
{
	if (jit->started && jit->calls.deinit)
		jit->calls.deinit(jit);
	if (jit->library)
		dlclose(jit->library);
	free(jit->uses.items);
}

const char *em_jit_name(JIT_Handle handle)
{
	const struct pi_em_jit *jit = handle;

	return jit ? jit->name : NULL;
}

void *em_jit_context(JIT_Handle handle)
{
	const struct pi_em_jit *jit = handle;

	return jit ? jit->calls.context : NULL;
}

void *em_jit_symbol(JIT_Handle handle, const char *name)
{
	const struct pi_em_jit *jit = handle;

	return jit && jit->library ? dlsym(jit->library, name) : NULL;
}
