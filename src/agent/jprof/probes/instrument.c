#include "agent/jprof/probes/instrument.h"

#include <pthread.h>

#include "agent/jprof/adaptive/adaptive.h"
#include "agent/jprof/adaptive/tiers.h"
#include "agent/jprof/probes/natives.h"
#include "agent/jprof/probes/probes.h"
#include "agent/jprof/probes/retransform.h"
#include "agent/jvmti/java.h"
#include "classfile/rewrite.h"

#define SWITCHES "the current thread changes while it runs"

/* Our own, and those that the JVM generates and will not retransform. */
static const char *const untouchable[] = { "java/lang/Pinspect", "pinspect/",
					   "java/lang/invoke/LambdaForm$",
					   "jdk/internal/reflect/Generated",
					   "sun/reflect/Generated" };

static const char *const switching_classes[] = { "jdk/internal/vm/Continuation",
						 "java/lang/VirtualThread$VThreadContinuation" };
static const char *const switching_marks[] = { "Ljdk/internal/vm/annotation/ChangesCurrentThread;",
					       "Ljdk/internal/vm/annotation/JvmtiMountTransition;",
					       "Ljdk/internal/vm/annotation/JvmtiHideEvents;" };
static const char *const intrinsic_marks[] = { "Ljdk/internal/vm/annotation/IntrinsicCandidate;",
					       "Ljdk/internal/HotSpotIntrinsicCandidate;" };

/* JDK 8 does not mark its intrinsics. They are among the methods of these. */
static const char *const classes_with_intrinsics[] = {
	"java/lang/Math",	    "java/lang/Integer",     "java/lang/Long",
	"java/lang/Short",	    "java/lang/Character",   "java/lang/Byte",
	"java/lang/Boolean",	    "java/lang/Float",	     "java/lang/Double",
	"java/lang/String",	    "java/lang/System",	     "java/lang/Object",
	"java/lang/Class",	    "java/lang/Thread",	     "java/lang/ref/Reference",
	"java/lang/reflect/",	    "java/util/Arrays",	     "java/util/zip/CRC32",
	"java/math/BigInteger",	    "java/nio/Buffer",	     "sun/misc/Unsafe",
	"sun/reflect/Reflection",   "sun/nio/cs/ISO_8859_1", "sun/security/provider/",
	"com/sun/crypto/provider/",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for adding methods */
static jvmtiEnv *jvmti;
static struct pi_map spared; /* hashes of the classes that keep their probes at the end */

/* The class that is being rewritten. */
struct subject {
	bool is_application, is_old, has_marks;
};

static bool starts_with_any(struct pi_utf name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pi_utf_starts(name, prefixes[i]))
			return true;
	return false;
}

static bool has_any(const struct pi_class *class, const struct pi_class_method *method,
		    const char *const *marks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pi_method_is_annotated(class, method, marks[i]))
			return true;
	return false;
}

static bool may_touch(bool is_application, struct pi_utf name)
{
	const struct pi_jprof_options *options = pi_jprof.options;

	return !starts_with_any(name, untouchable, PI_COUNT(untouchable)) &&
	       !memmem(name.text, name.length, "$$Lambda", strlen("$$Lambda")) &&
	       pi_may_select_class(&options->methods, is_application || !options->application_only,
				   name);
}

bool pi_instrument_selects(bool is_application, struct pi_utf owner, struct pi_utf name)
{
	const struct pi_jprof_options *options = pi_jprof.options;

	return options->calls && may_touch(is_application, owner) &&
	       pi_selects_method(&options->methods, is_application || !options->application_only,
				 owner, name);
}

