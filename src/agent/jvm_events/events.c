#include "agent/jvm_events/events.h"

#include <pthread.h>

#include "agent/heap/patches.h"
#include "agent/jvm_events/probes.h"
#include "agent/jvmti/waits.h"
#include "agent/sampler/link.h"
#include "base/clock.h"
#include "base/random.h"

/* Holders are sampled and tasks are sent after each nap. Nothing else is in a hurry. */
#define NAP_NS (40 * PI_MS)
#define LONG_NAP_NS (160 * PI_MS)

/* Each job takes at most a hundredth of the time, unless that means waiting longer than this. */
#define REST_FOR_EACH_NS 100
#define LONGEST_REST_NS PI_SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for starting and stopping */
static JavaVM *java_vm;
static jvmtiEnv *jvmti;
static _Atomic uintptr_t session;
static _Atomic bool has_collected, is_dying;

uint32_t pi_sampled_weight(double intervals)
{
	double rounded = intervals + pi_draw_fraction(pi_now());

	return rounded < UINT32_MAX ? (uint32_t)rounded : UINT32_MAX;
}

static bool wants(enum pi_jvm_source source)
{
	return pi_agent.settings.jvm_sources[source].interval != 0;
}

static bool is_recording(void)
{
	return pi_agent.pool && !pi_agent.sandboxed && pi_link_is_up(pi_now());
}

/* At random, so as not to keep step with the program. */
static void nap(void)
{
	uint64_t seed = pi_now(), mean_ns = wants(PI_SOURCE_HOLDERS) || wants(PI_SOURCE_TASKS)
						    ? NAP_NS
						    : LONG_NAP_NS;
	struct timespec time = pi_timespec(mean_ns / 2 + pi_random(&seed) % mean_ns);

	nanosleep(&time, NULL);
}

struct job {
	uint64_t next_ns, took_ns;
};

/* One slow run may only have lost its CPU, so it takes two to slow a job down. */
static void plan_next_run(struct job *job, uint64_t start_ns)
{
	uint64_t took_ns = pi_now() - start_ns;

	job->next_ns = start_ns +
		       PI_MIN(PI_MIN(took_ns, job->took_ns) * REST_FOR_EACH_NS, LONGEST_REST_NS);
	job->took_ns = took_ns;
}

static void patch_heap(uintptr_t own)
{
	if (!wants(PI_SOURCE_MALLOC))
		return;
	pthread_mutex_lock(&lock);
	if (session == own)
		pi_heap_patch();
	pthread_mutex_unlock(&lock);
}

/* A local reference to the AtomicLong in which the JDK counts them, or NULL. */
static jobject find_direct_bytes(JNIEnv *jni)
{
	const char *name = pi_java_version(jvmti) > 8 ? "RESERVED_MEMORY" : "reservedMemory";
	jclass bits = wants(PI_SOURCE_MALLOC) ? (*jni)->FindClass(jni, "java/nio/Bits") : NULL;
	jfieldID field = bits ? (*jni)->GetStaticFieldID(jni, bits, name,
							 "Ljava/util/concurrent/atomic/AtomicLong;")
			      : NULL;

	(*jni)->ExceptionClear(jni);
	return field ? (*jni)->GetStaticObjectField(jni, bits, field) : NULL;
}

static void do_chores(JNIEnv *jni, uintptr_t own)
{
	struct job review = { 0 }, holders = { 0 };
	uint64_t sampled_ns = pi_now(), ticked_ns = sampled_ns;
	jobject direct = find_direct_bytes(jni);
	jfieldID value = pi_java_field(jni, "java/util/concurrent/atomic/AtomicLong", "value", "J");

	for (nap(); session == own && is_recording() && !is_dying; nap()) {
		uint64_t now = pi_now();

		patch_heap(own);
		if (direct && value)
			pi_agent.pool->direct_bytes =
				(uint64_t)(*jni)->GetLongField(jni, direct, value);
		pi_record_probes_tick(jni, now - ticked_ns);
		ticked_ns = now;
		if (wants(PI_SOURCE_HOLDERS) && now >= holders.next_ns) {
			pi_locks_sample_holders(jni, now - sampled_ns);
			sampled_ns = now;
			plan_next_run(&holders, now);
		}
		now = pi_now();
		if (now >= review.next_ns && atomic_exchange(&has_collected, false)) {
			pi_live_review(jni);
			plan_next_run(&review, now);
		}
	}
}

