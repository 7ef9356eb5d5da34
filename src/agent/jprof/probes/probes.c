#include "agent/jprof/probes/probes.h"

#include "agent/jprof/probes/runaway.h"
#include "agent/jprof/probes/stream.h"
#include "base/util.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static struct pi_call_node *node_at(uint32_t offset)
{
	return pi_call_node(&pi_collection.space, offset);
}

static bool counts(const struct pi_call_state *state)
{
	return state->at &&
	       atomic_load_explicit(&state->thread_id, memory_order_relaxed) != PI_NO_THREAD;
}

/* Two CPUs' counters may differ by a little. */
static inline uint64_t advance_ticks(struct pi_call_state *state)
{
	int64_t passed = (int64_t)(pi_jprof_ticks() - state->ticks);

	passed = PI_MAX(passed, 0);
	state->ticks += (uint64_t)passed;
	return (uint64_t)passed;
}

/* Starts the clocks again, so that what has passed is charged to no method. */
__attribute__((noinline)) static void skip(struct pi_call_state *state)
{
	uint64_t amounts[PI_SOURCES] = { 0 };

	if (pi_collection.streams && pi_stream_is_full(state))
		pi_stream_spill(state);
	if (pi_collection.setup.sources & PI_FROM(TICKS))
		amounts[0] = advance_ticks(state);
	if (pi_collection.streams)
		pi_stream_add(state, PI_CALL_SKIP, 0, amounts);
	if (pi_host && pi_host->state == state)
		pi_jprof_clocks_advance(&pi_host->clocks, amounts);
}

/* The call state is new, or has come to another carrier. Time by the clock has gone on
 * meanwhile. */
__attribute__((noinline)) static struct pi_host *bind_clocks(struct pi_call_state *state)
{
	struct pi_host *host = pi_host_get();

	if (!host)
		return NULL;
	if (!pi_jprof_clocks_restart(&host->clocks, pi_collection.setup.sources))
		pi_collection.warning = "Some threads got no hardware counters; VERBOSE says why.";
	host->state = state;
	state->host = host;
	if (atomic_exchange(&state->resumes, false))
		skip(state);
	return host;
}

static inline struct pi_host *host_of(struct pi_call_state *state)
{
	struct pi_host *host = pi_host;

	if (UNLIKELY(!host || host->state != state ||
		     atomic_load_explicit(&state->host, memory_order_relaxed) != host))
		return bind_clocks(state);
	return host;
}

/* Adds what each source has advanced by since the call state's latest event. */
static inline void charge(struct pi_call_state *state, uint64_t *amounts)
{
	struct pi_host *host = host_of(state);

	if (pi_collection.setup.sources & PI_FROM(TICKS))
		*amounts++ += advance_ticks(state);
	if (host)
		pi_jprof_clocks_advance(&host->clocks, amounts);
}

__attribute__((noinline)) static void stream(struct pi_call_state *state,
					     enum pi_call_event_kind kind, uint32_t operand)
{
	uint64_t amounts[PI_SOURCES] = { 0 };

	charge(state, amounts);
	pi_stream_add(state, kind, operand, amounts);
	if (UNLIKELY(pi_stream_is_full(state)))
		skip(state);
}

static inline void move_to(struct pi_call_state *state, uint32_t at)
{
	if (pi_collection.streams)
		stream(state, PI_CALL_UNWIND, at - 1);
	else if (pi_collection.setup.sources)
		charge(state, node_at(state->at)->values);
	state->at = at;
}

void pi_probe_note_birth(uint32_t node)
{
	uint64_t *birth = &node_at(node)->values[(int)pi_collection.space.value_count - 1];

	if (pi_collection.births && !*birth)
		*birth = pi_jprof_ticks() - pi_jprof.first_tick;
}

__attribute__((noinline)) static uint32_t add_node(struct pi_call_state *state, uint32_t parent,
						   uint32_t method)
{
	uint32_t node = pi_call_add(&pi_collection.space, &state->thread.tree, parent, method);

	pi_probe_note_birth(node);
	if (pi_collection.setup.sources)
		skip(state);
	return node;
}

static inline uint32_t child_of(struct pi_call_state *state, uint32_t parent, uint32_t method)
{
	return pi_call_find(&pi_collection.space, parent, method)
		       ?: add_node(state, parent, method);
}

/* Returns 0 if it has thrown, which it does only with `jni`. */
__attribute__((noinline)) static uint32_t enter_new(JNIEnv *jni, struct pi_call_state *state,
						    uint32_t parent, uint32_t method)
{
	if (!jni || !pi_is_runaway(state, parent, method))
		return add_node(state, parent, method);
	pi_end_runaway(jni);
	return 0;
}

