#include "agent/jprof/adaptive/tiers.h"

#include "base/clock.h"
#include "base/hash.h"
#include "em/core/profile.h"

/* A method that takes this long itself may have a frame that stays. */
#define LONG_CALL_NS ((int64_t)(5 * PI_MS))

/* About how much faster a program gets. Moves cost least before the JIT has done that work. */
#define WARM_UP_GAIN 10

_Static_assert(PI_TIERS_AT == 240 << 20, "PinspectProbe.TIERS");

struct method {
	bool is_known;
	bool has_idle_probes; /* it is unprobed, but its class has not been rewritten */
	enum pi_probe_tier tier;
	size_t bytecode_size;
	PC_Handle collector; /* of its tier, or NULL */
	Method_Profile_Handle profile;
	struct pi_method_use before, lately;
	double call_rate; /* when it was last seen */
};

static const uint32_t tier_traits[] = { 0, PI_METHOD_COUNTED, PI_METHOD_UNPROBED };

/* For all below. The manager calls back only while it is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_probe_manager manager;
static PI_VECTOR(struct method) methods;
static size_t moves;
static bool was_excessive[PI_PROBES_NONE];

static struct pi_call_method *named(Method_Handle handle)
{
	return pi_call_method(&pi_collection.methods, (uint32_t)(uintptr_t)handle);
}

uint64_t pi_tiers_class_hash(struct pi_utf name)
{
	return pi_hash_bytes(name.text, name.length, 0) | 1;
}

static void describe(void *context __attribute__((unused)), Method_Handle handle,
		     EM_MethodInfo *info)
{
	const struct pi_call_method *method = named(handle);

	*info = (EM_MethodInfo){ method->owner, method->name, method->descriptor,
				 methods.items[(uintptr_t)handle].bytecode_size, NULL };
}

/* Probes that are in place follow at once. */
static void set_tier(Method_Handle handle, enum pi_probe_tier tier)
{
	methods.items[(uintptr_t)handle].tier = tier;
	named(handle)->traits |= tier_traits[tier];
	atomic_store((_Atomic char *)pi_collection.space.base + PI_TIERS_AT + (uintptr_t)handle,
		     (char)tier);
}

static JIT_Result assign(void *context __attribute__((unused)), Method_Handle handle,
			 JIT_Handle jit)
{
	const EM_ProfileAccessInterface *access = &pi_em_profile_access;
	struct method *method = &methods.items[(uintptr_t)handle];

	set_tier(handle, pi_probe_tier_of(jit));
	method->has_idle_probes = method->collector && method->tier == PI_PROBES_NONE;
	moves++;
	method->collector =
		access->get_pc(manager.em, EM_PCTYPE_ENTRY_BACKEDGE, jit, EM_JIT_PROFILE_ROLE_GEN);
	method->profile = access->eb_profiler_create_profile(method->collector, handle);
	return JIT_SUCCESS;
}

static void warn(void *context __attribute__((unused)), const char *message)
{
	/* `pinspect record` has said it already. */
	if (!pi_jprof.options->recording)
		pi_jprof_warn("warning: %s", message);
}

/* Trees that an end could not write are kept, and their counts still need the marks. */
static void clear_marks(void)
{
	uintptr_t end = pi_call_methods_end(&pi_collection.methods);
	pi_call_state_list states = { 0 };
	bool has_trees = !pi_call_states_list(NULL, &states) || states.count > 0;

	free(states.items);
	for (uintptr_t id = PI_FIRST_METHOD; id < end && !has_trees; id++) {
		named((void *)id)->traits &= ~(PI_METHOD_COUNTED | PI_METHOD_UNPROBED);
		free(pi_take(named((void *)id)->story));
	}
}

int pi_tiers_reset(const char *path, struct pi_err *err)
{
	EM_Options host = { .describe = describe, .compile = assign, .warn = warn };

	pthread_mutex_lock(&lock);
	for (uintptr_t id = PI_FIRST_METHOD; id < methods.count; id++)
		set_tier((void *)id, PI_PROBES_TIMED);
	clear_marks();
	methods.count = 0;
	memset(was_excessive, 0, sizeof(was_excessive));
	em_free(pi_take(manager.em));

	int rc = path ? pi_probe_manager_open(&manager, path, host, err) : 0;
	pthread_mutex_unlock(&lock);
	return rc;
}

static void admit(uintptr_t id, size_t bytecode_size)
{
	methods.items[id] = (struct method){ .is_known = true, .bytecode_size = bytecode_size };
	if (em_compile_method(manager.em, (void *)id) != JIT_SUCCESS)
		set_tier((void *)id, PI_PROBES_NONE);
}

enum pi_probe_tier pi_tier_of(uint32_t method, size_t bytecode_size)
{
	enum pi_probe_tier tier = PI_PROBES_TIMED;

