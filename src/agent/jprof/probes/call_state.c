#include "agent/jprof/probes/call_state.h"

#include <pthread.h>

#include "agent/jprof/probes/probes.h"
#include "agent/jprof/probes/stream.h"
#include "agent/jvmti/java.h"

#define CACHE_AT 64
#define CACHE_SLOTS 0x10000
#define GAUGE_AT (CACHE_AT + CACHE_SLOTS * sizeof(uint32_t))
#define STATE_SIZE PI_ALIGN_UP(sizeof(struct pi_call_state), 64)

/* Later threads take over the trees of those like them that have ended, so memory stays bounded. */
#define MOST_NAMED_THREADS 10000

/* Ids that no thread of the system has. */
#define VIRTUAL_TID 0x80000000u
#define SHARED_TID 0x40000000u

_Static_assert(offsetof(struct pi_call_state, thread_id) == 16, "PinspectProbe.STATE_THREAD");
_Static_assert(offsetof(struct pi_call_node, calls) == 16, "PinspectProbe.NODE_CALLS");

struct pi_collection pi_collection;
_Thread_local __attribute__((tls_model("initial-exec"))) struct pi_host *pi_host;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t host_key;
static jvmtiEnv *jvmti;
static jfieldID id_field, name_field;
static bool has_virtual_threads;

/* Under the lock. */
static bool accepts;
static struct pi_map by_thread;
static pi_call_state_list counting, spare, shared_idle;
static size_t next_state = GAUGE_AT + STATE_SIZE;
static uint32_t numbered, generation;
static struct pi_arena names;

static void free_host(void *host)
{
	pi_jprof_clocks_close(&((struct pi_host *)host)->clocks);
	free(host);
	pi_host = NULL;
}

struct pi_host *pi_host_get(void)
{
	if (!pi_host && (pi_host = calloc(1, sizeof(*pi_host))))
		pthread_setspecific(host_key, pi_host);
	return pi_host;
}

static _Atomic uint32_t *cache_slot(int64_t id)
{
	return (_Atomic uint32_t *)(pi_collection.space.base + CACHE_AT) + (id & (CACHE_SLOTS - 1));
}

/* The caller frees it. NULL when memory is out. */
static char *name_of(JNIEnv *jni, jthread thread)
{
	jstring name = (*jni)->GetObjectField(jni, thread, name_field);
	size_t size = name ? (size_t)(*jni)->GetStringUTFLength(jni, name) : 0;
	char *text = calloc(1, size + 1);

	if (text && name)
		(*jni)->GetStringUTFRegion(jni, name, 0, (*jni)->GetStringLength(jni, name), text);
	(*jni)->DeleteLocalRef(jni, name);
	return text;
}

static bool is_virtual(JNIEnv *jni, jthread thread)
{
	return has_virtual_threads && pi_java_is_virtual(jni, thread);
}

static struct pi_call_state *allocate(void)
{
	if (spare.count == 0 && next_state + STATE_SIZE > PI_TIERS_AT)
		return NULL;
	if (spare.count == 0)
		next_state += STATE_SIZE;

	struct pi_call_state *state =
		spare.count ? spare.items[--spare.count]
			    : pi_call_state_at((uint32_t)(next_state - STATE_SIZE));
	*state = (struct pi_call_state){ .thread_id = PI_NO_THREAD };
	return state;
}

static void rewind_state(struct pi_call_state *state)
{
	state->at = pi_collection.streams ? 1 : state->thread.tree.root;
	state->resumes = true;
	state->runaway = 0;
	state->host = NULL;
}

static bool equip(struct pi_call_state *state)
{
	struct pi_call_tree *tree = &state->thread.tree;

	if (!(pi_collection.streams ? pi_stream_equip(state)
				    : pi_call_tree_plant(&pi_collection.space, tree)))
		return false;
	state->folded = tree->folded;
	state->ticks = pi_jprof.first_tick;
	if (!pi_collection.streams)
		pi_probe_note_birth(tree->root);
	rewind_state(state);
	return true;
}

static bool start_counting(JNIEnv *jni, struct pi_call_state *state, jthread thread, int64_t id,
			   const char *name)
{
	state->number = ++numbered;
	state->is_shared = counting.count >= MOST_NAMED_THREADS;
	state->thread.tid = state->is_shared	? SHARED_TID | state->number % SHARED_TID
			    : state->is_virtual ? VIRTUAL_TID | (uint32_t)id
						: (uint32_t)gettid();
	if (!pi_call_thread_name(&state->thread, &names,
				 state->is_shared ? "[more threads]" : name) ||
	    !equip(state) || !pi_vector_push(&counting, state)) {
		state->at = 0;
		return false;
	}
	if (!state->is_shared)
		state->object = (*jni)->NewWeakGlobalRef(jni, thread);
	return true;
}

