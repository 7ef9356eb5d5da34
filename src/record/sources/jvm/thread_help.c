#include "record/sources/jvm/thread_help.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "record/attach/hotspot/peer.h"
#include "record/core/targets.h"
#include "record/sources/jvm/continuations.h"
#include "record/sources/jvm/jvm_help.h"
#include "sys/perf/decode.h"
#include "sys/procfs.h"
#include "sys/seccomp.h"

/* Help ends after this many samples in a row that did not need it; sooner if none ever did. */
#define TRIAL_SAMPLES 100
#define SPARE_SAMPLES 2000

/* A stack this deep may soon outgrow the kernel's copy. */
#define DEEP_STACK ((size_t)48 << 10)

/* A thread that cannot be helped is not asked about again for this long. */
#define RETRY_NS (100 * PI_MS)

struct thread {
	pid_t pid;
	int events[PI_MAX_SOURCES];
	size_t event_count;
	uint64_t from_ns, until_ns; /* the time that the helper covers */
	uint64_t signals_from_ns;   /* or 0 */
	uint64_t forget_ns;
	unsigned samples_left;
};

bool pi_is_carriers_name(const char *name)
{
	static const char scheduler[] = "ForkJoinPool-";

	return strncmp(name, scheduler, strlen(scheduler)) == 0;
}

static void stop(struct thread *thread)
{
	if (thread->until_ns != UINT64_MAX)
		return;
	while (thread->event_count > 0)
		close(thread->events[--thread->event_count]);
	thread->forget_ns = thread->until_ns = pi_now();
}

void pi_thread_help_release(struct pi_thread_help *help)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&help->threads, slot));) {
		stop(slot->pointer);
		free(slot->pointer);
	}
	pi_map_clear(&help->threads);
}

/* A signal names the descriptor that asked for it, so that number tells the sources apart. */
static int renumber(int fd, size_t index, size_t count)
{
	while (fd >= 0 && (size_t)fd % count != index) {
		int next = fcntl(fd, F_DUPFD_CLOEXEC, fd + 1);
		close(fd);
		fd = next;
	}
	return fd;
}

static int open_event(const struct pi_settings *settings, size_t index, pid_t tid, int signal)
{
	const struct pi_source *source = &settings->sources[index];
	struct perf_event_attr attr = {
		.type = (uint32_t)source->perf_type,
		.config = source->perf_config,
		.sample_period = source->interval,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.remove_on_exec = 1, /* the next program would die of the signal */
	};

	/* The period keeps step neither with the kernel's own samples nor with the program's
	 * timers. */
	if (pi_source_is_cpu_time(source))
		attr.sample_period -= source->interval / 307;
	int fd = pi_perf_open(&attr, tid, -1, 0);
	if (fd == -EINVAL) { /* before Linux 5.13 */
		attr.remove_on_exec = 0;
		fd = pi_perf_open(&attr, tid, -1, 0);
	}
	fd = renumber(fd, index, settings->source_count);
	if (fd >= 0 && (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) < 0 ||
			fcntl(fd, F_SETSIG, signal) < 0 || fcntl(fd, F_SETFL, O_ASYNC) < 0)) {
		close(fd);
		return -1;
	}
	return fd;
}

/* A filter added since the JVM started could kill the thread for the handler's system calls. */
static bool takes_signal(pid_t pid, pid_t tid, int signal)
{
	char status[16384];

	if (pi_procfs_read(status, sizeof(status), "/proc/%d/task/%d/status", pid, tid) <= 0)
		return false;

	/* Java code needs SIGSEGV, so a carrier blocks it only for a moment, in
	 * pthread_create(). */
	bool is_brief = pi_is_carriers_name(status + strlen("Name:\t")) &&
			pi_status_has_signal(status, "SigBlk", SIGSEGV);
	return pi_status_has_signal(status, "SigCgt", signal) &&
	       (is_brief || !pi_status_has_signal(status, "SigBlk", signal)) &&
	       pi_seccomp_is_as_ours(pid, tid);
}

static void start(const struct pi_settings *settings, struct thread *thread, pid_t tid, int signal)
{
	thread->until_ns = UINT64_MAX;
	for (int fd; thread->event_count < settings->source_count &&
		     (fd = open_event(settings, thread->event_count, tid, signal)) >= 0;)
		thread->events[thread->event_count++] = fd;
	if (thread->event_count < settings->source_count)
		stop(thread);
	thread->signals_from_ns = thread->event_count ? pi_now() : 0;
	for (size_t i = 0; i < thread->event_count; i++)
		ioctl(thread->events[i], PERF_EVENT_IOC_ENABLE, 0);
	thread->from_ns = pi_now();
}