static void stop(JNIEnv *jni)
{
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, false);
	pi_live_stop(jni);
	pi_heap_unpatch();
	pi_record_probes_stop(jni);
	pi_waits_listen(jni, PI_SUBSCRIBER_RECORD, NULL);
}

static void JNICALL run(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, void *argument)
{
	uintptr_t own = (uintptr_t)argument;

	patch_heap(own);
	/* The recorder sends the points only once it has had its answer. */
	pthread_mutex_lock(&lock);
	if (session == own && pi_agent.attached)
		pi_record_probes_start(jni);
	pthread_mutex_unlock(&lock);
	do_chores(jni, own);
	pthread_mutex_lock(&lock);
	if (session == own && !is_dying)
		stop(jni);
	pthread_mutex_unlock(&lock);
	do
		nap();
	while (session == own && !is_dying && !pi_waits_wind_up(jni));
}

static void start(JNIEnv *jni)
{
	pthread_mutex_lock(&lock);
	pi_java_prepare(jni);
	if (session++ > 0)
		stop(jni);

	bool runs = pi_java_start_thread(jvmti, jni, run, (void *)(uintptr_t)session);
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
			runs && wants(PI_SOURCE_ALLOC));
	if (wants(PI_SOURCE_LOCK) && !(runs && pi_locks_start(jvmti, jni)))
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_LOCKS;
	if (runs && !pi_agent.attached)
		pi_record_probes_start(jni);
	/* Last, since the others allocate as they start. */
	if (wants(PI_SOURCE_ALLOC) && !(runs && pi_live_start(java_vm)))
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_ALLOCATIONS;
	pi_jprof_enable(jvmti, JVMTI_EVENT_VM_DEATH, true);
	pthread_mutex_unlock(&lock);
}

static void JNICALL on_start(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread PI_UNUSED)
{
	start(jni);
}

static void JNICALL on_death(jvmtiEnv *env PI_UNUSED, JNIEnv *jni)
{
	is_dying = true;
	if (!is_recording())
		return;
	pi_live_review(jni);
	pi_record_probes_tick(jni, 0);
	pi_link_wait_for_drain();
}

static void JNICALL on_collection(jvmtiEnv *env PI_UNUSED)
{
	pi_live_after_pause();
	has_collected = true;
}

static bool open_environment(JavaVM *vm)
{
	static const jvmtiCapabilities capabilities = {
		.can_generate_garbage_collection_events = 1,
		.can_get_monitor_info = 1,
		.can_get_line_numbers = 1,
		.can_get_bytecodes = 1,
		.can_get_constant_pool = 1,
		.can_tag_objects = 1,
	};
	static const jvmtiEventCallbacks callbacks = {
		.VMInit = on_start,
		.VMDeath = on_death,
		.GarbageCollectionFinish = on_collection,
	};
	bool wants_any = false;

	for (enum pi_jvm_source source = 0; source < PI_JVM_SOURCES; source++)
		wants_any |= wants(source);
	if (!pi_agent.pool || !wants_any)
		return false;
	pi_record_probes_open(vm);
	java_vm = vm;
	pi_agent.pool->has_jvm_agent = true;
	if (pi_java_environment(vm, &jvmti, &capabilities, &callbacks) == 0)
		return true;
	pi_agent.pool->error_flags |= (wants(PI_SOURCE_ALLOC) ? PI_AGENT_ERROR_NO_ALLOCATIONS : 0) |
				      (wants(PI_SOURCE_LOCK) ? PI_AGENT_ERROR_NO_LOCKS : 0);
	return false;
}

void pi_sampled_load(JavaVM *vm)
{
	if (open_environment(vm))
		pi_jprof_enable(jvmti, JVMTI_EVENT_VM_INIT, true);
}

void pi_sampled_attach(JavaVM *vm)
{
	JNIEnv *jni;

	if (open_environment(vm) && (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK)
		start(jni);
}
