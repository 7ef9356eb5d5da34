#include "record/sources/jvm/jvm_help.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "record/core/targets.h"
#include "record/launch/preload.h"
#include "record/sources/jvm/jvm_entry.h"
#include "record/sources/jvm/thread_help.h"
#include "sys/perf/switch_alarm.h"
#include "sys/seccomp.h"
#include "unwind/hotspot/flags.h"

/* We try again after a tenth of the time that a JVM has kept us waiting, within these bounds. */
#define SHORTEST_NAP_NS (500 * PI_US)
#define LONGEST_NAP_NS (50 * PI_MS)

/* A JVM that has used this much CPU time may have compiled some of the program. */
#define LATE_NS (100 * PI_MS)

/* A JVM that has used this much CPU time and is still not ready will never be. */
#define HOPELESS_NS (3 * PI_SECOND)

/* A collection takes longer than this, and wakes the VM thread several times. */
#define BELL_PAUSE_NS (3 * PI_MS)

#define DEEP_THREADS_NS (5 * PI_SECOND)

/* Of a new JVM, whose stacks are mended. */
#define FIRST_SAMPLES 32

/* The kernel's id of a process's CPU clock. */
#define CPU_CLOCK_OF(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

/* A message from the pump: libjvm is in a process, or with a tid, its VM thread has started. */
struct message {
	pid_t pid, tid;
	uint64_t time_ns;
};

/* A JVM that the thread is working on. */
struct starting {
	struct pi_process *process;
	uint64_t mapped_ns;
	bool has_layout;
	struct pi_jvm_entry entry;
};

struct warning {
	pid_t pid;
	char text[sizeof(struct pi_err) + 200];
};

struct pi_jvm_help {
	bool sets_flags, loads_helper;
	struct pi_err why_no_helper;
	char library[PATH_MAX], settings[PI_SETTINGS_TEXT_SIZE];

	/* Only the thread uses these. */
	struct pi_thread_handle thread;
	struct pi_modules modules;
	PI_VECTOR(struct starting) starting;
	PI_VECTOR(struct pi_switch_alarm) vm_threads;
	PI_VECTOR(struct pollfd) waits;
	uint64_t quiet_until_ns;

	/* Only the pump's listener uses these. */
	pid_t newest;
	unsigned newest_samples;

	int changed;	      /* an eventfd */
	pthread_mutex_t lock; /* for the fields below */
	bool ends;
	PI_VECTOR(struct message) messages;
	struct pi_map deep; /* by pid: until when we expect deep threads */
	PI_VECTOR(struct warning) warnings;
};

static void warn(struct pi_jvm_help *help, pid_t pid, const char *what, const char *why)
{
	struct warning warning = { pid, "" };

	snprintf(warning.text, sizeof(warning.text), "%s%s", what, why);
	pthread_mutex_lock(&help->lock);
	if (help->warnings.count < PI_NOTES_A_FILE)
		(void)pi_vector_push(&help->warnings, warning);
	pthread_mutex_unlock(&help->lock);
}

/* Returns false while libjvm is still being loaded. */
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
		warn(help, process->memory.pid,
		     "The recorder was held up while its JVM started, so the time of a method "
		     "that was inlined early may show in its caller.",
		     "");
	return true;
}

