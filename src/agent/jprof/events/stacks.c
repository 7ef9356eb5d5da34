#include "agent/jprof/events/stacks.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "agent/cpu.h"
#include "base/clock.h"
#include "sys/seccomp.h"
#include "sys/task.h"
#include "unwind/blocked.h"
#include "unwind/hotspot/hotspot.h"

/* For this long, code and classes that were seen are taken to be still there. */
#define ROUND_NS (10 * PI_MS)
#define CACHE_BUDGET ((size_t)24 << 20)

/* Reading a library takes buffers of up to 64 KB. The JVM may promise native code only 40. */
#define ROOM_TO_UNWIND (192 << 10)

static _Atomic bool may_read; /* our own memory, in the way that cannot fault */

/* All under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned users; /* a bit for each subscriber */
static struct pi_names *texts;
static struct pi_map by_method, by_function; /* lead to a text */
static struct pi_modules modules;
static struct pi_process *process;
static pi_frame_list frames;
static pi_stack_copy copy;
static uint64_t unwound_count, asked_count;

void pi_stacks_start(JNIEnv *jni, enum pi_subscriber subscriber)
{
	static atomic_flag is_known;

	pi_java_prepare(jni);
	if (!atomic_flag_test_and_set(&is_known))
		may_read = pi_seccomp_spares(SYS_process_vm_readv, 0) > 0;
	pthread_mutex_lock(&lock);
	users |= 1u << subscriber;
	pthread_mutex_unlock(&lock);
}

uint32_t pi_stacks_thread_id(JNIEnv *jni, jthread thread)
{
	return may_read ? pi_java_thread_id(jni, thread)
			: PI_VIRTUAL_TID | (uint32_t)pi_java_number_of(jni, thread);
}

static const char *spell(bool is_native, const char *owner, const char *name,
			 const char *descriptor)
{
	PI_CLEANUP(free) char *text = NULL;
	int length = asprintf(&text, "%s%s.%s%s", is_native ? "N:" : "M:", owner, name, descriptor);

	text = length < 0 ? NULL : text;
	texts = texts ?: pi_names_new();

	uint32_t id = text && texts ? pi_names_add_string(texts, text, (size_t)length) : 0;
	return id ? pi_names_string(texts, id) : NULL;
}

/* Our probes are left out. */
static void add(pi_java_stack *stack, const char *text)
{
	if (text && !pi_utf_starts(pi_utf(text + PI_METHOD_TYPE_SIZE), "java/lang/Pinspect") &&
	    !pi_utf_starts(pi_utf(text + PI_METHOD_TYPE_SIZE), "pinspect/"))
		(void)pi_vector_push(stack, text);
}

static const char *spell_function(const struct pi_frame *frame)
{
	const struct pi_function *function = pi_names_function(modules.names, frame->function);
	char owner[PI_CLASS_NAME_SIZE];

	snprintf(owner, sizeof(owner), "%s", pi_names_string(modules.names, function->owner));
	for (char *at = owner; *at; at++)
		*at = (char)(*at == '.' ? '/' : *at == '/' ? '.' : *at);
	return spell(frame->tier == PI_TIER_JNI, owner,
		     pi_names_string(modules.names, function->name), "");
}

/* False if a method is unknown. */
static bool take_frames(pi_java_stack *stack)
{
	stack->count = 0;
	for (size_t i = 0; i < frames.count; i++) {
		const struct pi_frame *frame = pi_names_frame(modules.names, frames.items[i]);
		const struct pi_function *function =
			pi_names_function(modules.names, frame->function);
		if (function->kind == PI_FUNCTION_STUB && !function->name)
			return false;
		if (function->kind != PI_FUNCTION_JAVA)
			continue;

		struct pi_map_slot *slot = pi_map_put(&by_function, frame->function);
		if (!slot)
			return false;
		slot->pointer = slot->pointer ?: (void *)spell_function(frame);
		add(stack, slot->pointer);
	}
	return true;
}

static void begin_round(uint64_t now)
{
	if (pi_process_cache_bytes(process) > CACHE_BUDGET)
		pi_process_drop_cache(process);
	pi_modules_tidy(&modules);
	pi_process_begin_round(process, now);
	process->may_read_maps = true;
}

/* False where the unwinder does not know this JVM. */
static bool get_ready(bool afresh)
{
	uint64_t now = pi_now();

	if (!process) {
		modules.names = modules.names ?: pi_names_new();
		if (!modules.names || !(process = pi_process_new(getpid(), &modules)))
			return false;
		process->with_descriptors = true;
	}
	if (afresh || now - process->now_ns > ROUND_NS) {
		begin_round(now);
		if (!pi_hotspot_of(process) && !process->memory.error) {
			pi_process_read_maps(process, false);
			pi_process_find_runtime(process);
		}
	}
	/* The JVM makes code and classes all the time. */
	pi_memory_forget(&process->memory);
	frames.count = 0;
	return pi_hotspot_of(process) && pi_hotspot_is_understood(pi_hotspot_of(process));
}

