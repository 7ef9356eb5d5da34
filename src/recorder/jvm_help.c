#include "recorder/jvm_help.h"

#include <stdio.h>

#include "base/thread.h"
#include "recorder/jvm_entry.h"
#include "recorder/preload.h"
#include "recorder/subjects.h"
#include "target/hotspot/flags.h"
#include "target/hotspot/frames.h"
#include "target/seccomp.h"

/* We try again after a tenth of the time that a JVM has kept us waiting, within these bounds. */
#define SHORTEST_NAP_NS (500 * PI_US)
#define LONGEST_NAP_NS (50 * PI_MS)

/* A JVM that has used this much CPU time may have compiled some of the program. */
#define LATE_NS (100 * PI_MS)

/* One that has used this much and is still not ready will never be. */
#define HOPELESS_NS (3 * PI_SECOND)

/* The kernel's id of a process's CPU clock. */
#define CPU_CLOCK_OF(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

struct mapped {
	pid_t pid;
	uint64_t time_ns;
};

/* A JVM that the thread is working on. */
struct starting {
	struct pi_process *process;
	uint64_t heard_ns;
	bool has_layout;
	struct pi_jvm_entry entry;
};

struct watched {
	pid_t pid;
	uint64_t heap_variable, collections_offset;
	uint64_t counter; /* its address, once there is a heap */
	uint32_t collections;
	bool ran; /* since we last looked */
};

struct complaint {
	pid_t pid;
	char text[sizeof(struct pi_err) + 200];
};

struct pi_jvm_help {
	bool sets_flags, loads_helper;
	struct pi_err why_no_helper;
	char library[PATH_MAX], settings[PI_SETTINGS_TEXT_SIZE];

	/* The thread's own. */
	struct pi_thread_handle thread;
	struct pi_modules modules;
	PI_VECTOR(struct starting) starting;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	bool ends;
	PI_VECTOR(struct mapped) heard;
	PI_VECTOR(struct watched) watched;
	PI_VECTOR(struct complaint) complaints;
};

static void complain(struct pi_jvm_help *help, pid_t pid, const char *what, const char *why)
{
	struct complaint complaint = { pid, "" };

	snprintf(complaint.text, sizeof(complaint.text), "%s%s", what, why);
	pthread_mutex_lock(&help->lock);
	if (help->complaints.count < PI_NOTES_A_FILE)
		(void)pi_vector_push(&help->complaints, complaint);
	pthread_mutex_unlock(&help->lock);
}

/* False while libjvm is still being loaded. */
static bool prepare(struct pi_jvm_help *help, struct starting *jvm, uint64_t used_ns)
{
	struct pi_process *process = jvm->process;
	struct pi_layout layout;
	struct pi_err err;

	pi_process_read_maps(process, false);
	const struct pi_mapping *libjvm = pi_process_find_module(process, "/libjvm.so");
	if (!libjvm ||
	    pi_layout_read(&process->memory, libjvm->module->elf, libjvm->bias, &layout, &err) < 0)
		return false;

	enum pi_flag_result result =
		help->sets_flags ? pi_hotspot_describe_all_code(&process->memory, &layout)
				 : PI_FLAG_CHOSEN;
	if (result == PI_FLAG_UNREACHABLE)
		return false;
	if (result == PI_FLAG_SET && used_ns > LATE_NS)
		complain(help, process->memory.pid,
			 "The recorder was held up while its JVM started, so the time of a method "
			 "that was inlined early may show in its caller.",
			 "");
	pthread_mutex_lock(&help->lock);
	if (layout.heap != PI_ABSENT && layout.heap_collections != PI_ABSENT)
		(void)pi_vector_push(&help->watched,
				     (struct watched){ process->memory.pid, layout.heap,
						       layout.heap_collections, 0, 0, false });
	pthread_mutex_unlock(&help->lock);
	return true;
}