/* Returns false once there is nothing more to do for this JVM. */
static bool advance(struct pi_jvm_help *help, struct starting *jvm)
{
	pid_t pid = jvm->process->memory.pid;
	uint64_t cpu_ns = pi_clock_ns(CPU_CLOCK_OF(pid));
	/* A program may have run for long before it loaded libjvm. */
	uint64_t used_ns = PI_MIN(cpu_ns, pi_now() - jvm->mapped_ns);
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
		warn(help, pid,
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

/* Returns the time until the next try. */
static uint64_t advance_all(struct pi_jvm_help *help)
{
	uint64_t nap_ns = LONGEST_NAP_NS;
	size_t kept = 0;

	for (size_t i = 0; i < help->starting.count; i++) {
		struct starting *jvm = &help->starting.items[i];
		if (advance(help, jvm)) {
			nap_ns = PI_MIN(nap_ns, (pi_now() - jvm->mapped_ns) / 10);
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

static void take_in(struct pi_jvm_help *help, struct message message)
{
	struct pi_switch_alarm alarm;

	if (message.tid) {
		if (pi_switch_alarm_open(&alarm, message.tid) &&
		    !pi_vector_push(&help->vm_threads, alarm))
			pi_switch_alarm_close(&alarm);
		return;
	}
	for (size_t i = 0; i < help->starting.count; i++)
		if (help->starting.items[i].process->memory.pid == message.pid)
			return;

	struct starting jvm = { .process = pi_process_new(message.pid, &help->modules),
				.mapped_ns = message.time_ns };
	if (jvm.process && !pi_vector_push(&help->starting, jvm))
		pi_process_free(jvm.process);
}

/* Returns false when the thread is to end. Opening an alarm may take long, so the lock is not
 * held. */
static bool take_messages(struct pi_jvm_help *help)
{
	eventfd_t ignored;

	eventfd_read(help->changed, &ignored);
	for (;;) {
		pthread_mutex_lock(&help->lock);
		bool goes_on = !help->ends, has_message = help->messages.count > 0;
		struct message message = has_message ? help->messages.items[--help->messages.count]
						     : (struct message){ 0 };
		pthread_mutex_unlock(&help->lock);
		if (!goes_on || !has_message)
			return goes_on;
		take_in(help, message);
	}
}

/* The VM thread wakes for each collection, before any class is unloaded. */
static void wait_and_ring(struct pi_jvm_help *help, uint64_t nap_ns)
{
	uint64_t now = pi_now();
	bool quiet = now < help->quiet_until_ns;
	size_t count = quiet ? 0 : help->vm_threads.count;
	struct timespec nap =
		pi_timespec(quiet ? PI_MIN(nap_ns, help->quiet_until_ns - now) : nap_ns);

	if (!pi_vector_reserve(&help->waits, count + 1))
		return;

	struct pollfd *waits = help->waits.items;
	for (size_t i = 0; i <= count; i++)
		waits[i] =
			(struct pollfd){ i < count ? help->vm_threads.items[i].fd : help->changed,
					 POLLIN, 0 };
	ppoll(waits, count + 1, quiet || help->starting.count > 0 ? &nap : NULL, NULL);
	for (size_t i = count; i-- > 0;) {
		struct pi_switch_alarm *alarm = &help->vm_threads.items[i];
		if (waits[i].revents & POLLHUP) {
			pi_switch_alarm_close(alarm);
			*alarm = help->vm_threads.items[--help->vm_threads.count];
		} else if (waits[i].revents && help->quiet_until_ns <= now) {
			kill(getpid(), PI_BELL_SIGNAL);
			help->quiet_until_ns = pi_now() + BELL_PAUSE_NS;
		}
	}
}

static void *run(void *context)
{
	struct pi_jvm_help *help = context;

	pi_thread_take_precedence();
	while (take_messages(help))
		wait_and_ring(help, advance_all(help));
	return NULL;
}

static void pass_on(struct pi_jvm_help *help, struct message message)
{
	pthread_mutex_lock(&help->lock);
	if (pi_vector_push(&help->messages, message))
		eventfd_write(help->changed, 1);
	pthread_mutex_unlock(&help->lock);
}

void pi_jvm_help_note_deep_thread(struct pi_jvm_help *help, pid_t pid)
{
	pthread_mutex_lock(&help->lock);
	struct pi_map_slot *slot = pi_map_put(&help->deep, (uint64_t)pid);
	if (slot)
		slot->number = pi_now() + DEEP_THREADS_NS;
	pthread_mutex_unlock(&help->lock);
}

bool pi_jvm_help_expects_deep_threads(struct pi_jvm_help *help, pid_t pid)
{
	pthread_mutex_lock(&help->lock);
	const struct pi_map_slot *slot = pi_map_find(&help->deep, (uint64_t)pid);
	bool expects = slot && pi_now() < slot->number;
	if (slot && !expects)
		pi_map_remove(&help->deep, (uint64_t)pid);
	pthread_mutex_unlock(&help->lock);
	return expects;
}

/* The frame that creates the JVM can hold a page that is never touched, and is gone before our
 * first round. Reading the page maps zeros there, which lets the kernel's later copies pass. */
static void touch_beyond(pid_t pid, const struct pi_stack_piece *copy)
{
	uint8_t bytes[8 << 10];

	pi_memory_gather(&(struct pi_memory){ .pid = pid },
			 &(struct iovec){ (void *)(copy->address + copy->size), sizeof(bytes) }, 1,
			 bytes, sizeof(bytes));
}

static bool on_record(void *context, const struct pi_perf_record *record)
{
	struct pi_jvm_help *help = context;
	pid_t pid = (pid_t)record->pid;

	switch (record->type) {
	case PI_PERF_MAPPING:
		if (strcmp(strrchr(record->mapping.path, '/') ?: "", "/libjvm.so") != 0)
			return false;
		pass_on(help, (struct message){ pid, 0, record->time_ns });
		help->newest = pid;
		help->newest_samples = 0;
		return false;
	case PI_PERF_SAMPLE:
		if (pid != help->newest || record->tid == record->pid ||
		    record->sample.stack.pieces[0].size == 0)
			return false;
		touch_beyond(pid, record->sample.stack.pieces);
		if (++help->newest_samples == FIRST_SAMPLES)
			help->newest = 0;
		return false;
	case PI_PERF_NAME:
		if (strcmp(record->name, "VM Thread") == 0)
			pass_on(help, (struct message){ pid, (pid_t)record->tid, record->time_ns });
		return pi_is_carriers_name(record->name);
	case PI_PERF_FORK:
		return pi_jvm_help_expects_deep_threads(help, pid);
	default:
		return false;
	}
}

struct pi_pump_listener pi_jvm_help_listener(struct pi_jvm_help *help)
{
	return help && help->thread.runs ? (struct pi_pump_listener){ on_record, help }
					 : (struct pi_pump_listener){ 0 };
}

bool pi_jvm_help_sets_flags(const struct pi_jvm_help *help)
{
	return help && help->sets_flags;
}

void pi_jvm_help_report(struct pi_recording *recording)
{
	struct pi_jvm_help *help = recording->jvm_help;

	if (!help)
		return;
	pthread_mutex_lock(&help->lock);
	for (size_t i = 0; i < help->warnings.count; i++) {
		const struct warning *warning = &help->warnings.items[i];
		const struct pi_target *target =
			pi_map_get(&recording->targets, (uint64_t)warning->pid);
		pi_recording_note(recording, warning->pid, "Process %d (%s): %s%s", warning->pid,
				  target ? target->name : "java", warning->text,
				  strchr(warning->text, '\0')[-1] == '.' ? "" : ".");
	}
	help->warnings.count = 0;
	pthread_mutex_unlock(&help->lock);
}

void pi_jvm_help_free(struct pi_jvm_help *help)
{
	if (!help)
		return;
	pthread_mutex_lock(&help->lock);
	help->ends = true;
	eventfd_write(help->changed, 1);
	pthread_mutex_unlock(&help->lock);
	pi_thread_join(&help->thread);
	for (size_t i = 0; i < help->starting.count; i++)
		release(&help->starting.items[i]);
	pi_modules_release(&help->modules);
	free(help->starting.items);
	for (size_t i = 0; i < help->vm_threads.count; i++)
		pi_switch_alarm_close(&help->vm_threads.items[i]);
	free(help->vm_threads.items);
	free(help->waits.items);
	free(help->messages.items);
	pi_map_clear(&help->deep);
	pi_close(help->changed);
	free(help->warnings.items);
	free(help);
}

PI_DEFINE_CLEANUP(struct pi_jvm_help *, pi_jvm_help_free)

int pi_jvm_help_new(const struct pi_plan *plan, const struct pi_settings *settings,
		    struct pi_jvm_help **out, struct pi_err *err)
{
	PI_CLEANUP(pi_jvm_help_free) struct pi_jvm_help *help = calloc(1, sizeof(*help));
	struct pi_err ignored;

	if (!help)
		return pi_fail(err, ENOMEM, "out of memory");
	pthread_mutex_init(&help->lock, NULL);
	help->changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (help->changed < 0)
		return pi_fail(err, errno, "eventfd: %m");
	pi_settings_format(settings, help->settings);
	help->sets_flags = pi_seccomp_try(PI_CALLER_WRITER, &ignored) == 0;
	/* The agent of alloc and lock brings the helper along. */
	help->loads_helper = !pi_plan_has_jvm_events(plan);
	if (pi_preload_find_library(PI_SAMPLER_LIBRARY, help->library, &help->why_no_helper) == 0 &&
	    pi_seccomp_try(PI_CALLER_WRITER | PI_CALLER_TRACER | PI_CALLER_PRELOADED,
			   &help->why_no_helper) == 0)
		help->why_no_helper.msg[0] = '\0';

	int rc = pi_thread_start(&help->thread, "pinspect-jvms", run, help, err);
	if (rc == 0)
		*out = pi_take(help);
	return rc;
}