/* The callers' frames stay as they are while we run, so they need no copy. */
static bool unwind_here(pi_java_stack *stack)
{
	ucontext_t context;
	struct pi_regs regs;

	pi_context_here(&context);
	pi_context_regs(&context, &regs);

	uint64_t sp = regs.r[PI_SP];
	struct pi_stack_bounds bounds = pi_java_stack_bounds();
	struct pi_stack own = { .pieces = { { sp, bounds.high - sp, (const uint8_t *)sp } } };
	if (sp < bounds.low + ROOM_TO_UNWIND || sp >= bounds.high)
		return false;
	for (int tries = 0; tries < 2 && get_ready(tries > 0); tries++)
		if (pi_unwind(process, &regs, &own, &frames).status == PI_STACK_WHOLE &&
		    take_frames(stack))
			return true;
	return false;
}

struct rest {
	pid_t tid;
	uint64_t cpu_ns;
};

static bool is_still_blocked(void *context)
{
	const struct rest *rest = context;

	return pi_task_own_cpu_ns(rest->tid) == rest->cpu_ns;
}

static bool unwind_blocked(pid_t tid, pi_java_stack *stack)
{
	struct rest rest = { tid, pi_task_own_cpu_ns(tid) };
	enum pi_stack_status status;
	struct pi_regs regs;

	return rest.cpu_ns && get_ready(false) && pi_task_blocked_regs(getpid(), tid, &regs) == 0 &&
	       pi_unwind_blocked(process, &regs, &copy, is_still_blocked, &rest, &frames,
				 &status) &&
	       status == PI_STACK_WHOLE && take_frames(stack);
}

/* Asked while the method is on a stack, so its class is still there. */
static const char *spell_method(jvmtiEnv *jvmti, JNIEnv *jni, const jvmtiFrameInfo *frame)
{
	char owner[PI_CLASS_NAME_SIZE], *name = NULL, *descriptor = NULL;
	jclass class = NULL;

	(*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
	(*jvmti)->GetMethodName(jvmti, frame->method, &name, &descriptor, NULL);
	pi_java_class_name(jvmti, class, PI_AS_IN_JPROF, owner);

	const char *text = spell(frame->location < 0, owner, name ?: "", descriptor ?: "");
	pi_jprof_release(jvmti, name);
	pi_jprof_release(jvmti, descriptor);
	(*jni)->DeleteLocalRef(jni, class);
	return text;
}

static void ask_jvm(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, pi_java_stack *stack)
{
	struct pi_java_frames given = pi_java_frames_of(jvmti, thread);

	stack->count = 0;
	pthread_mutex_lock(&lock);
	asked_count++;
	for (jint i = 0; i < given.depth; i++) {
		struct pi_map_slot *slot = pi_map_put(&by_method, (uintptr_t)given.items[i].method);
		if (!slot)
			break;
		slot->pointer = slot->pointer ?: (void *)spell_method(jvmti, jni, &given.items[i]);
		add(stack, slot->pointer);
	}
	pthread_mutex_unlock(&lock);
	free(given.items);
}

/* A tid of 0 stands for the calling thread. */
static pi_java_stack take_stack(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, uint32_t tid)
{
	pi_java_stack stack = { 0 };
	bool is_whole = false;

	if (may_read && thread && pi_java_address_of(jni, thread)) {
		pthread_mutex_lock(&lock);
		if (users)
			is_whole = tid ? unwind_blocked((pid_t)tid, &stack) : unwind_here(&stack);
		unwound_count += is_whole;
		pthread_mutex_unlock(&lock);
	}
	if (!is_whole)
		ask_jvm(jvmti, jni, tid ? thread : NULL, &stack);
	return stack;
}

pi_java_stack pi_stack_here(jvmtiEnv *jvmti, JNIEnv *jni, jthread self)
{
	return take_stack(jvmti, jni, self, 0);
}

pi_java_stack pi_stack_of(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, uint32_t tid)
{
	return take_stack(jvmti, jni, thread, tid);
}

static void close_unwinder(void)
{
	if (unwound_count + asked_count > 0)
		pi_jprof_tell("%" PRIu64 " stacks came from the unwinder, and %" PRIu64
			      " from JVMTI",
			      unwound_count, asked_count);
	unwound_count = asked_count = 0;
	pi_process_free(pi_take(process));
	pi_modules_release(&modules);
	pi_names_free(modules.names);
	modules = (struct pi_modules){ 0 };
	pi_map_clear(&by_function);
	free(copy.items);
	copy = (pi_stack_copy){ 0 };
}

void pi_stacks_stop(enum pi_subscriber subscriber)
{
	pthread_mutex_lock(&lock);
	if (users == 1u << subscriber)
		close_unwinder();
	users &= ~(1u << subscriber);
	pthread_mutex_unlock(&lock);
}