void pi_thread_help_begin(struct pi_thread_help *help, struct pi_target *target, uint32_t tid)
{
	struct pi_map *threads = &help->threads;
	int signal = target->link ? (int)target->link->pool->helper_signal : 0;

	if (signal <= 0 || signal >= SIGRTMIN || signal == SIGKILL || signal == SIGSTOP ||
	    !pi_plan_helps_jvms(&help->recording->plan) || pi_map_find(threads, tid))
		return;

	struct thread *thread = malloc(sizeof(*thread));
	struct pi_map_slot *slot = thread ? pi_map_put(threads, tid) : NULL;
	if (!slot) {
		free(thread);
		return;
	}
	slot->pointer = thread;
	*thread = (struct thread){ .pid = target->pid, .samples_left = TRIAL_SAMPLES };
	pi_link_offer_offsets(target->link, target->process);
	if (takes_signal(target->pid, (pid_t)tid, signal))
		start(&help->recording->settings, thread, (pid_t)tid, signal);
	thread->forget_ns = thread->event_count ? UINT64_MAX : pi_now() + RETRY_NS;
}

void pi_thread_help_on_record(struct pi_thread_help *help, struct pi_target *target,
			      const struct pi_perf_record *record)
{
	struct thread *thread = pi_map_get(&help->threads, record->tid);

	if (thread && (record->type == PI_PERF_EXIT || record->type == PI_PERF_EXEC))
		stop(thread);
	/* A JVM that has had a thread with a deep stack is likely to start more. */
	if (record->type == PI_PERF_FORK && help->recording->jvm_help &&
	    pi_jvm_help_expects_deep_threads(help->recording->jvm_help, target->pid))
		pi_thread_help_begin(help, target, record->tid);
	/* Help must begin before the first sample, whose frames in the heap cannot be read
	 * later. */
	if (record->type == PI_PERF_NAME && target->link && pi_is_carriers_name(record->name)) {
		struct pi_process *process = pi_target_process(help->recording, target);
		pi_process_find_runtime(process);
		pi_link_offer_offsets(target->link, process);
		if (target->link->pool->has_offsets)
			pi_thread_help_begin(help, target, record->tid);
	}
}

static bool is_of_helped_event(const struct pi_thread_help *help,
			       const struct pi_perf_record *sample)
{
	for (size_t i = 0; i < help->recording->settings.source_count; i++)
		if (help->recording->settings.sources[i].event == sample->tag)
			return true;
	return false;
}

bool pi_thread_help_covers(const struct pi_thread_help *help, const struct pi_perf_record *sample)
{
	const struct thread *thread = pi_map_get(&help->threads, sample->tid);

	return thread && sample->time_ns >= thread->from_ns && sample->time_ns < thread->until_ns &&
	       is_of_helped_event(help, sample);
}

bool pi_thread_help_signals(const struct pi_thread_help *help, const struct pi_perf_record *sample)
{
	const struct thread *thread = pi_map_get(&help->threads, sample->tid);

	return thread && thread->signals_from_ns && sample->time_ns >= thread->signals_from_ns &&
	       is_of_helped_event(help, sample);
}

void pi_thread_help_count(struct pi_thread_help *help, uint32_t tid, const struct pi_stack *stack)
{
	struct thread *thread = pi_map_get(&help->threads, tid);

	if (!thread)
		return;
	if (stack->pieces[0].size > PI_PERF_STACK_SIZE)
		pi_jvm_help_note_deep_thread(help->recording->jvm_help, thread->pid);
	if (stack->frozen.chunks > 0 || stack->pieces[0].size > DEEP_STACK || stack->pieces[1].size)
		thread->samples_left = SPARE_SAMPLES;
	else if (thread->samples_left > 0)
		thread->samples_left--;
}

void pi_thread_help_end_round(struct pi_thread_help *help)
{
	struct pi_map *threads = &help->threads;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(threads, slot));) {
		/* Removing moves a later entry into this slot, so the slot is checked again. */
		while (slot->key &&
		       ((struct thread *)slot->pointer)->forget_ns < help->recording->round_ns) {
			free(slot->pointer);
			pi_map_remove(threads, slot->key);
		}
		struct thread *thread = slot->key ? slot->pointer : NULL;
		const struct pi_target *target =
			thread ? pi_map_get(&help->recording->targets, (uint64_t)thread->pid)
			       : NULL;
		if (thread && (thread->samples_left == 0 || !target || !target->link))
			stop(thread);
	}
}
