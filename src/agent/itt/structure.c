/* The calls that say one thing at one moment: ids, markers, relations, locks, threads, pauses. */
#include "agent/itt/calls.h"

static void write_entity(enum pi_entity_action action, struct pi_journal_call call,
			 uint64_t time_ns)
{
	call.kind = action;
	call.time_ns = time_ns;
	if (pi_instance_is_set(&call.id) || action == PI_ENTITY_GROUP)
		pi_itt_write(PI_OP_ENTITY, &call, NULL);
}

void pi_itt_id_create(const __itt_domain *domain, __itt_id id)
{
	write_entity(PI_ENTITY_CREATE, pi_itt_call(domain, NULL, id), 0);
}

void pi_itt_id_create_ex(const __itt_domain *domain, __itt_clock_domain *clock,
			 unsigned long long timestamp, __itt_id id)
{
	write_entity(PI_ENTITY_CREATE, pi_itt_call(domain, NULL, id),
		     pi_itt_time(clock, timestamp));
}

void pi_itt_id_destroy(const __itt_domain *domain, __itt_id id)
{
	write_entity(PI_ENTITY_DESTROY, pi_itt_call(domain, NULL, id), 0);
}

void pi_itt_id_destroy_ex(const __itt_domain *domain, __itt_clock_domain *clock,
			  unsigned long long timestamp, __itt_id id)
{
	write_entity(PI_ENTITY_DESTROY, pi_itt_call(domain, NULL, id),
		     pi_itt_time(clock, timestamp));
}

void pi_itt_task_group(const __itt_domain *domain, __itt_id id, __itt_id parent,
		       __itt_string_handle *name)
{
	struct pi_journal_call call = pi_itt_call(domain, name, id);

	call.other = pi_itt_instance(parent);
	write_entity(PI_ENTITY_GROUP, call, 0);
}

void pi_itt_marker_ex(const __itt_domain *domain, __itt_clock_domain *clock,
		      unsigned long long timestamp, __itt_id id, __itt_string_handle *name,
		      __itt_scope scope)
{
	if (pi_itt_is_quiet())
		return;

	struct pi_journal_call call = pi_itt_call(domain, name, id);
	call.kind = (uint8_t)scope;
	call.time_ns = pi_itt_time(clock, timestamp);
	pi_itt_write(PI_OP_MARKER, &call, NULL);
}

void pi_itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name,
		   __itt_scope scope)
{
	pi_itt_marker_ex(domain, NULL, __itt_timestamp_none, id, name, scope);
}

void pi_itt_relation_add_ex(const __itt_domain *domain, __itt_clock_domain *clock,
			    unsigned long long timestamp, __itt_id head, __itt_relation relation,
			    __itt_id tail)
{
	if (pi_itt_is_quiet())
		return;

	struct pi_journal_call call = pi_itt_call(domain, NULL, head);
	call.kind = (uint8_t)relation;
	call.time_ns = pi_itt_time(clock, timestamp);
	call.other = pi_itt_instance(tail);
	pi_itt_write(PI_OP_RELATION, &call, NULL);
}

void pi_itt_relation_add(const __itt_domain *domain, __itt_id head, __itt_relation relation,
			 __itt_id tail)
{
	pi_itt_relation_add_ex(domain, NULL, __itt_timestamp_none, head, relation, tail);
}

void pi_itt_relation_add_to_current_ex(const __itt_domain *domain, __itt_clock_domain *clock,
				       unsigned long long timestamp, __itt_relation relation,
				       __itt_id tail)
{
	pi_itt_relation_add_ex(domain, clock, timestamp, __itt_null, relation, tail);
}

void pi_itt_relation_add_to_current(const __itt_domain *domain, __itt_relation relation,
				    __itt_id tail)
{
	pi_itt_relation_add_ex(domain, NULL, __itt_timestamp_none, __itt_null, relation, tail);
}

static void write_sync(enum pi_sync_action action, void *address, const char *type,
		       const char *name)
{
	pi_itt_write(PI_OP_SYNC,
		     &(struct pi_journal_call){
			     .step.what = pi_step_what(0, pi_itt_number_of(type, PI_ITT_WHOLE),
						       pi_itt_number_of(name, PI_ITT_WHOLE)),
			     .value = (uintptr_t)address,
			     .kind = action },
		     NULL);
}

void pi_itt_sync_create(void *address, const char *type, const char *name,
			int attribute __attribute__((unused)))
{
	write_sync(PI_SYNC_CREATE, address, type, name);
}

void pi_itt_sync_rename(void *address, const char *name)
{
	write_sync(PI_SYNC_RENAME, address, NULL, name);
}

void pi_itt_sync_destroy(void *address)
{
	write_sync(PI_SYNC_DESTROY, address, NULL, NULL);
}

void pi_itt_sync_prepare(void *address)
{
	if (!pi_itt_is_quiet())
		write_sync(PI_SYNC_PREPARE, address, NULL, NULL);
}

void pi_itt_sync_cancel(void *address)
{
	write_sync(PI_SYNC_CANCEL, address, NULL, NULL);
}

/* In a pause the wait still ends, but no hold begins. */
void pi_itt_sync_acquired(void *address)
{
	write_sync(pi_itt_is_quiet() ? PI_SYNC_CANCEL : PI_SYNC_ACQUIRED, address, NULL, NULL);
}

void pi_itt_sync_releasing(void *address)
{
	write_sync(PI_SYNC_RELEASING, address, NULL, NULL);
}

int pi_itt_thr_name_set(const char *name, int length)
{
	size_t limit =
		length > 0 && length < PI_JOURNAL_MAX_TEXT ? (size_t)length : PI_JOURNAL_MAX_TEXT;
	struct pi_journal_call call = { .text_size = name ? (uint16_t)strnlen(name, limit) : 0 };

	if (call.text_size > 0 && pi_itt_write(PI_OP_THREAD_NAME, &call, name))
		pi_itt_thread.named = true;
	return 0;
}

void pi_itt_thread_set_name(const char *name)
{
	pi_itt_thr_name_set(name, 0);
}

void pi_itt_thread_ignore(void)
{
	pi_itt_thread.ignored = true;
	pi_itt_next_block();
}

static void write_control(enum pi_control_action action)
{
	pi_itt_write(PI_OP_CONTROL, &(struct pi_journal_call){ .kind = action }, NULL);
}

void pi_itt_pause(void)
{
	if (!(atomic_fetch_or(&pi_itt_stream.quiet, PI_ITT_PAUSED) & PI_ITT_PAUSED))
		write_control(PI_CONTROL_PAUSE);
}

void pi_itt_resume(void)
{
	if (atomic_fetch_and(&pi_itt_stream.quiet, ~PI_ITT_PAUSED) & PI_ITT_PAUSED)
		write_control(PI_CONTROL_RESUME);
}

void pi_itt_pause_scoped(__itt_collection_scope scope)
{
	if (scope & __itt_collection_scope_host)
		pi_itt_pause();
}

void pi_itt_resume_scoped(__itt_collection_scope scope)
{
	if (scope & __itt_collection_scope_host)
		pi_itt_resume();
}

void pi_itt_detach(void)
{
	write_control(PI_CONTROL_DETACH);
	pi_itt_stream.quiet |= PI_ITT_OFF;
}