/* False once there is nothing more to do for it. */
static bool advance(struct pi_jvm_help *help, struct starting *jvm)
{
	pid_t pid = jvm->process->memory.pid;
	uint64_t cpu_ns = pi_clock_ns(CPU_CLOCK_OF(pid));
	/* A program may have run for long before it loaded libjvm. */
	uint64_t used_ns = PI_MIN(cpu_ns, pi_now() - jvm->heard_ns);
	struct pi_err err = help->why_no_helper;

	if (cpu_ns == 0 || jvm->process->memory.error)
		return false;
	pi_memory_forget(&jvm->process->memory);
	jvm->has_layout = jvm->has_layout || prepare(help, jvm, used_ns);
	if (!jvm->has_layout)
		return used_ns < HOPELESS_NS;
	if (!help->loads_helper)
		return false;

	int rc = err.msg[0] ? -ENOTSUP
			    : pi_jvm_entry_advance(&jvm->entry, jvm->process, help->library,
						   help->settings, &err);
	if (rc == -EAGAIN && used_ns < HOPELESS_NS)
		return true;
	if (rc < 0 && rc != -ESRCH && pi_clock_ns(CPU_CLOCK_OF(pid)))
		complain(help, pid,
			 "Its JVM could not be helped, so stacks that are deep or of virtual "
			 "threads "
			 "may be truncated, and its last methods may lack names: ",
			 err.msg);
	return false;
}

static void release(struct starting *jvm)
{
	pi_jvm_entry_release(&jvm->entry);
	pi_process_free(jvm->process);
}

/* Gives the time until the next try. */
static uint64_t advance_all(struct pi_jvm_help *help)
{
	uint64_t nap_ns = LONGEST_NAP_NS;
	size_t kept = 0;

	for (size_t i = 0; i < help->starting.count; i++) {
		struct starting *jvm = &help->starting.items[i];
		if (advance(help, jvm)) {
			nap_ns = PI_MIN(nap_ns, (pi_now() - jvm->heard_ns) / 10);
			help->starting.items[kept++] = *jvm;
		} else {
			release(jvm);
		}
	}
	help->starting.count = kept;
	if (kept == 0)
		pi_modules_tidy(&help->modules);
	return PI_MAX(nap_ns, SHORTEST_NAP_NS);
}

static void take_in(struct pi_jvm_help *help, struct mapped mapped)
{
	pid_t pid = mapped.pid;

	for (size_t i = 0; i < help->starting.count; i++)
		if (help->starting.items[i].process->memory.pid == pid)
			return;

	struct starting jvm = { .process = pi_process_new(pid, &help->modules),
				.heard_ns = mapped.time_ns };
	if (jvm.process && !pi_vector_push(&help->starting, jvm))
		pi_process_free(jvm.process);
}

static void *run(void *context)
{
	struct pi_jvm_help *help = context;

	pi_thread_wake_promptly();
	pthread_mutex_lock(&help->lock);
	while (!help->ends) {
		while (help->heard.count > 0)
			take_in(help, help->heard.items[--help->heard.count]);
		pthread_mutex_unlock(&help->lock);
		struct timespec until = pi_timespec(advance_all(help) + pi_now());
		pthread_mutex_lock(&help->lock);
		if (help->ends || help->heard.count > 0)
			continue;
		if (help->starting.count > 0)
			pthread_cond_timedwait(&help->changed, &help->lock, &until);
		else
			pthread_cond_wait(&help->changed, &help->lock);
	}
	pthread_mutex_unlock(&help->lock);
	return NULL;
}

static bool is_libjvm(const char *path)
{
	return strcmp(strrchr(path, '/') ?: "", "/libjvm.so") == 0;
}

static bool on_record(void *context, const struct pi_perf_record *record)
{
	struct pi_jvm_help *help = context;
	bool is_watched = false;

	pthread_mutex_lock(&help->lock);
	for (size_t i = 0; i < help->watched.count && !is_watched; i++) {
		struct watched *jvm = &help->watched.items[i];
		is_watched = jvm->pid == (pid_t)record->pid;
		jvm->ran |= is_watched;
		if (is_watched && (record->type == PI_PERF_EXEC ||
				   (record->type == PI_PERF_EXIT && record->tid == record->pid)))
			*jvm = help->watched.items[--help->watched.count];
	}
	if (!is_watched && record->type == PI_PERF_MAPPING && is_libjvm(record->mapping.path) &&
	    pi_vector_push(&help->heard, (struct mapped){ (pid_t)record->pid, record->time_ns }))
		pthread_cond_signal(&help->changed);
	pthread_mutex_unlock(&help->lock);
	return is_watched && record->type == PI_PERF_NAME && pi_is_carriers_name(record->name);
}

