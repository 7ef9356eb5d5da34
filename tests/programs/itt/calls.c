/* Makes each ITT call. Its ids and addresses are fixed, so that two runs give the same records. */
#include <ittnotify.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

static __itt_domain *domain;

#define NAME(text) __itt_string_handle_create(text)
#define ID(number) __itt_id_make(NULL, number)

void by_function(void)
{
}

static void read_clock(__itt_clock_info *info, void *frequency)
{
	info->clock_freq = *(unsigned long long *)frequency;
	info->clock_base = 0;
}

static void *finish_elsewhere(void *unused)
{
	(void)(__itt_thr_name_set("older form, cut here", 10));
	__itt_task_end_overlapped(domain, ID(4));
	return unused;
}

static void *be_ignored(void *unused)
{
	__itt_thread_ignore();
	__itt_marker(domain, __itt_null, NAME("ignored"), __itt_scope_track);
	return unused;
}

static void on_thread(void *(*routine)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, routine, NULL);
	pthread_join(thread, NULL);
}

static void tasks(void)
{
	int16_t shorts[] = { -1, 2 };
	double real = 0.25;
	uint64_t large = UINT64_MAX;

	__itt_id_create(domain, ID(1));
	__itt_task_group(domain, ID(1), __itt_null, NAME("group"));
	__itt_task_begin(domain, ID(2), ID(1), NAME("outer"));
	__itt_task_begin(domain, __itt_null, __itt_null, NAME("inner"));
	__itt_metadata_add(domain, __itt_null, NAME("shorts"), __itt_metadata_s16, 2, shorts);
	__itt_relation_add_to_current(domain, __itt_relation_is_predecessor_to, ID(3));
	__itt_task_end(domain);
	__itt_metadata_add(domain, ID(2), NAME("real"), __itt_metadata_double, 1, &real);
	__itt_metadata_str_add(domain, ID(2), NAME("text"), "</script>\"cut", 10);
	__itt_formatted_metadata_add(domain, NAME("%d of %s"), 3, "four");
	__itt_metadata_add_with_scope(domain, __itt_scope_global, NAME("large"), __itt_metadata_u64,
				      1, &large);
	__itt_metadata_str_add_with_scope(domain, __itt_scope_track, NAME("role"), "main",
					  (size_t)-1);
	__itt_task_end(domain);
	__itt_task_begin_fn(domain, ID(3), __itt_null, (void *)by_function);
	__itt_marker(domain, __itt_null, NAME("mark"), __itt_marker_scope_process);
	__itt_task_end(domain);
	__itt_relation_add(domain, ID(3), __itt_relation_is_dependent_on, ID(2));
	__itt_id_destroy(domain, ID(1));
}

static void pairs(void)
{
	__itt_event event = __itt_event_create("event, cut here", 5);
	__itt_timestamp before = __itt_get_timestamp();

	__itt_task_begin_overlapped(domain, ID(4), __itt_null, NAME("first"));
	__itt_task_begin_overlapped(domain, ID(5), __itt_null, NAME("second"));
	on_thread(finish_elsewhere);
	__itt_task_end_overlapped(domain, ID(5));
	__itt_region_begin(domain, ID(6), __itt_null, NAME("region"));
	__itt_region_end(domain, ID(6));
	__itt_frame_begin_v3(domain, NULL);
	__itt_frame_end_v3(domain, NULL);
	__itt_id frame = ID(7);
	__itt_frame_submit_v3(domain, &frame, before, __itt_timestamp_none);
	(void)(__itt_event_start(event));
	(void)(__itt_event_end(event));
}

static void counters(__itt_counter early)
{
	__itt_counter plain = __itt_counter_create("plain", "counting");
	__itt_counter real = __itt_counter_create_v3(domain, "real", __itt_metadata_float);
	int32_t negative = -7;
	float half = 0.5f;

	__itt_counter_set_value(early, &negative);
	__itt_counter_inc(plain);
	__itt_counter_inc_delta(__itt_counter_create("plain", "counting"), 10);
	__itt_counter_dec(plain);
	__itt_counter_dec_delta(plain, 4);
	__itt_counter_destroy(plain);
	__itt_counter_set_value_v3(real, &half);
	__itt_counter_inc(real);
	__itt_counter_inc_v3(domain, NAME("bare"));
	__itt_counter_inc_delta_v3(domain, NAME("bare"), 5);
	__itt_counter_dec_v3(domain, NAME("bare"));
	__itt_counter_dec_delta_v3(domain, NAME("bare"), 2);
}

/* A tick is a millisecond. */
static void timed(__itt_counter early)
{
	static unsigned long long frequency = 1000;
	__itt_clock_domain *clock = __itt_clock_domain_create(read_clock, &frequency);
	int32_t value = 9;

	__itt_clock_domain_reset();
	__itt_id_create_ex(domain, clock, 1, ID(8));
	__itt_task_begin_ex(domain, clock, 2, ID(8), __itt_null, NAME("timed"));
	__itt_task_begin_fn_ex(domain, clock, 3, __itt_null, ID(8), (void *)by_function);
	__itt_marker_ex(domain, clock, 4, __itt_null, NAME("timed mark"), __itt_scope_task);
	__itt_task_end_ex(domain, clock, 5);
	__itt_relation_add_to_current_ex(domain, clock, 6, __itt_relation_is_continued_by, ID(9));
	__itt_task_end_ex(domain, clock, 7);
	__itt_task_begin_overlapped_ex(domain, clock, 8, ID(9), __itt_null, NAME("timed overlap"));
	__itt_task_end_overlapped_ex(domain, clock, 9, ID(9));
	__itt_relation_add_ex(domain, clock, 10, ID(9), __itt_relation_is_sibling_of, ID(3));
	__itt_counter_set_value_ex(early, clock, 11, &value);
	__itt_id_destroy_ex(domain, clock, 12, ID(8));
}

static void locks(void)
{
	void *lock = (void *)16;

	__itt_sync_create(lock, "mutex", "old name", __itt_attr_mutex);
	__itt_sync_rename(lock, "lock");
	__itt_sync_prepare(lock);
	__itt_sync_cancel(lock);
	__itt_sync_prepare(lock);
	__itt_sync_acquired(lock);
	__itt_sync_releasing(lock);
	__itt_sync_destroy(lock);
}

static void control(void)
{
	__itt_task_begin(domain, __itt_null, __itt_null, NAME("ends in a pause"));
	__itt_pause();
	__itt_marker(domain, __itt_null, NAME("paused"), __itt_scope_track);
	__itt_task_end(domain);
	__itt_task_begin(domain, __itt_null, __itt_null, NAME("begins in a pause"));
	__itt_resume();
	__itt_pause_scoped(__itt_collection_scope_offload);
	__itt_task_begin(domain, __itt_null, __itt_null, NAME("resumed"));
	__itt_task_end(domain);
	__itt_task_end(domain);
	__itt_pause_scoped(__itt_collection_scope_all);
	__itt_resume_scoped(__itt_collection_scope_host);
	on_thread(be_ignored);
	__itt_detach();
	__itt_resume();
	__itt_marker(domain, __itt_null, NAME("detached"), __itt_scope_track);
}

int main(void)
{
	domain = __itt_domain_create("calls");
	__itt_counter early = __itt_counter_create_typed("early", NULL, __itt_metadata_s32);

	__itt_thread_set_name("a name that is too long for the kernel");
	tasks();
	pairs();
	counters(early);
	timed(early);
	locks();
	control();
	puts(__itt_task_begin_ptr ? "collected" : "not collected");
	return 0;
}
