/*
 * ittnotify.h: the ITT API, with which a program describes its own work to a profiler. Link with
 * -littnotify. The first call loads the collector that $INTEL_LIBITTNOTIFY64 names; without one, a
 * call tests a pointer and does not evaluate its arguments. Every call is thread-safe.
 *
 * `__itt_NAME_ptr` is null once it is known that nothing collects that call. With
 * INTEL_NO_ITTNOTIFY_API defined, the calls compile to nothing and need no library.
 */
#ifndef _ITTNOTIFY_H_
#define _ITTNOTIFY_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ITTAPI
#define LIBITTAPI

typedef char __itt_char;
typedef int __itt_event;
typedef unsigned long long __itt_timestamp;
typedef struct ___itt_counter *__itt_counter;

#define __itt_timestamp_none ((__itt_timestamp)-1LL)
#define __itt_attr_barrier 1
#define __itt_attr_mutex 2

typedef struct ___itt_domain {
	volatile int flags; /* 0 turns the domain's calls off */
	const char *nameA;
	void *nameW;
	int extra1; /* the extras are the collector's */
	void *extra2;
	struct ___itt_domain *next;
} __itt_domain;

typedef struct ___itt_string_handle {
	const char *strA;
	void *strW;
	int extra1;
	void *extra2;
	struct ___itt_string_handle *next;
} __itt_string_handle;

typedef struct ___itt_id {
	unsigned long long d1, d2, d3;
} __itt_id;

static const __itt_id __itt_null __attribute__((unused)) = { 0, 0, 0 };

static __inline__ __itt_id __itt_id_make(void *address, unsigned long long extra)
{
	__itt_id id = __itt_null;

	id.d1 = (uintptr_t)address;
	id.d2 = extra;
	return id;
}

typedef struct ___itt_clock_info {
	unsigned long long clock_freq; /* ticks a second */
	unsigned long long clock_base; /* its reading now */
} __itt_clock_info;

typedef void (*__itt_get_clock_info_fn)(__itt_clock_info *info, void *data);

typedef struct ___itt_clock_domain {
	__itt_clock_info info;
	__itt_get_clock_info_fn fn;
	void *fn_data;
	int extra1;
	void *extra2;
	struct ___itt_clock_domain *next;
} __itt_clock_domain;

typedef enum {
	__itt_scope_unknown,
	__itt_scope_global,
	__itt_scope_track_group,
	__itt_scope_track,
	__itt_scope_task,
	__itt_scope_marker
} __itt_scope;

#define __itt_marker_scope_unknown __itt_scope_unknown
#define __itt_marker_scope_global __itt_scope_global
#define __itt_marker_scope_process __itt_scope_track_group
#define __itt_marker_scope_thread __itt_scope_track
#define __itt_marker_scope_task __itt_scope_task

typedef enum {
	__itt_metadata_unknown,
	__itt_metadata_u64,
	__itt_metadata_s64,
	__itt_metadata_u32,
	__itt_metadata_s32,
	__itt_metadata_u16,
	__itt_metadata_s16,
	__itt_metadata_float,
	__itt_metadata_double
} __itt_metadata_type;

typedef enum {
	__itt_relation_is_unknown,
	__itt_relation_is_dependent_on,
	__itt_relation_is_sibling_of,
	__itt_relation_is_parent_of,
	__itt_relation_is_continuation_of,
	__itt_relation_is_child_of,
	__itt_relation_is_continued_by,
	__itt_relation_is_predecessor_to
} __itt_relation;

typedef enum {
	__itt_collection_scope_host = 1,
	__itt_collection_scope_offload = 2,
	__itt_collection_scope_all = 0x7FFFFFFF
} __itt_collection_scope;