	pthread_mutex_lock(&lock);
	if (manager.em && pi_vector_extend(&methods, (size_t)method + 1)) {
		if (!methods.items[method].is_known)
			admit(method, bytecode_size);
		tier = methods.items[method].tier;
	}
	pthread_mutex_unlock(&lock);
	return tier;
}

uint64_t pi_tiers_brief_ns(void)
{
	return manager.brief_ns;
}

/* Since the previous counting pass. The time of a counted method is not known, and was brief
 * before. */
static uint64_t brief_calls(const struct method *method)
{
	struct pi_method_use use = method->lately;

	return method->profile && use.calls > 0 &&
			       (method->tier == PI_PROBES_COUNTED ||
				use.ns < use.calls * (int64_t)manager.brief_ns)
		       ? (uint64_t)use.calls
		       : 0;
}

static void count(const struct method *method)
{
	const EM_ProfileAccessInterface *access = &pi_em_profile_access;
	uint64_t *entries = access->eb_profiler_get_entry_counter_addr(method->profile);

	*entries += brief_calls(method);
	if (access->eb_profiler_is_in_sync_mode(method->collector) &&
	    *entries >= access->eb_profiler_get_entry_threshold(method->collector))
		access->eb_profiler_sync_mode_callback(method->profile);
}

static uint64_t class_of(uintptr_t id)
{
	return pi_tiers_class_hash(pi_utf(named((void *)id)->owner));
}

/* HotSpot interprets a running frame of a rewritten class to its end, so long ones rule it out. */
static void list_rewrites(struct pi_rewrites *due)
{
	struct pi_map busy = { 0 };
	bool listed = true;

	for (size_t id = 0; id < methods.count && listed; id++) {
		struct pi_method_use use = methods.items[id].before;
		if (use.ns > (use.calls + 1) * LONG_CALL_NS)
			listed = pi_map_put(&busy, class_of(id));
	}
	for (size_t id = 0; id < methods.count && listed; id++) {
		struct method *method = &methods.items[id];
		if (method->has_idle_probes && !pi_map_find(&busy, class_of(id)) &&
		    pi_map_put(&due->classes, class_of(id))) {
			method->has_idle_probes = false;
			due->call_rate += method->call_rate;
		}
	}
	pi_map_clear(&busy);
}

/* 0 while they are tolerated: a move loses detail, so none is made while probes cost little. */
static double excess_of(enum pi_probe_tier tier, double calls, double seconds)
{
	double allowed = (double)manager.tolerated[tier] * seconds;

	was_excessive[tier] |= calls > allowed;
	allowed /= was_excessive[tier] ? WARM_UP_GAIN : 1;
	return calls > allowed ? calls / PI_MAX(allowed, 1) : 0;
}

struct pi_review pi_tiers_review(const pi_method_uses *uses, uint64_t cpu_ns, uint64_t ticks,
				 struct pi_rewrites *due)
{
	double calls[PI_PROBES_NONE + 1] = { 0 }, seconds = (double)cpu_ns / PI_SECOND;

	pthread_mutex_lock(&lock);
	moves = 0;
	due->waited_ns += due->classes.count ? cpu_ns : 0;

	size_t known = PI_MIN(methods.count, uses->count);
	for (size_t id = 0; id < known; id++) {
		struct method *method = &methods.items[id];
		struct pi_method_use now = uses->items[id];
		method->lately = (struct pi_method_use){ now.calls - method->before.calls,
							 now.ns - method->before.ns };
		method->before = now;
		if (method->tier != PI_PROBES_NONE && method->lately.calls > 0 && cpu_ns > 0)
			method->call_rate = (double)method->lately.calls / seconds;
		calls[method->tier] += (double)brief_calls(method);
	}

	double excess[] = { excess_of(PI_PROBES_TIMED, calls[PI_PROBES_TIMED], seconds),
			    excess_of(PI_PROBES_COUNTED, calls[PI_PROBES_COUNTED], seconds), 0 };
	for (const struct method *method = methods.items; method < methods.items + known; method++)
		if (brief_calls(method) && excess[method->tier] > 0)
			count(method);
	for (; ticks > 0; ticks--)
		em_tick(manager.em);
	list_rewrites(due);

	struct pi_review found = { moves, PI_MAX(excess[0], excess[1]) };
	pthread_mutex_unlock(&lock);
	return found;
}

void pi_tiers_explain(void)
{
	char story[2048];

	pthread_mutex_lock(&lock);
	for (uintptr_t id = PI_FIRST_METHOD; id < methods.count; id++) {
		struct pi_call_method *method = named((void *)id);
		if (!(method->traits & (PI_METHOD_COUNTED | PI_METHOD_UNPROBED)) ||
		    (method->story && methods.items[id].tier == PI_PROBES_TIMED))
			continue;
		em_explain(manager.em, (void *)id, story, sizeof(story));
		free(method->story);
		method->story = strdup(story);
	}
	pthread_mutex_unlock(&lock);
}