static struct pi_call_state *create(JNIEnv *jni, jthread thread, int64_t id, const char *name)
{
	bool selected = pi_selects_name(&pi_jprof.options->threads, name);
	bool takes_over = selected && shared_idle.count > 0;
	struct pi_map_slot *slot = pi_map_put(&by_thread, (uint64_t)id);
	struct pi_call_state *state = !slot	   ? NULL
				      : takes_over ? shared_idle.items[--shared_idle.count]
						   : allocate();

	if (state)
		state->is_virtual = is_virtual(jni, thread);
	if (!state || (selected && !takes_over && !start_counting(jni, state, thread, id, name)))
		pi_collection.warning = "Memory ran out, so some threads were not counted.";
	if (!state) {
		pi_map_remove(&by_thread, (uint64_t)id);
		return NULL;
	}
	state->thread_id = id;
	return slot->pointer = state;
}

static struct pi_call_state *find(int64_t id)
{
	struct pi_call_state *state = pi_call_state_at(*cache_slot(id));

	if (state->thread_id == id)
		return state;
	pthread_mutex_lock(&lock);
	state = pi_map_get(&by_thread, (uint64_t)id);
	pthread_mutex_unlock(&lock);
	return state;
}

uint32_t pi_call_state_of(JNIEnv *jni, jthread thread, int64_t id)
{
	struct pi_host *host = pi_host_get();

	if (host && host->gauge)
		return pi_call_state_offset(host->gauge);
	/* A thread that attaches runs its own constructor, at first without an id. */
	if (!host || host->is_ours || id <= 0 || id == host->ended_id)
		return 0;

	struct pi_call_state *state = find(id);
	if (!state) {
		PI_CLEANUP(free) char *name = name_of(jni, thread);
		pthread_mutex_lock(&lock);
		state = accepts && name ? create(jni, thread, id, name) : NULL;
		pthread_mutex_unlock(&lock);
	}
	if (!state)
		return 0;
	*cache_slot(id) = pi_call_state_offset(state);
	return pi_call_state_offset(state);
}

static void rename_state(JNIEnv *jni, struct pi_call_state *state)
{
	jthread thread = state->object ? (*jni)->NewLocalRef(jni, state->object) : NULL;
	PI_CLEANUP(free) char *name = thread ? name_of(jni, thread) : NULL;

	if (name && strcmp(name, state->thread.name) != 0)
		pi_call_thread_name(&state->thread, &names, name);
	(*jni)->DeleteLocalRef(jni, thread);
}

static void let_go_of_thread(JNIEnv *jni, struct pi_call_state *state)
{
	state->thread_id = PI_NO_THREAD;
	if (state->object)
		(*jni)->DeleteWeakGlobalRef(jni, pi_take(state->object));
}

static void offer_again(struct pi_call_state *state)
{
	if (state->at)
		rewind_state(state);
	if (!state->at || state->is_shared)
		(void)pi_vector_push(state->at ? &shared_idle : &spare, state);
}

/* A virtual thread still leaves frames after its end. It is out of them when its carrier ends
 * another. */
static void retire(struct pi_host *host, struct pi_call_state *state)
{
	if (!state->is_virtual) {
		offer_again(state);
	} else if (host) {
		if (host->leaving && host->leaving_in == generation)
			offer_again(host->leaving);
		host->leaving = state;
		host->leaving_in = generation;
	}
}

static void JNICALL on_end(jvmtiEnv *env __attribute__((unused)), JNIEnv *jni, jthread thread)
{
	int64_t id = (*jni)->GetLongField(jni, thread, id_field);
	struct pi_host *host = pi_host_get();
	struct pi_call_state *state = find(id);

	if (state)
		pi_probe_finish(state);
	if (host) {
		host->ended_id = id;
		host->state = NULL;
	}
	pthread_mutex_lock(&lock);
	/* An end may have come between. */
	if (state && state->thread_id == id) {
		rename_state(jni, state);
		let_go_of_thread(jni, state);
		pi_map_remove(&by_thread, (uint64_t)id);
		retire(host, state);
	}
	pthread_mutex_unlock(&lock);
}

static void JNICALL on_mount(jvmtiEnv *env __attribute__((unused)), JNIEnv *jni, jthread thread)
{
	struct pi_call_state *state = find((*jni)->GetLongField(jni, thread, id_field));

	if (state)
		pi_probe_mount(state);
}

