#include "calltree/jprof/probe_manager.h"

#include <limits.h>

#include "em/core/profile.h"

#define COLLECTOR(name, calls)                                                                \
	name ".profilerType=EB_PROFILER\n" name ".mode=ASYNC\n" name ".entryThreshold=" calls \
	     "\n" name ".backedgeThreshold=999999999\n" name ".tbsTimeout=1\n" name           \
	     ".tbsInitialTimeout=0\n"

/* docs/reference/em.md shows the same. */
static const char standard[] =
	"chains=probes\nprobes.jits=timed,counted,unprobed\n"
	"timed.file=timed\ncounted.file=counted\nunprobed.file=unprobed\n"
	"timed.genProfile=brief\ncounted.genProfile=often\n" COLLECTOR("brief", "1000")
		COLLECTOR("often", "20000");

enum pi_probe_tier pi_probe_tier_of(JIT_Handle jit)
{
	return (enum pi_probe_tier)(uintptr_t)em_jit_context(jit);
}

static void ignore_access(JIT_Handle jit __attribute__((unused)),
			  EM_Handle em __attribute__((unused)),
			  const EM_ProfileAccessInterface *access __attribute__((unused)))
{
}

static bool enable(JIT_Handle jit, PC_Handle handle, EM_JIT_PC_Role role)
{
	const struct pi_em_collector *collector = handle;

	/* A tier fills one collector, so a second would never find anything hot. */
	return role == EM_JIT_PROFILE_ROLE_GEN && pi_probe_tier_of(jit) != PI_PROBES_NONE &&
	       pi_em_profile_access.get_pc(collector->em, EM_PCTYPE_ENTRY_BACKEDGE, jit, role) ==
		       handle;
}

#define KIND(name, tier)                                                                           \
	&(const EM_Jit)                                                                            \
	{                                                                                          \
		sizeof(EM_Jit), name, (void *)tier, .set_profile_access_interface = ignore_access, \
						    .enable_profiling = enable                     \
	}

static const EM_Jit *const kinds[] = { KIND("timed", PI_PROBES_TIMED),
				       KIND("counted", PI_PROBES_COUNTED),
				       KIND("unprobed", PI_PROBES_NONE), NULL };

static int read_properties(struct pi_probe_manager *manager, struct pi_err *err)
{
	const struct pi_emconf *conf = &((struct pi_em *)manager->em)->conf;
	const struct {
		const char *key;
		uint64_t *number;
	} known[] = { { "jit.timed.briefNanoseconds", &manager->brief_ns },
		      { "jit.timed.toleratedCalls", &manager->tolerated[PI_PROBES_TIMED] },
		      { "jit.counted.toleratedCalls", &manager->tolerated[PI_PROBES_COUNTED] } };

	/* Backwards, so that the first value stays. */
	for (size_t i = conf->properties.count, which; i-- > 0;) {
		const struct pi_emconf_entry *entry = &conf->properties.items[i];
		const char *text = entry->value;
		if (entry->line == 0)
			continue;
		for (which = 0; which < PI_COUNT(known); which++)
			if (strcasecmp(entry->key, known[which].key) == 0)
				break;
		if (which == PI_COUNT(known))
			return pi_emconf_fail(conf, entry, err, "probes have no such property");
		if (!pi_em_take_number(&text, known[which].number) || *text)
			return pi_emconf_fail(conf, entry, err,
					      "\"%s\" is not a number of 1 to 9 digits",
					      entry->value);
	}
	return 0;
}

int pi_probe_manager_open(struct pi_probe_manager *manager, const char *path, EM_Options host,
			  struct pi_err *err)
{
	char property[PATH_MAX + 32];

	*manager = (struct pi_probe_manager){ .brief_ns = 2000, .tolerated = { 300000, 2000000 } };
	snprintf(property, sizeof(property), "em.properties=%s%s", strchr(path, '/') ? "" : "./",
		 path);
	host.size = sizeof(host);
	host.jits = kinds;
	host.no_libraries = true;
	host.config = standard;
	host.properties = (const char *[]){ *path ? property : NULL, NULL };

	int rc = pi_em_new(&host, NULL, &manager->em, err) ?: read_properties(manager, err);
	if (rc < 0)
		em_free(pi_take(manager->em));
	return rc;
}

static void describe_nothing(void *context __attribute__((unused)),
			     Method_Handle method __attribute__((unused)),
			     EM_MethodInfo *info __attribute__((unused)))
{
}

static JIT_Result compile_nothing(void *context __attribute__((unused)),
				  Method_Handle method __attribute__((unused)),
				  JIT_Handle jit __attribute__((unused)))
{
	return JIT_FAILURE;
}

int pi_probe_manager_check(const char *path, struct pi_err *err)
{
	struct pi_probe_manager manager;
	int rc = pi_probe_manager_open(
		&manager, path,
		(EM_Options){ .describe = describe_nothing, .compile = compile_nothing }, err);

	em_free(manager.em);
	return rc;
}