/* Each call: its result if it has one, its name, group and parameters, and their names. */
/* clang-format off */
#define ITTNOTIFY_CALLS(VOID, DATA) \
	DATA(__itt_domain *, domain_create, creation, (const char *name), (name)) \
	DATA(__itt_string_handle *, string_handle_create, creation, (const char *name), (name)) \
	VOID(thread_set_name, thread, (const char *name), (name)) \
	VOID(thread_ignore, thread, (void), ()) \
	DATA(int, thr_name_set, thread, (const char *name, int length), (name, length)) \
	VOID(pause, control, (void), ()) \
	VOID(resume, control, (void), ()) \
	VOID(detach, control, (void), ()) \
	VOID(pause_scoped, control, (__itt_collection_scope scope), (scope)) \
	VOID(resume_scoped, control, (__itt_collection_scope scope), (scope)) \
	DATA(__itt_timestamp, get_timestamp, creation, (void), ()) \
	DATA(__itt_clock_domain *, clock_domain_create, creation, (__itt_get_clock_info_fn read, \
	     void *data), (read, data)) \
	VOID(clock_domain_reset, creation, (void), ()) \
	DATA(const char *, api_version, creation, (void), ()) \
	VOID(id_create, structure, (const __itt_domain *domain, __itt_id id), (domain, id)) \
	VOID(id_create_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp, __itt_id id), (domain, clock, timestamp, id)) \
	VOID(id_destroy, structure, (const __itt_domain *domain, __itt_id id), (domain, id)) \
	VOID(id_destroy_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp, __itt_id id), (domain, clock, timestamp, id)) \
	VOID(task_group, structure, (const __itt_domain *domain, __itt_id id, __itt_id parent, \
	     __itt_string_handle *name), (domain, id, parent, name)) \
	VOID(task_begin, structure, (const __itt_domain *domain, __itt_id id, __itt_id parent, \
	     __itt_string_handle *name), (domain, id, parent, name)) \
	VOID(task_begin_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp, __itt_id id, __itt_id parent, \
	     __itt_string_handle *name), (domain, clock, timestamp, id, parent, name)) \
	VOID(task_begin_fn, structure, (const __itt_domain *domain, __itt_id id, \
	     __itt_id parent, void *function), (domain, id, parent, function)) \
	VOID(task_begin_fn_ex, structure, (const __itt_domain *domain, \
	     __itt_clock_domain *clock, unsigned long long timestamp, __itt_id id, \
	     __itt_id parent, void *function), (domain, clock, timestamp, id, parent, function)) \
	VOID(task_end, structure, (const __itt_domain *domain), (domain)) \
	VOID(task_end_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp), (domain, clock, timestamp)) \
	VOID(task_begin_overlapped, structure, (const __itt_domain *domain, __itt_id id, \
	     __itt_id parent, __itt_string_handle *name), (domain, id, parent, name)) \
	VOID(task_begin_overlapped_ex, structure, (const __itt_domain *domain, \
	     __itt_clock_domain *clock, unsigned long long timestamp, __itt_id id, \
	     __itt_id parent, __itt_string_handle *name), \
	     (domain, clock, timestamp, id, parent, name)) \
	VOID(task_end_overlapped, structure, (const __itt_domain *domain, __itt_id id), \
	     (domain, id)) \
	VOID(task_end_overlapped_ex, structure, (const __itt_domain *domain, \
	     __itt_clock_domain *clock, unsigned long long timestamp, __itt_id id), \
	     (domain, clock, timestamp, id)) \
	VOID(region_begin, structure, (const __itt_domain *domain, __itt_id id, __itt_id parent, \
	     __itt_string_handle *name), (domain, id, parent, name)) \
	VOID(region_end, structure, (const __itt_domain *domain, __itt_id id), (domain, id)) \
	VOID(frame_begin_v3, structure, (const __itt_domain *domain, __itt_id *id), \
	     (domain, id)) \
	VOID(frame_end_v3, structure, (const __itt_domain *domain, __itt_id *id), (domain, id)) \
	VOID(frame_submit_v3, structure, (const __itt_domain *domain, __itt_id *id, \
	     __itt_timestamp begin, __itt_timestamp end), (domain, id, begin, end)) \
	DATA(__itt_event, event_create, creation, (const char *name, int length), \
	     (name, length)) \
	DATA(int, event_start, mark, (__itt_event event), (event)) \
	DATA(int, event_end, mark, (__itt_event event), (event)) \
	VOID(marker, structure, (const __itt_domain *domain, __itt_id id, \
	     __itt_string_handle *name, __itt_scope scope), (domain, id, name, scope)) \
	VOID(marker_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp, __itt_id id, __itt_string_handle *name, \
	     __itt_scope scope), (domain, clock, timestamp, id, name, scope)) \
	VOID(metadata_add, structure, (const __itt_domain *domain, __itt_id id, \
	     __itt_string_handle *key, __itt_metadata_type type, size_t count, void *data), \
	     (domain, id, key, type, count, data)) \
	VOID(metadata_add_with_scope, structure, (const __itt_domain *domain, __itt_scope scope, \
	     __itt_string_handle *key, __itt_metadata_type type, size_t count, void *data), \
	     (domain, scope, key, type, count, data)) \
	VOID(metadata_str_add, structure, (const __itt_domain *domain, __itt_id id, \
	     __itt_string_handle *key, const char *text, size_t length), \
	     (domain, id, key, text, length)) \
	VOID(metadata_str_add_with_scope, structure, (const __itt_domain *domain, \
	     __itt_scope scope, __itt_string_handle *key, const char *text, size_t length), \
	     (domain, scope, key, text, length)) \
	VOID(relation_add, structure, (const __itt_domain *domain, __itt_id head, \
	     __itt_relation relation, __itt_id tail), (domain, head, relation, tail)) \
	VOID(relation_add_ex, structure, (const __itt_domain *domain, __itt_clock_domain *clock, \
	     unsigned long long timestamp, __itt_id head, __itt_relation relation, \
	     __itt_id tail), (domain, clock, timestamp, head, relation, tail)) \
	VOID(relation_add_to_current, structure, (const __itt_domain *domain, \
	     __itt_relation relation, __itt_id tail), (domain, relation, tail)) \
	VOID(relation_add_to_current_ex, structure, (const __itt_domain *domain, \
	     __itt_clock_domain *clock, unsigned long long timestamp, __itt_relation relation, \
	     __itt_id tail), (domain, clock, timestamp, relation, tail)) \
	DATA(__itt_counter, counter_create, creation, (const char *name, const char *domain), \
	     (name, domain)) \
	DATA(__itt_counter, counter_create_typed, creation, (const char *name, \
	     const char *domain, __itt_metadata_type type), (name, domain, type)) \
	DATA(__itt_counter, counter_create_v3, creation, (const __itt_domain *domain, \
	     const char *name, __itt_metadata_type type), (domain, name, type)) \
	VOID(counter_destroy, counter, (__itt_counter counter), (counter)) \
	VOID(counter_inc, counter, (__itt_counter counter), (counter)) \
	VOID(counter_dec, counter, (__itt_counter counter), (counter)) \
	VOID(counter_inc_delta, counter, (__itt_counter counter, unsigned long long delta), \
	     (counter, delta)) \
	VOID(counter_dec_delta, counter, (__itt_counter counter, unsigned long long delta), \
	     (counter, delta)) \
	VOID(counter_set_value, counter, (__itt_counter counter, void *value), (counter, value)) \
	VOID(counter_set_value_v3, counter, (__itt_counter counter, void *value), \
	     (counter, value)) \
	VOID(counter_set_value_ex, counter, (__itt_counter counter, __itt_clock_domain *clock, \
	     unsigned long long timestamp, void *value), (counter, clock, timestamp, value)) \
	VOID(counter_inc_v3, counter, (const __itt_domain *domain, __itt_string_handle *name), \
	     (domain, name)) \
	VOID(counter_dec_v3, counter, (const __itt_domain *domain, __itt_string_handle *name), \
	     (domain, name)) \
	VOID(counter_inc_delta_v3, counter, (const __itt_domain *domain, \
	     __itt_string_handle *name, unsigned long long delta), (domain, name, delta)) \
	VOID(counter_dec_delta_v3, counter, (const __itt_domain *domain, \
	     __itt_string_handle *name, unsigned long long delta), (domain, name, delta)) \
	VOID(sync_create, sync, (void *address, const char *type, const char *name, \
	     int attribute), (address, type, name, attribute)) \
	VOID(sync_rename, sync, (void *address, const char *name), (address, name)) \
	VOID(sync_destroy, sync, (void *address), (address)) \
	VOID(sync_prepare, sync, (void *address), (address)) \
	VOID(sync_cancel, sync, (void *address), (address)) \
	VOID(sync_acquired, sync, (void *address), (address)) \
	VOID(sync_releasing, sync, (void *address), (address))