static bool began_collecting(struct watched *jvm)
{
	struct pi_memory memory = { .pid = jvm->pid };
	uint32_t before = jvm->collections;
	uint64_t heap = 0;

	if (!jvm->counter &&
	    pi_memory_gather(&memory, &(struct iovec){ (void *)jvm->heap_variable, sizeof(heap) },
			     1, &heap, sizeof(heap)) &&
	    heap)
		jvm->counter = heap + jvm->collections_offset;
	if (jvm->counter)
		pi_memory_gather(&memory, &(struct iovec){ (void *)jvm->counter, sizeof(before) },
				 1, &jvm->collections, sizeof(before));
	return jvm->collections != before;
}

static bool on_samples(void *context)
{
	struct pi_jvm_help *help = context;
	bool collects = false;

	pthread_mutex_lock(&help->lock);
	for (size_t i = 0; i < help->watched.count; i++) {
		struct watched *jvm = &help->watched.items[i];
		collects |= jvm->ran && began_collecting(jvm);
		jvm->ran = false;
	}
	pthread_mutex_unlock(&help->lock);
	return collects;
}

struct pi_pump_listener pi_jvm_help_listener(struct pi_jvm_help *help)
{
	return help && help->thread.runs ? (struct pi_pump_listener){ on_record, on_samples, help }
					 : (struct pi_pump_listener){ 0 };
}

bool pi_jvm_help_sets_flags(const struct pi_jvm_help *help)
{
	return help && help->sets_flags;
}

void pi_jvm_help_report(struct pi_recorder *recorder)
{
	struct pi_jvm_help *help = recorder->jvm_help;

	if (!help)
		return;
	pthread_mutex_lock(&help->lock);
	for (size_t i = 0; i < help->complaints.count; i++) {
		const struct complaint *complaint = &help->complaints.items[i];
		const struct pi_subject *subject =
			pi_map_get(&recorder->subjects, (uint64_t)complaint->pid);
		pi_recorder_note(recorder, complaint->pid, "Process %d (%s): %s%s", complaint->pid,
				 subject ? subject->name : "java", complaint->text,
				 strchr(complaint->text, '\0')[-1] == '.' ? "" : ".");
	}
	help->complaints.count = 0;
	pthread_mutex_unlock(&help->lock);
}

void pi_jvm_help_free(struct pi_jvm_help *help)
{
	if (!help)
		return;
	pthread_mutex_lock(&help->lock);
	help->ends = true;
	pthread_cond_signal(&help->changed);
	pthread_mutex_unlock(&help->lock);
	pi_thread_join(&help->thread);
	for (size_t i = 0; i < help->starting.count; i++)
		release(&help->starting.items[i]);
	pi_modules_release(&help->modules);
	free(help->starting.items);
	free(help->heard.items);
	free(help->watched.items);
	free(help->complaints.items);
	free(help);
}

PI_DEFINE_CLEANUP(struct pi_jvm_help *, pi_jvm_help_free)

int pi_jvm_help_new(const struct pi_plan *plan, const struct pi_settings *settings,
		    struct pi_jvm_help **out, struct pi_err *err)
{
	PI_CLEANUP(pi_jvm_help_free) struct pi_jvm_help *help = calloc(1, sizeof(*help));
	pthread_condattr_t monotonic;
	struct pi_err ignored;

	if (!help)
		return pi_fail(err, ENOMEM, "out of memory");
	pthread_mutex_init(&help->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&help->changed, &monotonic);
	pi_settings_format(settings, help->settings);
	help->sets_flags = pi_seccomp_try(PI_CALLER_WRITER, &ignored) == 0;
	/* The agent of alloc and lock brings the helper along. */
	help->loads_helper = !pi_plan_has_jvm_events(plan);
	if (pi_preload_find_library(PI_SAMPLER_LIBRARY, help->library, &help->why_no_helper) == 0 &&
	    pi_seccomp_try(PI_CALLER_WRITER | PI_CALLER_TRACER | PI_CALLER_PRELOADED,
			   &help->why_no_helper) == 0)
		help->why_no_helper.msg[0] = '\0';

	/* All of it serves Java frames. */
	int rc = pi_frames_supported(&ignored) == 0
			 ? pi_thread_start(&help->thread, "pinspect-jvms", run, help, err)
			 : 0;
	if (rc == 0)
		*out = pi_take(help);
	return rc;
}
