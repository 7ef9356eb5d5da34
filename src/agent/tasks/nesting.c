#include "agent/tasks/nesting.h"

#include "agent/jvm_events/events.h"
#include "agent/sampler/snapshot.h"
#include "agent/tasks/log.h"
#include "agent/tasks/parked.h"

#define MOST_DEPTH ((1u << 20) - 1)
#define MOST_TOLD_WAITS 8

struct stack {
	uint64_t fiber;
	uint8_t recording, domain;
	uint32_t depth;		/* of tasks */
	uint32_t levels;	/* with the silent ones */
	uint32_t handoff_depth; /* of the one that `link` is from, or 0 */
	struct pi_instance link;
	uint64_t unmounted_ns;
	uint32_t name, waits; /* of the task that began last, and since then */
};

static jvmtiEnv *jvmti;
static _Atomic uint8_t recording; /* 0 between two */
static _Atomic bool follows_mounts;

static PI_THREAD_LOCAL struct stack platform;
static PI_THREAD_LOCAL jlong kept;

/* A virtual thread's stack is in its JVMTI storage while it has a level. Between recordings nobody
 * tells its carrier that it has left, so the pointer counts only with the other two. */
static PI_THREAD_LOCAL struct {
	struct stack *stack;
	uint64_t fiber;
	uint8_t recording;
} carried;

static struct stack *stored_stack(jthread thread)
{
	void *stack = NULL;

	return (*jvmti)->GetThreadLocalStorage(jvmti, thread, &stack) == 0 ? stack : NULL;
}

static void carry(struct stack *stack)
{
	if (stack || (carried.stack && carried.recording == recording))
		pi_task_log_detail(PI_TASK_MOUNT, 0, 0,
				   (struct pi_task_detail){ .fiber = stack ? stack->fiber : 0 });
	carried = (typeof(carried)){ stack, stack ? stack->fiber : 0, recording };
}

/* A wait is known by the task that began last, and by the number of waits since. */
static void JNICALL on_mount(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread)
{
	struct stack *stack = stored_stack(thread);

	if (!stack || stack->recording != recording)
		return;
	if (stack->unmounted_ns)
		pi_sample_parked(jvmti, jni, stack->fiber, stack->unmounted_ns,
				 stack->name * MOST_TOLD_WAITS + stack->waits);
	stack->waits += stack->waits + 1 < MOST_TOLD_WAITS;
	carry(stack);
}

static void JNICALL on_unmount(jvmtiEnv *env PI_UNUSED, JNIEnv *jni PI_UNUSED,
			       jthread thread PI_UNUSED)
{
	if (carried.stack && carried.recording == recording)
		carried.stack->unmounted_ns = pi_now();
	carry(NULL);
}

static inline struct stack *current(jlong fiber)
{
	if (!fiber)
		return platform.recording == recording ? &platform : NULL;
	return carried.fiber == (uint64_t)fiber && carried.recording == recording ? carried.stack
										  : NULL;
}

/* The events slow every switch, so they wait for the first task of a virtual thread. */
static struct stack *make_virtual(uint64_t fiber)
{
	if (!follows_mounts) {
		if (!pi_java_follow_mounts(jvmti, on_mount, on_unmount)) {
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
			return NULL;
		}
		follows_mounts = true;
	}

	struct stack *stack = stored_stack(NULL) ?: calloc(1, sizeof(*stack));
	if (!stack || (*jvmti)->SetThreadLocalStorage(jvmti, NULL, stack) != 0) {
		free(stack);
		return NULL;
	}
	if (stack->recording != recording)
		*stack = (struct stack){ .fiber = fiber, .recording = recording };
	carry(stack);
	return stack;
}

static void free_virtual(struct stack *stack)
{
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
	free(stack);
}

static inline struct stack *stack_for_push(jlong fiber)
{
	struct stack *stack = recording ? current(fiber) : NULL;

	if (stack || !recording)
		return stack;
	if (fiber)
		return make_virtual((uint64_t)fiber);
	platform = (struct stack){ .recording = recording };
	return &platform;
}