/* clang-format on */

/* Each program and library has its own pointers. They begin as functions that load the collector.
 */
#define ITTNOTIFY_OWN __attribute__((visibility("hidden")))
#define ITTNOTIFY_DECLARE_DATA(type, name, group, parameters, arguments)        \
	typedef type(*__itt_##name##_ptr__3_0_t) parameters;                    \
	extern ITTNOTIFY_OWN __itt_##name##_ptr__3_0_t __itt_##name##_ptr__3_0; \
	ITTNOTIFY_OWN type __itt_##name##_first parameters;
#define ITTNOTIFY_DECLARE_VOID(name, group, parameters, arguments) \
	ITTNOTIFY_DECLARE_DATA(void, name, group, parameters, arguments)

ITTNOTIFY_CALLS(ITTNOTIFY_DECLARE_VOID, ITTNOTIFY_DECLARE_DATA)
ITTNOTIFY_DECLARE_VOID(formatted_metadata_add, structure,
		       (const __itt_domain *domain, __itt_string_handle *format, ...), ())
ITTNOTIFY_DECLARE_VOID(formatted_metadata_add_overlapped, structure,
		       (const __itt_domain *domain, __itt_id task, __itt_string_handle *format,
			...),
		       ())

typedef enum {
	__itt_collection_uninitialized = 0,
	__itt_collection_init_fail = 1,	       /* the collector could not be loaded */
	__itt_collection_collector_absent = 2, /* none is named */
	__itt_collection_collector_exists = 3,
	__itt_collection_init_successful = 4
} __itt_collection_state;

/* Loads the collector if no call has, and tells how that went. */
#ifdef INTEL_NO_ITTNOTIFY_API
#define __itt_get_collection_state() __itt_collection_collector_absent
#else
ITTNOTIFY_OWN __itt_collection_state __itt_get_collection_state(void);
#endif

#ifdef INTEL_NO_ITTNOTIFY_API
#define ITTNOTIFY_NAME(name) ((__itt_##name##_ptr__3_0_t)0)
#define ITTNOTIFY_CALLEE(name) ITTNOTIFY_NAME(name)
#define ITTNOTIFY_WIDE(type, name, parameters)         \
	static __inline__ type __itt_##name parameters \
	{                                              \
		return (type)0;                        \
	}
#define ITTNOTIFY_WIDE_VOID(name, parameters)          \
	static __inline__ void __itt_##name parameters \
	{                                              \
	}
#else
#define ITTNOTIFY_NAME(name) __itt_##name##_ptr__3_0
/* Another thread's first call may clear the pointer between the test and the call. */
#define ITTNOTIFY_CALLEE(name) (__extension__(ITTNOTIFY_NAME(name) ?: __itt_##name##_first))
#define ITTNOTIFY_WIDE(type, name, parameters) ITTNOTIFY_OWN type __itt_##name parameters;
#define ITTNOTIFY_WIDE_VOID(name, parameters) ITTNOTIFY_WIDE(void, name, parameters)
#endif

/* The arguments follow these. */
#define ITTNOTIFY_VOID(name) (!ITTNOTIFY_NAME(name)) ? (void)0 : ITTNOTIFY_CALLEE(name)
#define ITTNOTIFY_DATA(name) (!ITTNOTIFY_NAME(name)) ? 0 : ITTNOTIFY_CALLEE(name)
#define ITTNOTIFY_IN(name, d) \
	(!ITTNOTIFY_NAME(name) || !__itt_domain_is_on(d)) ? (void)0 : ITTNOTIFY_CALLEE(name)

static __inline__ int __itt_domain_is_on(const __itt_domain *domain)
{
	return domain && domain->flags;
}

/* Objects live as long as the process, and the same name gives the same object. */
#define __itt_domain_create ITTNOTIFY_DATA(domain_create)
#define __itt_domain_create_ptr ITTNOTIFY_NAME(domain_create)
#define __itt_string_handle_create ITTNOTIFY_DATA(string_handle_create)
#define __itt_string_handle_create_ptr ITTNOTIFY_NAME(string_handle_create)

/* A name for the calling thread, or no more records from it. */
#define __itt_thread_set_name ITTNOTIFY_VOID(thread_set_name)
#define __itt_thread_set_name_ptr ITTNOTIFY_NAME(thread_set_name)
#define __itt_thread_ignore ITTNOTIFY_VOID(thread_ignore)
#define __itt_thread_ignore_ptr ITTNOTIFY_NAME(thread_ignore)
#define __itt_thr_name_set ITTNOTIFY_DATA(thr_name_set)
#define __itt_thr_name_set_ptr ITTNOTIFY_NAME(thr_name_set)

/* For the whole process. Nothing begins in a pause; detaching is for good. */
#define __itt_pause ITTNOTIFY_VOID(pause)
#define __itt_pause_ptr ITTNOTIFY_NAME(pause)
#define __itt_resume ITTNOTIFY_VOID(resume)
#define __itt_resume_ptr ITTNOTIFY_NAME(resume)
#define __itt_detach ITTNOTIFY_VOID(detach)
#define __itt_detach_ptr ITTNOTIFY_NAME(detach)
#define __itt_pause_scoped ITTNOTIFY_VOID(pause_scoped)
#define __itt_pause_scoped_ptr ITTNOTIFY_NAME(pause_scoped)
#define __itt_resume_scoped ITTNOTIFY_VOID(resume_scoped)
#define __itt_resume_scoped_ptr ITTNOTIFY_NAME(resume_scoped)

/*
 * An _ex call takes its time from a clock domain. With a null one, the timestamp is from
 * __itt_get_timestamp(). __itt_timestamp_none means now. Creating and resetting call `read`.
 */
#define __itt_get_timestamp ITTNOTIFY_DATA(get_timestamp)
#define __itt_get_timestamp_ptr ITTNOTIFY_NAME(get_timestamp)
#define __itt_clock_domain_create ITTNOTIFY_DATA(clock_domain_create)
#define __itt_clock_domain_create_ptr ITTNOTIFY_NAME(clock_domain_create)
#define __itt_clock_domain_reset ITTNOTIFY_VOID(clock_domain_reset)
#define __itt_clock_domain_reset_ptr ITTNOTIFY_NAME(clock_domain_reset)
#define __itt_api_version ITTNOTIFY_DATA(api_version)
#define __itt_api_version_ptr ITTNOTIFY_NAME(api_version)

/* An id names one instance from its creation to its destruction. */
#define __itt_id_create(d, ...) ITTNOTIFY_IN(id_create, d)(d, __VA_ARGS__)
#define __itt_id_create_ptr ITTNOTIFY_NAME(id_create)
#define __itt_id_create_ex(d, ...) ITTNOTIFY_IN(id_create_ex, d)(d, __VA_ARGS__)
#define __itt_id_create_ex_ptr ITTNOTIFY_NAME(id_create_ex)
#define __itt_id_destroy(d, ...) ITTNOTIFY_IN(id_destroy, d)(d, __VA_ARGS__)
#define __itt_id_destroy_ptr ITTNOTIFY_NAME(id_destroy)
#define __itt_id_destroy_ex(d, ...) ITTNOTIFY_IN(id_destroy_ex, d)(d, __VA_ARGS__)
#define __itt_id_destroy_ex_ptr ITTNOTIFY_NAME(id_destroy_ex)
#define __itt_task_group(d, ...) ITTNOTIFY_IN(task_group, d)(d, __VA_ARGS__)
#define __itt_task_group_ptr ITTNOTIFY_NAME(task_group)

/* Tasks nest on their thread. */
#define __itt_task_begin(d, ...) ITTNOTIFY_IN(task_begin, d)(d, __VA_ARGS__)
#define __itt_task_begin_ptr ITTNOTIFY_NAME(task_begin)
#define __itt_task_begin_ex(d, ...) ITTNOTIFY_IN(task_begin_ex, d)(d, __VA_ARGS__)
#define __itt_task_begin_ex_ptr ITTNOTIFY_NAME(task_begin_ex)
#define __itt_task_begin_fn(d, ...) ITTNOTIFY_IN(task_begin_fn, d)(d, __VA_ARGS__)
#define __itt_task_begin_fn_ptr ITTNOTIFY_NAME(task_begin_fn)
#define __itt_task_begin_fn_ex(d, ...) ITTNOTIFY_IN(task_begin_fn_ex, d)(d, __VA_ARGS__)
#define __itt_task_begin_fn_ex_ptr ITTNOTIFY_NAME(task_begin_fn_ex)
#define __itt_task_end(d) ITTNOTIFY_IN(task_end, d)(d)
#define __itt_task_end_ptr ITTNOTIFY_NAME(task_end)
#define __itt_task_end_ex(d, ...) ITTNOTIFY_IN(task_end_ex, d)(d, __VA_ARGS__)
#define __itt_task_end_ex_ptr ITTNOTIFY_NAME(task_end_ex)

/* These pair by domain and id, and may end on any thread. */
#define __itt_task_begin_overlapped(d, ...) ITTNOTIFY_IN(task_begin_overlapped, d)(d, __VA_ARGS__)
#define __itt_task_begin_overlapped_ptr ITTNOTIFY_NAME(task_begin_overlapped)
#define __itt_task_begin_overlapped_ex(d, ...) \
	ITTNOTIFY_IN(task_begin_overlapped_ex, d)(d, __VA_ARGS__)
#define __itt_task_begin_overlapped_ex_ptr ITTNOTIFY_NAME(task_begin_overlapped_ex)
#define __itt_task_end_overlapped(d, ...) ITTNOTIFY_IN(task_end_overlapped, d)(d, __VA_ARGS__)
#define __itt_task_end_overlapped_ptr ITTNOTIFY_NAME(task_end_overlapped)
#define __itt_task_end_overlapped_ex(d, ...) ITTNOTIFY_IN(task_end_overlapped_ex, d)(d, __VA_ARGS__)
#define __itt_task_end_overlapped_ex_ptr ITTNOTIFY_NAME(task_end_overlapped_ex)
#define __itt_region_begin(d, ...) ITTNOTIFY_IN(region_begin, d)(d, __VA_ARGS__)
#define __itt_region_begin_ptr ITTNOTIFY_NAME(region_begin)
#define __itt_region_end(d, ...) ITTNOTIFY_IN(region_end, d)(d, __VA_ARGS__)
#define __itt_region_end_ptr ITTNOTIFY_NAME(region_end)
#define __itt_frame_begin_v3(d, ...) ITTNOTIFY_IN(frame_begin_v3, d)(d, __VA_ARGS__)
#define __itt_frame_begin_v3_ptr ITTNOTIFY_NAME(frame_begin_v3)
#define __itt_frame_end_v3(d, ...) ITTNOTIFY_IN(frame_end_v3, d)(d, __VA_ARGS__)
#define __itt_frame_end_v3_ptr ITTNOTIFY_NAME(frame_end_v3)
#define __itt_frame_submit_v3(d, ...) ITTNOTIFY_IN(frame_submit_v3, d)(d, __VA_ARGS__)
#define __itt_frame_submit_v3_ptr ITTNOTIFY_NAME(frame_submit_v3)

/* Events pair by name on their thread. */
#define __itt_event_create ITTNOTIFY_DATA(event_create)
#define __itt_event_create_ptr ITTNOTIFY_NAME(event_create)
#define __itt_event_start ITTNOTIFY_DATA(event_start)
#define __itt_event_start_ptr ITTNOTIFY_NAME(event_start)
#define __itt_event_end ITTNOTIFY_DATA(event_end)
#define __itt_event_end_ptr ITTNOTIFY_NAME(event_end)

/* A moment. */
#define __itt_marker(d, ...) ITTNOTIFY_IN(marker, d)(d, __VA_ARGS__)
#define __itt_marker_ptr ITTNOTIFY_NAME(marker)
#define __itt_marker_ex(d, ...) ITTNOTIFY_IN(marker_ex, d)(d, __VA_ARGS__)
#define __itt_marker_ex_ptr ITTNOTIFY_NAME(marker_ex)

/* Metadata for __itt_null belongs to the current task. A length of 0 or -1 means up to the NUL. */
#define __itt_metadata_add(d, ...) ITTNOTIFY_IN(metadata_add, d)(d, __VA_ARGS__)
#define __itt_metadata_add_ptr ITTNOTIFY_NAME(metadata_add)
#define __itt_metadata_add_with_scope(d, ...) \
	ITTNOTIFY_IN(metadata_add_with_scope, d)(d, __VA_ARGS__)
#define __itt_metadata_add_with_scope_ptr ITTNOTIFY_NAME(metadata_add_with_scope)
#define __itt_metadata_str_add(d, ...) ITTNOTIFY_IN(metadata_str_add, d)(d, __VA_ARGS__)
#define __itt_metadata_str_add_ptr ITTNOTIFY_NAME(metadata_str_add)
#define __itt_metadata_str_add_with_scope(d, ...) \
	ITTNOTIFY_IN(metadata_str_add_with_scope, d)(d, __VA_ARGS__)
#define __itt_metadata_str_add_with_scope_ptr ITTNOTIFY_NAME(metadata_str_add_with_scope)

/* "Head is ... tail." */
#define __itt_relation_add(d, ...) ITTNOTIFY_IN(relation_add, d)(d, __VA_ARGS__)
#define __itt_relation_add_ptr ITTNOTIFY_NAME(relation_add)
#define __itt_relation_add_ex(d, ...) ITTNOTIFY_IN(relation_add_ex, d)(d, __VA_ARGS__)
#define __itt_relation_add_ex_ptr ITTNOTIFY_NAME(relation_add_ex)
#define __itt_relation_add_to_current(d, ...) \
	ITTNOTIFY_IN(relation_add_to_current, d)(d, __VA_ARGS__)
#define __itt_relation_add_to_current_ptr ITTNOTIFY_NAME(relation_add_to_current)
#define __itt_relation_add_to_current_ex(d, ...) \
	ITTNOTIFY_IN(relation_add_to_current_ex, d)(d, __VA_ARGS__)
#define __itt_relation_add_to_current_ex_ptr ITTNOTIFY_NAME(relation_add_to_current_ex)

/* Counters start at 0. `value` points at the counter's type, which is u64 unless given. */
#define __itt_counter_create ITTNOTIFY_DATA(counter_create)
#define __itt_counter_create_ptr ITTNOTIFY_NAME(counter_create)
#define __itt_counter_create_typed ITTNOTIFY_DATA(counter_create_typed)
#define __itt_counter_create_typed_ptr ITTNOTIFY_NAME(counter_create_typed)
#define __itt_counter_create_v3 ITTNOTIFY_DATA(counter_create_v3)
#define __itt_counter_create_v3_ptr ITTNOTIFY_NAME(counter_create_v3)
#define __itt_counter_destroy ITTNOTIFY_VOID(counter_destroy)
#define __itt_counter_destroy_ptr ITTNOTIFY_NAME(counter_destroy)
#define __itt_counter_inc ITTNOTIFY_VOID(counter_inc)
#define __itt_counter_inc_ptr ITTNOTIFY_NAME(counter_inc)
#define __itt_counter_dec ITTNOTIFY_VOID(counter_dec)
#define __itt_counter_dec_ptr ITTNOTIFY_NAME(counter_dec)
#define __itt_counter_inc_delta ITTNOTIFY_VOID(counter_inc_delta)
#define __itt_counter_inc_delta_ptr ITTNOTIFY_NAME(counter_inc_delta)
#define __itt_counter_dec_delta ITTNOTIFY_VOID(counter_dec_delta)
#define __itt_counter_dec_delta_ptr ITTNOTIFY_NAME(counter_dec_delta)
#define __itt_counter_set_value ITTNOTIFY_VOID(counter_set_value)
#define __itt_counter_set_value_ptr ITTNOTIFY_NAME(counter_set_value)
#define __itt_counter_set_value_v3 ITTNOTIFY_VOID(counter_set_value_v3)
#define __itt_counter_set_value_v3_ptr ITTNOTIFY_NAME(counter_set_value_v3)
#define __itt_counter_set_value_ex ITTNOTIFY_VOID(counter_set_value_ex)
#define __itt_counter_set_value_ex_ptr ITTNOTIFY_NAME(counter_set_value_ex)
#define __itt_counter_inc_v3(d, ...) ITTNOTIFY_IN(counter_inc_v3, d)(d, __VA_ARGS__)
#define __itt_counter_inc_v3_ptr ITTNOTIFY_NAME(counter_inc_v3)
#define __itt_counter_dec_v3(d, ...) ITTNOTIFY_IN(counter_dec_v3, d)(d, __VA_ARGS__)
#define __itt_counter_dec_v3_ptr ITTNOTIFY_NAME(counter_dec_v3)
#define __itt_counter_inc_delta_v3(d, ...) ITTNOTIFY_IN(counter_inc_delta_v3, d)(d, __VA_ARGS__)
#define __itt_counter_inc_delta_v3_ptr ITTNOTIFY_NAME(counter_inc_delta_v3)
#define __itt_counter_dec_delta_v3(d, ...) ITTNOTIFY_IN(counter_dec_delta_v3, d)(d, __VA_ARGS__)
#define __itt_counter_dec_delta_v3_ptr ITTNOTIFY_NAME(counter_dec_delta_v3)

/* A lock of the program's own. Waiting runs from prepare, and holding from acquired. */
#define __itt_sync_create ITTNOTIFY_VOID(sync_create)
#define __itt_sync_create_ptr ITTNOTIFY_NAME(sync_create)
#define __itt_sync_rename ITTNOTIFY_VOID(sync_rename)
#define __itt_sync_rename_ptr ITTNOTIFY_NAME(sync_rename)
#define __itt_sync_destroy ITTNOTIFY_VOID(sync_destroy)
#define __itt_sync_destroy_ptr ITTNOTIFY_NAME(sync_destroy)
#define __itt_sync_prepare ITTNOTIFY_VOID(sync_prepare)
#define __itt_sync_prepare_ptr ITTNOTIFY_NAME(sync_prepare)
#define __itt_sync_cancel ITTNOTIFY_VOID(sync_cancel)
#define __itt_sync_cancel_ptr ITTNOTIFY_NAME(sync_cancel)
#define __itt_sync_acquired ITTNOTIFY_VOID(sync_acquired)
#define __itt_sync_acquired_ptr ITTNOTIFY_NAME(sync_acquired)
#define __itt_sync_releasing ITTNOTIFY_VOID(sync_releasing)
#define __itt_sync_releasing_ptr ITTNOTIFY_NAME(sync_releasing)

/* As printf; for the current task, or for the overlapped one whose id comes before the format. */
#define __itt_formatted_metadata_add(d, ...) ITTNOTIFY_IN(formatted_metadata_add, d)(d, __VA_ARGS__)
#define __itt_formatted_metadata_add_ptr ITTNOTIFY_NAME(formatted_metadata_add)
#define __itt_formatted_metadata_add_overlapped(d, ...) \
	ITTNOTIFY_IN(formatted_metadata_add_overlapped, d)(d, __VA_ARGS__)
#define __itt_formatted_metadata_add_overlapped_ptr \
	ITTNOTIFY_NAME(formatted_metadata_add_overlapped)

/* An A form is the call itself. A W form converts its text to UTF-8; lengths count characters. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define __itt_domain_createA __itt_domain_create
#define __itt_domain_createA_ptr __itt_domain_create_ptr
ITTNOTIFY_WIDE(__itt_domain *, domain_createW, (const wchar_t *name))
#define __itt_domain_createW_ptr (__itt_domain_create_ptr ? __itt_domain_createW : 0)

#define __itt_string_handle_createA __itt_string_handle_create
#define __itt_string_handle_createA_ptr __itt_string_handle_create_ptr
ITTNOTIFY_WIDE(__itt_string_handle *, string_handle_createW, (const wchar_t *name))
#define __itt_string_handle_createW_ptr \
	(__itt_string_handle_create_ptr ? __itt_string_handle_createW : 0)

#define __itt_thread_set_nameA __itt_thread_set_name
#define __itt_thread_set_nameA_ptr __itt_thread_set_name_ptr
ITTNOTIFY_WIDE_VOID(thread_set_nameW, (const wchar_t *name))
#define __itt_thread_set_nameW_ptr (__itt_thread_set_name_ptr ? __itt_thread_set_nameW : 0)

#define __itt_thr_name_setA __itt_thr_name_set
#define __itt_thr_name_setA_ptr __itt_thr_name_set_ptr
ITTNOTIFY_WIDE(int, thr_name_setW, (const wchar_t *name, int length))
#define __itt_thr_name_setW_ptr (__itt_thr_name_set_ptr ? __itt_thr_name_setW : 0)

#define __itt_event_createA __itt_event_create
#define __itt_event_createA_ptr __itt_event_create_ptr
ITTNOTIFY_WIDE(__itt_event, event_createW, (const wchar_t *name, int length))
#define __itt_event_createW_ptr (__itt_event_create_ptr ? __itt_event_createW : 0)

#define __itt_metadata_str_addA __itt_metadata_str_add
#define __itt_metadata_str_addA_ptr __itt_metadata_str_add_ptr
ITTNOTIFY_WIDE_VOID(metadata_str_addW,
		    (const __itt_domain *domain, __itt_id id, __itt_string_handle *key,
		     const wchar_t *text, size_t length))
#define __itt_metadata_str_addW_ptr (__itt_metadata_str_add_ptr ? __itt_metadata_str_addW : 0)

#define __itt_metadata_str_add_with_scopeA __itt_metadata_str_add_with_scope
#define __itt_metadata_str_add_with_scopeA_ptr __itt_metadata_str_add_with_scope_ptr
ITTNOTIFY_WIDE_VOID(metadata_str_add_with_scopeW,
		    (const __itt_domain *domain, __itt_scope scope, __itt_string_handle *key,
		     const wchar_t *text, size_t length))
#define __itt_metadata_str_add_with_scopeW_ptr \
	(__itt_metadata_str_add_with_scope_ptr ? __itt_metadata_str_add_with_scopeW : 0)

#define __itt_counter_createA __itt_counter_create
#define __itt_counter_createA_ptr __itt_counter_create_ptr
ITTNOTIFY_WIDE(__itt_counter, counter_createW, (const wchar_t *name, const wchar_t *domain))
#define __itt_counter_createW_ptr (__itt_counter_create_ptr ? __itt_counter_createW : 0)

#define __itt_counter_create_typedA __itt_counter_create_typed
#define __itt_counter_create_typedA_ptr __itt_counter_create_typed_ptr
ITTNOTIFY_WIDE(__itt_counter, counter_create_typedW,
	       (const wchar_t *name, const wchar_t *domain, __itt_metadata_type type))
#define __itt_counter_create_typedW_ptr \
	(__itt_counter_create_typed_ptr ? __itt_counter_create_typedW : 0)

#define __itt_counter_createA_v3 __itt_counter_create_v3
#define __itt_counter_createA_v3_ptr __itt_counter_create_v3_ptr
ITTNOTIFY_WIDE(__itt_counter, counter_createW_v3,
	       (const __itt_domain *domain, const wchar_t *name, __itt_metadata_type type))
#define __itt_counter_createW_v3_ptr (__itt_counter_create_v3_ptr ? __itt_counter_createW_v3 : 0)

#define __itt_sync_createA __itt_sync_create
#define __itt_sync_createA_ptr __itt_sync_create_ptr
ITTNOTIFY_WIDE_VOID(sync_createW,
		    (void *address, const wchar_t *type, const wchar_t *name, int attribute))
#define __itt_sync_createW_ptr (__itt_sync_create_ptr ? __itt_sync_createW : 0)

#define __itt_sync_renameA __itt_sync_rename
#define __itt_sync_renameA_ptr __itt_sync_rename_ptr
ITTNOTIFY_WIDE_VOID(sync_renameW, (void *address, const wchar_t *name))
#define __itt_sync_renameW_ptr (__itt_sync_rename_ptr ? __itt_sync_renameW : 0)

#pragma GCC diagnostic pop

#ifdef __cplusplus
}
#endif

#endif
