#include "agent/jprof/probes/natives.h"

#include <pthread.h>
#include <sys/mman.h>

#include "agent/jprof/probes/instrument.h"
#include "agent/jprof/probes/native_slot.h"
#include "agent/jprof/probes/probes.h"

/* They fill whole pages of any size. */
#define STUBS_A_BANK 4096

#define FLOAT_REGISTERS 8u

/* Its stubs are written and made executable at once, before their bindings are filled in. */
struct bank {
	uint8_t stubs[STUBS_A_BANK][PI_STUB_SIZE];
	struct pi_binding bindings[STUBS_A_BANK];
	size_t count;
	struct bank *next;
};

static jvmtiEnv *jvmti;
static bool can_adopt;

/* All under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct bank *banks;
static struct pi_map bound; /* the latest binding, by id */
static bool is_on;

uint64_t pi_native_enter(JNIEnv *jni, const struct pi_binding *binding)
{
	int saved_errno = errno;
	uint64_t token = pi_probe_enter(pi_probes_current_state(jni), binding->id);

	errno = saved_errno;
	return token;
}

void pi_native_exit(uint64_t token)
{
	int saved_errno = errno;

	pi_probe_exit(token);
	errno = saved_errno;
}

static const char *why_never(const struct pi_call_method *method)
{
	static const char *const used[] = { "getByte", "getInt",  "getLong",
					    "putInt",  "putLong", "fullFence" };
	bool is_unsafe = !strcmp(method->owner, "jdk/internal/misc/Unsafe") ||
			 !strcmp(method->owner, "sun/misc/Unsafe");
	bool is_thread = !strcmp(method->owner, "java/lang/Thread");

	for (size_t i = 0; i < PI_COUNT(used) && is_unsafe; i++)
		if (strcmp(method->name, used[i]) == 0)
			return "the probes use it";
	if (is_thread && !strcmp(method->name, "currentThread"))
		return "the probes use it";
	if ((is_thread && !strcmp(method->name, "setCurrentThread")) ||
	    !strcmp(method->owner, "java/lang/VirtualThread") ||
	    !strcmp(method->owner, "jdk/internal/vm/Continuation"))
		return "the current thread changes while it runs";
	return NULL;
}

const char *pi_natives_why_not(uint32_t id, bool is_old)
{
	const char *why = why_never(pi_call_method(&pi_collection.methods, id));

	pthread_mutex_lock(&lock);
	if (!why && is_old && pi_jprof.attached && !can_adopt && !pi_map_find(&bound, id))
		why = "it is native, and may have been bound before the agent came";
	pthread_mutex_unlock(&lock);
	return why;
}

static uint64_t count_stack_words(const char *descriptor)
{
	struct pi_utf rest = pi_utf(descriptor + 1);
	unsigned integers = 2, floats = 0; /* after the JNIEnv and the receiver */

	for (struct pi_utf type; (type = pi_take_parameter(&rest)).length > 0;)
		++*(type.text[0] == 'F' || type.text[0] == 'D' ? &floats : &integers);
	return integers - PI_MIN(integers, pi_integer_registers) + floats -
	       PI_MIN(floats, FLOAT_REGISTERS);
}

/* Leaves its id 0 unless the method is to be counted. */
static void identify(JNIEnv *jni, struct pi_binding *binding)
{
	char *signature = NULL, *name = NULL, *descriptor = NULL;
	jmethodID method = pi_take(binding->method);
	jobject loader = NULL;
	jclass class = NULL;

	if (!(*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) &&
	    !(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) &&
	    !(*jvmti)->GetMethodName(jvmti, method, &name, &descriptor, NULL)) {
		struct pi_utf owner = { signature + 1, strlen(signature) - 2 };
		(*jvmti)->GetClassLoader(jvmti, class, &loader);
		binding->is_application = pi_instrument_is_application(jni, loader);
		binding->stack_words = count_stack_words(descriptor);
		if (pi_instrument_selects(binding->is_application, owner, pi_utf(name)))
			binding->id = pi_instrument_number(owner, pi_utf(name), pi_utf(descriptor),
							   PI_METHOD_NATIVE);
	}
	if (binding->id && why_never(pi_call_method(&pi_collection.methods, binding->id)))
		binding->id = 0;
	(*jni)->DeleteLocalRef(jni, loader);
	(*jni)->DeleteLocalRef(jni, class);
	pi_jprof_release(jvmti, signature);
	pi_jprof_release(jvmti, name);
	pi_jprof_release(jvmti, descriptor);
}