static inline jlong enter(struct stack *stack, const struct pi_level *level)
{
	bool is_task = level->kind <= PI_LEVEL_HANDOFF;

	if (!stack || stack->depth == MOST_DEPTH)
		return 0;
	stack->depth += is_task;
	stack->levels++;

	union pi_token token = { .kind = level->kind,
				 .outer_domain = stack->domain,
				 .recording = stack->recording,
				 .depth = stack->depth,
				 .value = level->value };
	if (level->domain || level->kind == PI_LEVEL_HANDOFF)
		stack->domain = level->domain;
	if (is_task && stack->fiber) {
		stack->name = level->value;
		stack->waits = 0;
	}
	if (level->kind == PI_LEVEL_HANDOFF) {
		stack->link = level->values;
		stack->handoff_depth = stack->depth;
	}
	if (is_task && (stack->fiber || pi_instance_is_set(&level->values)))
		pi_task_log_detail(
			PI_TASK_PUSH | (level->kind == PI_LEVEL_HANDOFF ? PI_TASK_HANDED_OVER : 0),
			level->value, stack->depth,
			(struct pi_task_detail){ .fiber = stack->fiber, .values = level->values });
	else if (is_task)
		pi_task_log_step(PI_TASK_PUSH, level->value, stack->depth);
	return token.word;
}

jlong pi_nesting_push(jlong fiber, const struct pi_level *level)
{
	return enter(stack_for_push(fiber), level);
}

jlong pi_nesting_push_task(jlong fiber, uint32_t name)
{
	return enter(stack_for_push(fiber), &(struct pi_level){ PI_LEVEL_TASK, .value = name });
}

bool pi_nesting_pop(jlong fiber, union pi_token token, bool failed)
{
	struct stack *stack = token.recording == recording ? current(fiber) : NULL;
	enum pi_task_op op = failed ? PI_TASK_POP_FAILED : PI_TASK_POP;
	bool is_task = token.kind <= PI_LEVEL_HANDOFF;

	if (!stack) {
		if (fiber && (stack = stored_stack(NULL)) && stack->recording != recording)
			free_virtual(stack);
		return false;
	}
	if (is_task && fiber)
		pi_task_log_detail(op, 0, token.depth,
				   (struct pi_task_detail){ .fiber = stack->fiber });
	else if (is_task)
		pi_task_log_step(op, 0, token.depth);
	stack->depth = token.depth - is_task;
	stack->domain = token.outer_domain;
	if (stack->handoff_depth > stack->depth)
		stack->handoff_depth = 0;
	stack->levels -= stack->levels > 0;
	if (fiber && stack->levels == 0) {
		carry(NULL);
		free_virtual(stack);
	}
	return true;
}

void pi_nesting_keep(jlong token)
{
	kept = token;
}

void pi_nesting_pop_kept(void)
{
	if (kept)
		pi_nesting_pop(0, (union pi_token){ kept }, false);
	kept = 0;
}

uint8_t pi_nesting_domain(jlong fiber)
{
	const struct stack *stack = current(fiber);

	return stack ? stack->domain : 0;
}

/* Work that is handed on keeps the first link, so a reader follows only one. */
bool pi_nesting_link(jlong fiber, struct pi_instance *link)
{
	const struct stack *stack = recording ? current(fiber) : NULL;

	if (!stack || stack->levels == 0)
		return false;
	*link = stack->handoff_depth
			? stack->link
			: (struct pi_instance){ fiber ? PI_VIRTUAL_TID | (uint32_t)fiber
						      : pi_task_log_tid(),
						pi_now(), 0 };
	return true;
}

uint8_t pi_nesting_recording(void)
{
	return recording;
}

bool pi_nesting_open(JNIEnv *jni)
{
	static uint8_t latest;
	JavaVM *vm;

	if ((*jni)->GetJavaVM(jni, &vm) != 0 ||
	    pi_java_environment(vm, &jvmti, &(jvmtiCapabilities){ 0 },
				&(jvmtiEventCallbacks){ 0 }) != 0)
		return false;
	(void)pi_java_admit_virtual_threads(jvmti);
	recording = latest = latest % UINT8_MAX + 1;
	return true;
}

void pi_nesting_close(void)
{
	recording = 0;
	if (atomic_exchange(&follows_mounts, false))
		pi_java_follow_mounts(jvmti, NULL, NULL);
}