static inline uint64_t enter(JNIEnv *jni, uint32_t offset, uint32_t method)
{
	struct pi_call_state *state = pi_call_state_at(offset);
	uint32_t caller = state->at;

	if (UNLIKELY(!counts(state)))
		return 0;
	if (pi_collection.streams) {
		stream(state, PI_CALL_ENTER, method);
		pi_stream_remember(state, caller - 1, method);
		state->at = caller + 1;
	} else {
		if (pi_collection.setup.sources)
			charge(state, node_at(caller)->values);

		uint32_t node = pi_call_find(&pi_collection.space, caller, method);
		if (UNLIKELY(!node) && !(node = enter_new(jni, state, caller, method)))
			return 0;
		state->at = node;
		node_at(node)->calls++;
	}
	return (uint64_t)offset << 32 | caller;
}

static inline void leave(uint64_t token)
{
	struct pi_call_state *state = pi_call_state_at((uint32_t)(token >> 32));

	if (counts(state))
		move_to(state, (uint32_t)token);
}

uint64_t pi_probe_enter(uint32_t state, uint32_t method)
{
	return enter(NULL, state, method);
}

void pi_probe_exit(uint64_t token)
{
	leave(token);
}

static const struct pi_call_method *method_at(const struct pi_call_state *state, uint32_t at)
{
	uint32_t id = !pi_collection.streams ? node_at(at)->method
		      : at > 1		     ? pi_stream_recall(state, at - 2)
					     : 0;

	return pi_call_method(&pi_collection.methods, id);
}

static bool may_be_chained(const struct pi_call_method *caller, const struct pi_call_method *callee)
{
	const char *base = caller->base;

	return base && callee->traits & PI_METHOD_CONSTRUCTOR &&
	       (strcmp(callee->owner, base) == 0 || strcmp(callee->owner, caller->owner) == 0);
}

/* No handler can cover a call of super() or this(), so the constructor that made it is left here
 * too. If it was a plain `new` after all, that constructor's own probes put things right. */
static void JNICALL on_thrown(JNIEnv *jni PI_UNUSED, jclass class PI_UNUSED, jlong token)
{
	struct pi_call_state *state = pi_call_state_at((uint32_t)((uint64_t)token >> 32));
	uint32_t at = (uint32_t)token;

	if (!counts(state))
		return;
	for (uint32_t callee = state->at;
	     callee != at && !state->thread.tree.folds &&
	     may_be_chained(method_at(state, at), method_at(state, callee));) {
		callee = at;
		at = pi_collection.streams ? at - 1 : node_at(at)->parent;
	}
	move_to(state, at);
}

static void JNICALL on_caught(JNIEnv *jni PI_UNUSED, jclass class PI_UNUSED, jlong token,
			      jint method)
{
	struct pi_call_state *state = pi_call_state_at((uint32_t)((uint64_t)token >> 32));
	uint32_t caller = (uint32_t)token;

	if (!counts(state))
		return;

	uint32_t own =
		pi_collection.streams ? caller + 1 : child_of(state, caller, (uint32_t)method);
	if (own != state->at)
		move_to(state, own);
}

static jlong JNICALL on_enter(JNIEnv *jni, jclass class PI_UNUSED, jint state, jint method)
{
	return (jlong)enter(jni, (uint32_t)state, (uint32_t)method);
}

static void JNICALL on_exit_probe(JNIEnv *jni PI_UNUSED, jclass class PI_UNUSED, jlong token)
{
	leave((uint64_t)token);
}

static jint JNICALL on_new_thread(JNIEnv *jni, jclass class PI_UNUSED, jthread thread, jlong id)
{
	return (jint)pi_call_state_of(jni, thread, id);
}

static jlong JNICALL give_base(JNIEnv *jni PI_UNUSED, jclass class PI_UNUSED)
{
	return (jlong)pi_collection.space.base;
}

const JNINativeMethod pi_probe_natives[] = {
	{ "base", "()J", give_base },	  { "stateOf", "(Ljava/lang/Thread;J)I", on_new_thread },
	{ "enter", "(II)J", on_enter },	  { "exit", "(J)V", on_exit_probe },
	{ "caught", "(JI)V", on_caught }, { "thrown", "(J)V", on_thrown },
};
const size_t pi_probe_native_count = PI_COUNT(pi_probe_natives);

static struct pi_call_state *running_state(void)
{
	struct pi_call_state *state = pi_host ? pi_host->state : NULL;

	return state && counts(state) && state->host == pi_host ? state : NULL;
}

void pi_probe_pause(void)
{
	struct pi_call_state *state = running_state();

	if (state)
		move_to(state, state->at);
}

void pi_probe_resume(void)
{
	struct pi_call_state *state = running_state();

	if (state)
		skip(state);
}

void pi_probe_mount(struct pi_call_state *state)
{
	if (counts(state))
		bind_clocks(state);
}

void pi_probe_finish(struct pi_call_state *state)
{
	if (counts(state))
		move_to(state, pi_collection.streams ? 1 : state->thread.tree.root);
}