bool pi_instrument_is_application(JNIEnv *jni, jobject loader)
{
	char *signature;

	if (!loader)
		return false;

	jclass class = (*jni)->GetObjectClass(jni, loader);
	jvmtiError error = (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
	(*jni)->DeleteLocalRef(jni, class);
	if (error)
		return true;

	bool is_platform =
		!strcmp(signature, "Ljdk/internal/loader/ClassLoaders$PlatformClassLoader;") ||
		!strcmp(signature, "Lsun/misc/Launcher$ExtClassLoader;");
	pi_jprof_release(jvmti, signature);
	return !is_platform;
}

uint32_t pi_instrument_number(struct pi_utf owner, struct pi_utf name, struct pi_utf descriptor,
			      uint32_t traits)
{
	pthread_mutex_lock(&lock);
	uint32_t id = pi_call_methods_add(&pi_collection.methods, owner, name, descriptor);
	if (id)
		pi_call_method(&pi_collection.methods, id)->traits |= traits;
	pthread_mutex_unlock(&lock);
	if (!id)
		pi_collection.warning = "Memory ran out, so some methods were not counted.";
	return id;
}

static char *keep(struct pi_utf text)
{
	pthread_mutex_lock(&lock);
	char *copy = pi_arena_string(&pi_collection.methods.arena, text.text, text.length);
	pthread_mutex_unlock(&lock);
	return copy;
}

/* A class that cannot have probes is listed as the method "*". */
static void refuse_class(struct pi_utf name, const char *why)
{
	uint32_t id = pi_instrument_number(name, pi_utf("*"), pi_utf(""), 0);
	struct pi_call_method *all = pi_call_method(&pi_collection.methods, id);

	pi_jprof_tell("%.*s has no probes: %s", (int)name.length, name.text, why);
	if (id && !all->refusal)
		all->refusal = keep(pi_utf(why));
}

static const char *why_not(const struct subject *subject, const struct pi_class *class,
			   const struct pi_class_method *method)
{
	/* A class whose finalize() is more than a return has its objects finalized. */
	if (pi_utf_is(method->name, "finalize") && pi_utf_is(method->descriptor, "()V") &&
	    pi_method_code_size(method) == 1)
		return "it is an empty finalizer, which the JVM does not call";
	if (class->super_name.length == 0 && pi_utf_is(method->name, "<init>"))
		return "it is empty, and the JVM relies on that";
	if (!subject->is_application &&
	    (starts_with_any(class->name, switching_classes, PI_COUNT(switching_classes)) ||
	     has_any(class, method, switching_marks, PI_COUNT(switching_marks))))
		return SWITCHES;
	return NULL;
}

static uint32_t traits_of(const struct subject *subject, const struct pi_class *class,
			  const struct pi_class_method *method)
{
	bool intrinsic = !subject->is_application &&
			 (subject->has_marks ? has_any(class, method, intrinsic_marks,
						       PI_COUNT(intrinsic_marks))
					     : starts_with_any(class->name, classes_with_intrinsics,
							       PI_COUNT(classes_with_intrinsics)));

	return (method->access & PI_ACC_NATIVE ? PI_METHOD_NATIVE : 0) |
	       (intrinsic ? PI_METHOD_INTRINSIC : 0) |
	       (pi_utf_is(method->name, "<init>") ? PI_METHOD_CONSTRUCTOR : 0);
}

static bool choose(void *context, const struct pi_class *class,
		   const struct pi_class_method *method, struct pi_probes *probes)
{
	const struct subject *subject = context;
	uint32_t traits = traits_of(subject, class, method);
	bool timed = pi_collection.setup.sources != 0;

	if ((method->code.left == 0 && !(traits & PI_METHOD_NATIVE)) ||
	    !pi_instrument_selects(subject->is_application, class->name, method->name))
		return false;

	uint32_t id = pi_instrument_number(class->name, method->name, method->descriptor, traits);
	struct pi_call_method *known = pi_call_method(&pi_collection.methods, id);
	const char *refusal = traits & PI_METHOD_NATIVE ? pi_natives_why_not(id, subject->is_old)
							: why_not(subject, class, method);
	if (id && refusal)
		known->refusal = refusal;
	if (id && traits & PI_METHOD_CONSTRUCTOR && !known->base)
		known->base = keep(class->super_name);
	*probes = (struct pi_probes){ .owner = PI_PROBE_CLASS,
				      .enter = timed ? "time" : "count",
				      .exit = timed ? "timed" : "counted",
				      .caught = "caught",
				      .thrown = "thrown",
				      .id = id };
	return id && !refusal &&
	       (traits & PI_METHOD_NATIVE ||
		pi_adaptive_choose(probes, pi_method_code_size(method)));
}

static void refused(void *context __attribute__((unused)), const struct pi_probes *probes,
		    const char *why)
{
	struct pi_call_method *method = pi_call_method(&pi_collection.methods, probes->id);

	method->refusal = why;
	pi_jprof_tell("%s has no probes: %s", method->shown, why);
}

static void outgrew(void *context __attribute__((unused)), const struct pi_probes *probes)
{
	pi_call_method(&pi_collection.methods, probes->id)->traits |= PI_METHOD_OUTGROWN;
}

static void rewrite(const struct pi_class *class, struct subject *subject, jint *new_size,
		    unsigned char **new_bytes)
{
	struct pi_buffer out = { 0 };
	struct pi_rewriter rewriter = { choose, refused, subject, outgrew };
	int changed = pi_class_rewrite(class, &rewriter, &out);

	if (changed < 0 ||
	    (changed > 0 && !pi_java_replace_class(jvmti, &out, new_size, new_bytes)))
		refuse_class(class->name, "out of memory");
	free(out.items);
}

static void JNICALL on_class(jvmtiEnv *env __attribute__((unused)), JNIEnv *jni, jclass redefined,
			     jobject loader, const char *name,
			     jobject domain __attribute__((unused)), jint size,
			     const unsigned char *bytes, jint *new_size, unsigned char **new_bytes)
{
	struct subject subject = { pi_instrument_is_application(jni, loader), redefined != NULL,
				   (*jni)->GetVersion(jni) >= JNI_VERSION_9 };
	struct pi_class class;
	struct pi_err err;

	if (name && !may_touch(subject.is_application, pi_utf(name)))
		return;
	pi_probe_pause();
	if (pi_class_parse(&class, bytes, (size_t)size, &err) < 0)
		refuse_class(pi_utf(name ?: "[unnamed]"), err.msg);
	else if (subject.is_application && may_touch(true, class.name) &&
		 !pi_probes_are_visible(jni, loader))
		refuse_class(class.name, "its loader does not give it " PI_PROBE_CLASS);
	else
		rewrite(&class, &subject, new_size, new_bytes);
	pi_class_clear(&class);
	pi_probe_resume();
}

int pi_instrument_open(struct pi_err *err)
{
	return pi_jprof_environment(&jvmti, &(jvmtiCapabilities){ .can_retransform_classes = 1 },
				    &(jvmtiEventCallbacks){ .ClassFileLoadHook = on_class }, err);
}

static bool wants(JNIEnv *jni, jobject loader, struct pi_utf name)
{
	return !pi_map_find(&spared, pi_tiers_class_hash(name)) &&
	       may_touch(pi_instrument_is_application(jni, loader), name);
}

/* From JDK 11 on, a stack trace has "Unknown Source" for a frame that is older than its class's
 * latest retransformation. So running classes keep their probes, unless those shut out the JIT. */
static void spare_running_classes(JNIEnv *jni)
{
	pi_list_running_classes(jni, jvmti, &spared);
	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(&pi_collection.methods);
	     id++) {
		const struct pi_call_method *method = pi_call_method(&pi_collection.methods, id);
		if (method->traits & PI_METHOD_OUTGROWN)
			pi_map_remove(&spared, pi_tiers_class_hash(pi_utf(method->owner)));
	}
}

void pi_instrument_all(JNIEnv *jni, bool on)
{
	/* After a late start, the frames that last have been through a retransformation already. */
	if (!on && pi_jprof.options->recording && pi_jprof.options->start)
		spare_running_classes(jni);
	pi_retransform_loaded(
		jni,
		&(struct pi_retransformer){ jvmti, wants, refuse_class, pi_natives_adopt, NULL },
		on);
	pi_map_clear(&spared);
}

void pi_instrument_again(JNIEnv *jni, bool (*chosen)(JNIEnv *, jobject, struct pi_utf))
{
	pi_retransform_loaded(
		jni, &(struct pi_retransformer){ jvmti, chosen, refuse_class, NULL, NULL }, true);
}
