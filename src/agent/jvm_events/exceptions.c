/* The event exceptions. Each is sampled until a budget is used up, and then ever fewer are. */
#include "agent/jvm_events/probes.h"
#include "agent/sampler/snapshot.h"
#include "base/clock.h"

#define CLASS "java/lang/PinspectExceptions"
#define THROWABLE "java/lang/Throwable"

#define SAMPLES_A_SECOND 250
#define LARGEST_BUDGET 2000
#define SAMPLES_A_STEP 240
#define MOST_RARITY 20

PI_EMBED_CLASS(exceptions_bytes, CLASS);

static jfieldID rarity_field;
static _Atomic int budget, rarity;
/* By class, the weights of samples that found no room. Its next stack stands in for them. */
static _Atomic uint32_t owed[1024];

static void JNICALL sample(JNIEnv *jni, jclass probes, jobject exception, jint weight);

static const JNINativeMethod native = { "sample", "(Ljava/lang/Object;I)V", sample };
static struct pi_probe_class class = { CLASS, exceptions_bytes, exceptions_bytes_end, &native, 1,
				       NULL };
static jvmtiEnv *jvmti;

static void set_rarity(JNIEnv *jni, int wanted)
{
	rarity = PI_MAX(PI_MIN(wanted, MOST_RARITY), 0);
	(*jni)->SetStaticIntField(jni, class.class, rarity_field, rarity);
}

static void JNICALL sample(JNIEnv *jni, jclass probes PI_UNUSED, jobject exception, jint weight)
{
	char name[PI_CLASS_NAME_SIZE];

	if (--budget == 0) {
		budget += SAMPLES_A_STEP;
		set_rarity(jni, rarity + 1);
	}
	pi_java_type_of(jvmti, jni, exception, PI_AS_IN_SOURCE, name);

	jint hash = 0;
	jclass type = (*jni)->GetObjectClass(jni, exception);
	(*jvmti)->GetObjectHashCode(jvmti, type, &hash);

	_Atomic uint32_t *debt = &owed[(uint32_t)hash % PI_COUNT(owed)];
	struct pi_payload payload = { name, strlen(name) + 1, 0 };
	if (!pi_snapshot_here(PI_SOURCE_EXCEPTIONS, (uint32_t)weight, payload)) {
		*debt += (uint32_t)weight;
		return;
	}

	uint32_t missed = atomic_exchange(debt, 0);
	if (missed > 0)
		pi_snapshot_here(PI_SOURCE_EXCEPTIONS, missed, payload);
}

static void tick(JNIEnv *jni, uint64_t elapsed_ns)
{
	int left = budget + (int)PI_MIN(elapsed_ns * SAMPLES_A_SECOND / PI_SECOND, LARGEST_BUDGET);

	if (rarity > 0 && left > 2 * SAMPLES_A_STEP) {
		left -= SAMPLES_A_STEP / 2;
		set_rarity(jni, rarity - 1);
	}
	budget = PI_MAX(PI_MIN(left, LARGEST_BUDGET), 1);
}

static bool start(JNIEnv *jni, jvmtiEnv *environment)
{
	jvmti = environment;
	if (!pi_probes_define_class(jni, &class) ||
	    !(rarity_field = (*jni)->GetStaticFieldID(jni, class.class, "rarity", "I"))) {
		(*jni)->ExceptionClear(jni);
		return false;
	}
	for (size_t i = 0; i < PI_COUNT(owed); i++)
		owed[i] = 0;
	budget = LARGEST_BUDGET;
	set_rarity(jni, 0);
	return true;
}

static bool wants(JNIEnv *jni PI_UNUSED, jclass loaded PI_UNUSED, struct pi_utf name)
{
	return pi_utf_is(name, THROWABLE);
}

/* None of Throwable's constructors calls another. */
static bool choose(const struct pi_class *owner, const struct pi_class_method *method,
		   struct pi_probes *probes)
{
	*probes = (struct pi_probes){ CLASS, "enter", .thrown = "thrown",
				      .constructed = "constructed" };
	return pi_utf_is(owner->name, THROWABLE) && pi_utf_is(method->name, "<init>");
}

const struct pi_probe_user pi_exception_probes = {
	PI_SOURCE_EXCEPTIONS, &class, start, NULL, wants, choose, tick, NULL,
};
