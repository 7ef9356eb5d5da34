/*
 * runtime.h: a runtime whose compilers only keep notes. What a compiler does follows from its
 * name: "bad..." fails, "deaf..." refuses every collector.
 */
#ifndef PI_TEST_EM_RUNTIME_H
#define PI_TEST_EM_RUNTIME_H

#include <em_vm.h>

#include "../../tests/unit/scratch.h"

#define TWO_TIERS "chains=main\nmain.jits=first,second\nfirst.file=fake\nsecond.file=fake\n"
#define HEAT(mode)                                                                   \
	"first.genProfile=heat\nheat.profilerType=EB_PROFILER\nheat.mode=" mode "\n" \
	"heat.entryThreshold=100\nheat.backedgeThreshold=1000\n"
#define EVERY_TICK "heat.tbsTimeout=1\nheat.tbsInitialTimeout=0\n"
#define VALUES(algorithm, strategy)                                                                \
	"first.genProfile=v\nv.profilerType=VALUE_PROFILER\nv.vpSteadySize=4\nv.vpalgo=" algorithm \
	"\nv.updateStrategy=" strategy "\n"

struct method {
	EM_MethodInfo info;
	Method_Profile_Handle heat;
	_Atomic int compilations, notifications;
};

static const EM_ProfileAccessInterface *api;
static EM_Handle em;
static char error[1024], warnings[4096];
static int live_jits;
static void (*while_compiling)(JIT_Handle jit, struct method *method);

static void fake_init(JIT_Handle jit, const char *name, EM_Lookup lookup)
{
	live_jits++;
}

static void fake_deinit(JIT_Handle jit)
{
	live_jits--;
}

static void fake_access(JIT_Handle jit, EM_Handle manager, const EM_ProfileAccessInterface *table)
{
	api = table;
}

static bool fake_enable(JIT_Handle jit, PC_Handle pc, EM_JIT_PC_Role role)
{
	return strncmp(em_jit_name(jit), "deaf", 4) != 0;
}

static void fake_notify(JIT_Handle jit, PC_Handle pc, Method_Handle method)
{
	((struct method *)method)->notifications++;
}

static JIT_Result fake_compile(JIT_Handle jit, Method_Handle handle)
{
	struct method *method = handle;
	PC_Handle pc = api->get_pc(em, EM_PCTYPE_ENTRY_BACKEDGE, jit, EM_JIT_PROFILE_ROLE_GEN);

	method->compilations++;
	if (pc)
		method->heat = api->eb_profiler_create_profile(pc, method);
	if (while_compiling)
		while_compiling(jit, method);
	return strncmp(em_jit_name(jit), "bad", 3) == 0 ? JIT_FAILURE : JIT_SUCCESS;
}

static void describe(void *context, Method_Handle method, EM_MethodInfo *info)
{
	*info = ((struct method *)method)->info;
}

static void note_warning(void *context, const char *message)
{
	snprintf(warnings + strlen(warnings), sizeof(warnings) - strlen(warnings), "%s\n", message);
}

static inline EM_Options options_for(const char *config)
{
	static const EM_Jit fake = { sizeof(fake), "fake",	 NULL,
				     fake_init,	   fake_access,	 fake_enable,
				     fake_notify,  fake_compile, fake_deinit };
	static const EM_Jit *const jits[] = { &fake, NULL };

	return (EM_Options){ .size = sizeof(EM_Options),
			     .describe = describe,
			     .warn = note_warning,
			     .jits = jits,
			     .config = config };
}

static inline EM_Handle restart(EM_Options options)
{
	em_free(em);
	*error = *warnings = 0;
	return em = em_new(&options, error, sizeof(error));
}

static inline void start(const char *config)
{
	restart(options_for(config));
	assert_string_equal(error, "");
	assert_string_equal(warnings, "");
}

static inline const char *tier(struct method *method)
{
	return em_jit_name(em_method_jit(em, method)) ?: "none";
}

/* Gives the method a value profile of the key 7. */
static inline Method_Profile_Handle value_profile(struct method *method)
{
	em_compile_method(em, method);
	return api->value_profiler_create_profile(api->get_pc(em, EM_PCTYPE_VALUE,
							      em_method_jit(em, method),
							      EM_JIT_PROFILE_ROLE_GEN),
						  method, 1, (uint32_t[]){ 7 });
}

static inline int stop(void **state)
{
	em_free(em);
	em = NULL;
	return live_jits;
}

#endif
