/* GCINFO: the start and the end of each of the collector's pauses, in log-gc. */
#include <inttypes.h>
#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/clocks.h"

struct pause {
	uint64_t start_ticks, end_ticks, ns;
};

typedef PI_VECTOR(struct pause) pause_list;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static struct pi_jprof_log gc_log;
static pause_list unwritten;
static struct pause current;
static uint64_t numbered;

static void JNICALL on_start(jvmtiEnv *env PI_UNUSED)
{
	current = (struct pause){ pi_jprof_ticks() - pi_jprof.first_tick, 0, pi_now() };
}

/* All threads stand still, so the file is written later. */
static void JNICALL on_finish(jvmtiEnv *env PI_UNUSED)
{
	struct pause pause = { current.start_ticks, pi_jprof_ticks() - pi_jprof.first_tick,
			       pi_now() - current.ns };

	pthread_mutex_lock(&lock);
	if (current.ns)
		(void)pi_vector_push(&unwritten, pause);
	pthread_mutex_unlock(&lock);
	current.ns = 0;
}

static void write_pauses(void)
{
	pthread_mutex_lock(&lock);
	pause_list pauses = unwritten;
	unwritten = (pause_list){ 0 };
	pthread_mutex_unlock(&lock);
	for (size_t i = 0; gc_log.out && i < pauses.count; i++)
		fprintf(gc_log.out, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", ++numbered,
			pauses.items[i].start_ticks, pauses.items[i].end_ticks,
			pauses.items[i].ns / PI_US);
	if (gc_log.out)
		fflush(gc_log.out);
	free(pauses.items);
}

static void follow(bool on)
{
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, on);
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_START, on);
}

static int close_log(struct pi_err *err)
{
	if (gc_log.out)
		follow(false);
	write_pauses();
	return pi_jprof_log_close(&gc_log, err);
}

static int open_collections(struct pi_err *err)
{
	static const jvmtiEventCallbacks callbacks = { .GarbageCollectionStart = on_start,
						       .GarbageCollectionFinish = on_finish };
	int rc = close_log(err);

	if (rc < 0 || !pi_jprof.options->gc_info)
		return rc;
	rc = pi_jprof_environment(
		     &jvmti, &(jvmtiCapabilities){ .can_generate_garbage_collection_events = 1 },
		     &callbacks, err)
		     ?: pi_jprof_log_open(&gc_log, pi_jprof.options, "gc", 0, (uint32_t)getpid(),
					  err);
	if (rc < 0)
		return rc;
	numbered = 0;
	fprintf(gc_log.out, "Process_Number_ID=%d\n\nGC START_CYCLES END_CYCLES PAUSE_USEC\n",
		getpid());
	follow(true);
	return 0;
}

static int act(JNIEnv *jni PI_UNUSED, enum pi_jprof_action action, struct pi_err *err)
{
	write_pauses();
	return action == PI_JPROF_EXIT ? close_log(err) : 0;
}

const struct pi_jprof_part pi_jprof_collections = { .open = open_collections,
						    .act = act,
						    .tick = write_pauses };