static void JNICALL on_unmount(jvmtiEnv *env __attribute__((unused)),
			       JNIEnv *jni __attribute__((unused)),
			       jthread thread __attribute__((unused)))
{
	pi_probe_pause();
	if (pi_host)
		pi_host->state = NULL;
}

/* These events slow every switch, so they are on only while a thread's own time is measured. */
static void follow_mounts(bool on)
{
	if (has_virtual_threads)
		pi_java_follow_mounts(jvmti, on ? on_mount : NULL, on ? on_unmount : NULL);
}

static void follow_threads(bool on)
{
	pi_jprof_enable(jvmti, JVMTI_EVENT_THREAD_END, on);
	if (has_virtual_threads)
		pi_jprof_enable(jvmti, PI_EVENT_VIRTUAL_THREAD_END, on);
	follow_mounts(on && pi_collection.setup.sources & ~PI_FROM(TICKS));
}

int pi_call_states_open(struct pi_err *err)
{
	jvmtiEventCallbacks callbacks = { .ThreadEnd = on_end };

	int rc = pi_jprof_environment(&jvmti, &(jvmtiCapabilities){ 0 }, &callbacks, err);
	if (rc == 0)
		has_virtual_threads = pi_java_admit_virtual_threads(jvmti) &&
				      pi_java_share_thread_end(jvmti, &callbacks);
	if (rc < 0 || pi_collection.space.base)
		return rc;
	if (pthread_key_create(&host_key, free_host) != 0)
		return pi_fail(err, EAGAIN, "the program has used up all keys for threads' data");
	rc = pi_call_space_map(&pi_collection.space, PI_STATE_PREFIX, pi_jprof.options->tree_bytes,
			       err);
	if (rc == 0)
		pi_call_state_at(0)->thread_id = PI_NO_THREAD;
	return rc;
}

int pi_call_states_ready(JNIEnv *jni, struct pi_err *err)
{
	jclass class = (*jni)->FindClass(jni, "java/lang/Thread");

	id_field = class ? (*jni)->GetFieldID(jni, class, "tid", "J") : NULL;
	name_field = id_field ? (*jni)->GetFieldID(jni, class, "name", "Ljava/lang/String;") : NULL;
	(*jni)->ExceptionClear(jni);
	return name_field ? 0
			  : pi_fail(err, ENOTSUP, "this JVM's Thread has no fields tid and name");
}

void pi_call_states_start(void)
{
	pthread_mutex_lock(&lock);
	if (!accepts)
		pi_call_space_reset(&pi_collection.space, pi_jprof.options->tree_bytes,
				    __builtin_popcount(pi_collection.setup.sources) +
					    pi_collection.births);
	accepts = true;
	for (size_t i = 0; i < counting.count; i++) {
		counting.items[i]->resumes = true;
		counting.items[i]->host = NULL;
	}
	pthread_mutex_unlock(&lock);
	follow_threads(true);
}

void pi_call_states_clear(JNIEnv *jni)
{
	follow_threads(false);
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < counting.count; i++)
		if (counting.items[i]->thread_id == PI_NO_THREAD)
			(void)pi_vector_push(&spare, counting.items[i]);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&by_thread, slot));)
		let_go_of_thread(jni, slot->pointer);
	pi_map_clear(&by_thread);
	pi_arena_clear(&names);
	counting.count = shared_idle.count = 0;
	accepts = false;
	generation++;
	pi_collection.warning = NULL;
	pi_call_space_reset(&pi_collection.space, 0, pi_collection.space.value_count);
	pthread_mutex_unlock(&lock);
}

bool pi_call_states_list(JNIEnv *jni, pi_call_state_list *list)
{
	bool done = true;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < counting.count && done; i++) {
		if (jni)
			rename_state(jni, counting.items[i]);
		done = pi_vector_push(list, counting.items[i]);
	}
	pthread_mutex_unlock(&lock);
	return done;
}

struct pi_call_state *pi_gauge_begin(JNIEnv *jni)
{
	struct pi_call_state *gauge = pi_call_state_at(GAUGE_AT);
	jthread thread;

	*gauge = (struct pi_call_state){ .is_gauge = true };
	if (!pi_host_get() || (*jvmti)->GetCurrentThread(jvmti, &thread) || !equip(gauge))
		return NULL;
	gauge->thread_id = (*jni)->GetLongField(jni, thread, id_field);
	*cache_slot(gauge->thread_id) = GAUGE_AT;
	return pi_host->gauge = gauge;
}

void pi_gauge_end(struct pi_call_state *gauge)
{
	gauge->thread_id = PI_NO_THREAD;
	pi_host->gauge = pi_host->state = NULL;
}
