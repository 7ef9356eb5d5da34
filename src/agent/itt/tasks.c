/* Everything that begins and ends. An end is recorded even in a pause, so that durations are
 * true. */
#include "agent/itt/calls.h"

#define MAX_DEPTH ((1u << PI_DEPTH_BITS) - 1)

/* Returns the new task's depth, or 0 if it is not to be recorded. */
static inline uint32_t enter(void)
{
	uint32_t depth = ++pi_itt_thread.depth;

	if (pi_itt_is_quiet())
		return 0;
	if (depth > MAX_DEPTH) {
		pi_itt_lose();
		return 0;
	}
	return pi_itt_thread.deepest_recorded = depth;
}

/* False if the end is not to be recorded. One without a begin has depth 0. */
static inline bool leave(uint32_t *depth)
{
	*depth = pi_itt_thread.depth;
	if (*depth == 0)
		return !pi_itt_is_quiet();
	pi_itt_thread.depth--;
	if (*depth > pi_itt_thread.deepest_recorded)
		return false;
	pi_itt_thread.deepest_recorded = *depth - 1;
	return true;
}

inline void pi_itt_push(uint32_t domain, uint32_t name)
{
	uint32_t depth = enter();

	if (depth)
		pi_itt_step(PI_OP_PUSH, pi_step_what(depth, domain, name));
}

static __attribute__((noinline)) void begin_nested(const __itt_domain *domain, uint64_t time_ns,
						   const __itt_id *id, const __itt_id *parent,
						   const __itt_string_handle *name, void *function)
{
	uint32_t depth = enter();

	if (depth == 0)
		return;

	struct pi_journal_call call = pi_itt_call(domain, name, *id);
	call.step.what |= pi_step_what(depth, 0, 0);
	call.time_ns = time_ns;
	call.other = pi_itt_instance(*parent);
	call.value = (uintptr_t)function;
	pi_itt_write(function ? PI_OP_BEGIN_FUNCTION : PI_OP_BEGIN, &call, NULL);
}

void pi_itt_task_begin(const __itt_domain *domain, __itt_id id, __itt_id parent,
		       __itt_string_handle *name)
{
	if (id.d1 | id.d2 | id.d3 | parent.d1 | parent.d2 | parent.d3)
		begin_nested(domain, 0, &id, &parent, name, NULL);
	else
		pi_itt_push(pi_itt_domain_number(domain), pi_itt_string_number(name));
}

void pi_itt_task_begin_ex(const __itt_domain *domain, __itt_clock_domain *clock,
			  unsigned long long timestamp, __itt_id id, __itt_id parent,
			  __itt_string_handle *name)
{
	begin_nested(domain, pi_itt_time(clock, timestamp), &id, &parent, name, NULL);
}

void pi_itt_task_begin_fn(const __itt_domain *domain, __itt_id id, __itt_id parent, void *function)
{
	begin_nested(domain, 0, &id, &parent, NULL, function);
}

void pi_itt_task_begin_fn_ex(const __itt_domain *domain, __itt_clock_domain *clock,
			     unsigned long long timestamp, __itt_id id, __itt_id parent,
			     void *function)
{
	begin_nested(domain, pi_itt_time(clock, timestamp), &id, &parent, NULL, function);
}

void pi_itt_task_end(const __itt_domain *domain __attribute__((unused)))
{
	uint32_t depth;

	if (leave(&depth))
		pi_itt_step(PI_OP_POP, pi_step_what(depth, 0, 0));
}

void pi_itt_task_end_ex(const __itt_domain *domain __attribute__((unused)),
			__itt_clock_domain *clock, unsigned long long timestamp)
{
	uint32_t depth;

	if (leave(&depth))
		pi_itt_write(PI_OP_END,
			     &(struct pi_journal_call){ .step.what = pi_step_what(depth, 0, 0),
							.time_ns = pi_itt_time(clock, timestamp) },
			     NULL);
}

static bool begin_paired(enum pi_task_kind kind, const __itt_domain *domain, uint64_t time_ns,
			 __itt_id id, __itt_id parent, const __itt_string_handle *name)
{
	if (pi_itt_is_quiet())
		return false;

	struct pi_journal_call call = pi_itt_call(domain, name, id);
	call.kind = kind;
	call.time_ns = time_ns;
	call.other = pi_itt_instance(parent);
	return pi_itt_write(PI_OP_BEGIN, &call, NULL);
}

static void end_paired(enum pi_task_kind kind, const __itt_domain *domain, uint64_t time_ns,
		       __itt_id id)
{
	struct pi_journal_call call = pi_itt_call(domain, NULL, id);

	call.kind = kind;
	call.time_ns = time_ns;
	pi_itt_write(PI_OP_END, &call, NULL);
}

void pi_itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent,
				  __itt_string_handle *name)
{
	begin_paired(PI_TASK_OVERLAPPED, domain, 0, id, parent, name);
}

void pi_itt_task_begin_overlapped_ex(const __itt_domain *domain, __itt_clock_domain *clock,
				     unsigned long long timestamp, __itt_id id, __itt_id parent,
				     __itt_string_handle *name)
{
	begin_paired(PI_TASK_OVERLAPPED, domain, pi_itt_time(clock, timestamp), id, parent, name);
}

void pi_itt_task_end_overlapped(const __itt_domain *domain, __itt_id id)
{
	end_paired(PI_TASK_OVERLAPPED, domain, 0, id);
}

void pi_itt_task_end_overlapped_ex(const __itt_domain *domain, __itt_clock_domain *clock,
				   unsigned long long timestamp, __itt_id id)
{
	end_paired(PI_TASK_OVERLAPPED, domain, pi_itt_time(clock, timestamp), id);
}

void pi_itt_region_begin(const __itt_domain *domain, __itt_id id, __itt_id parent,
			 __itt_string_handle *name)
{
	begin_paired(PI_TASK_REGION, domain, 0, id, parent, name);
}

void pi_itt_region_end(const __itt_domain *domain, __itt_id id)
{
	end_paired(PI_TASK_REGION, domain, 0, id);
}

void pi_itt_frame_begin_v3(const __itt_domain *domain, __itt_id *id)
{
	begin_paired(PI_TASK_FRAME, domain, 0, id ? *id : __itt_null, __itt_null, NULL);
}

void pi_itt_frame_end_v3(const __itt_domain *domain, __itt_id *id)
{
	end_paired(PI_TASK_FRAME, domain, 0, id ? *id : __itt_null);
}

void pi_itt_frame_submit_v3(const __itt_domain *domain, __itt_id *id, __itt_timestamp begin,
			    __itt_timestamp end)
{
	/* Frames that threads submit at the same moment must not pair with each other. */
	__itt_id own = id ? *id : (__itt_id){ 0, 0, (uintptr_t)&pi_itt_thread };

	if (begin_paired(PI_TASK_FRAME, domain, pi_itt_time(NULL, begin), own, __itt_null, NULL))
		end_paired(PI_TASK_FRAME, domain, pi_itt_time(NULL, end), own);
}

static int write_event(enum pi_journal_op op, __itt_event event)
{
	if (event > 0 && event < 1 << PI_NAME_BITS)
		pi_itt_write(op,
			     &(struct pi_journal_call){ .step.what = (uint64_t)event,
							.kind = PI_TASK_EVENT },
			     NULL);
	return 0;
}

int pi_itt_event_start(__itt_event event)
{
	return pi_itt_is_quiet() ? 0 : write_event(PI_OP_BEGIN, event);
}

int pi_itt_event_end(__itt_event event)
{
	return write_event(PI_OP_END, event);
}