static void aim(struct pi_binding *binding)
{
	struct pi_call_method *method = pi_call_method(&pi_collection.methods, binding->id);
	bool counts = is_on && binding->id &&
		      pi_instrument_selects(binding->is_application, pi_utf(method->owner),
					    pi_utf(method->name));

	binding->target = counts ? (void *)pi_native_thunk : binding->function;

	struct pi_map_slot *slot = pi_map_put(&bound, binding->id);
	if (slot) {
		slot->pointer = binding;
		method->refusal = NULL;
	}
}

static bool add_bank(void)
{
	struct bank *bank = mmap(NULL, sizeof(*bank), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bank == MAP_FAILED)
		return false;
	for (size_t i = 0; i < STUBS_A_BANK; i++)
		pi_native_write_stub(bank->stubs[i], &bank->bindings[i]);
	__builtin___clear_cache((char *)bank->stubs, (char *)bank->bindings);
	if (mprotect(bank->stubs, sizeof(bank->stubs), PROT_READ | PROT_EXEC) < 0) {
		munmap(bank, sizeof(*bank));
		return false;
	}
	bank->next = banks;
	banks = bank;
	return true;
}

/* Classes that are loaded again and again share their stubs. */
static void *stub_for(const struct pi_binding *binding)
{
	struct pi_map_slot *slot = binding->id ? pi_map_find(&bound, binding->id) : NULL;
	const struct pi_binding *earlier = slot ? slot->pointer : NULL;

	if (earlier && earlier->function == binding->function)
		return earlier->stub;
	if ((!banks || banks->count == STUBS_A_BANK) && !add_bank())
		return NULL;

	struct pi_binding *added = &banks->bindings[banks->count];
	*added = *binding;
	added->stub = banks->stubs[banks->count++];
	aim(added);
	return added->stub;
}

static void JNICALL on_bind(jvmtiEnv *env __attribute__((unused)), JNIEnv *jni,
			    jthread thread __attribute__((unused)), jmethodID method,
			    void *function, void **replacement)
{
	struct pi_binding binding = { .function = function, .method = method };

	/* There is no JNIEnv until the JVM can name methods. */
	if (jni)
		identify(jni, &binding);
	if (jni && !binding.id)
		return;
	pthread_mutex_lock(&lock);
	void *stub = stub_for(&binding);
	pthread_mutex_unlock(&lock);
	if (stub)
		*replacement = stub;
	else
		pi_collection.warning = "Some native methods were not counted, for want of memory.";
}

int pi_natives_open(struct pi_err *err)
{
	int rc = pi_jprof_environment(
		&jvmti, &(jvmtiCapabilities){ .can_generate_native_method_bind_events = 1 },
		&(jvmtiEventCallbacks){ .NativeMethodBind = on_bind }, err);

	if (rc == 0)
		pi_jprof_enable(jvmti, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
	return rc;
}

static bool is_stub(const void *function)
{
	for (const struct bank *bank = banks; bank; bank = bank->next)
		if ((uintptr_t)function - (uintptr_t)bank->stubs < sizeof(bank->stubs))
			return true;
	return false;
}

static void adopt(JNIEnv *jni, jmethodID method)
{
	struct pi_binding binding = { .method = method };

	identify(jni, &binding);
	pthread_mutex_lock(&lock);
	void *_Atomic *slot = binding.id ? pi_native_slot(method) : NULL;
	binding.function = slot ? *slot : NULL;

	void *stub = slot && !is_stub(binding.function) ? stub_for(&binding) : NULL;
	if (stub)
		atomic_compare_exchange_strong(slot, &binding.function, stub);
	pthread_mutex_unlock(&lock);
}

void pi_natives_adopt(JNIEnv *jni, jclass class)
{
	jmethodID *methods;
	jint count;

	if (!can_adopt || (*jvmti)->GetClassMethods(jvmti, class, &count, &methods))
		return;
	for (jint i = 0; i < count; i++) {
		jboolean is_native = false;
		(*jvmti)->IsMethodNative(jvmti, methods[i], &is_native);
		if (is_native)
			adopt(jni, methods[i]);
	}
	pi_jprof_release(jvmti, methods);
}

void pi_natives_ready(JNIEnv *jni)
{
	can_adopt = pi_jprof.attached && pi_native_slot_learn(jvmti, jni);
	pthread_mutex_lock(&lock);
	for (struct bank *bank = banks; bank; bank = bank->next)
		for (size_t i = 0; i < bank->count; i++)
			if (bank->bindings[i].method)
				identify(jni, &bank->bindings[i]);
	pthread_mutex_unlock(&lock);
}

void pi_natives_switch(bool on)
{
	pthread_mutex_lock(&lock);
	is_on = on;
	for (struct bank *bank = banks; bank; bank = bank->next)
		for (size_t i = 0; i < bank->count; i++)
			aim(&bank->bindings[i]);
	pthread_mutex_unlock(&lock);
}
