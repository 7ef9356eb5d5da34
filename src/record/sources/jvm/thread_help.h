/*
 * thread_help.h: has a JVM's helper (agent/sampler/helper.h) sample the threads for which the
 * kernel's copy falls short: those with deep stacks, and the carriers of virtual threads.
 *
 * Such a thread gets perf events of ours that signal it, in user mode only, so that no system call
 * is cut short. They end with the recorder, and as soon as the thread has no more need of them.
 */
#ifndef PI_RECORD_SOURCES_JVM_THREAD_HELP_H
#define PI_RECORD_SOURCES_JVM_THREAD_HELP_H

#include "base/map.h"
#include "sys/perf/rings.h"

struct pi_recording;
struct pi_target;

/* Set `recording` in a zeroed struct. */
struct pi_thread_help {
	struct pi_recording *recording;
	struct pi_map threads; /* by tid */
};

/* Starts helping a thread whose kernel copy fell short. Does nothing unless its JVM has the
 * helper. */
void pi_thread_help_begin(struct pi_thread_help *help, struct pi_target *target, uint32_t tid);

/* Takes any of the kernel's records, in the order of time. */
void pi_thread_help_on_record(struct pi_thread_help *help, struct pi_target *target,
			      const struct pi_perf_record *record);

/* Whether the helper's samples stand for the thread's user mode at the time of this one. */
bool pi_thread_help_covers(const struct pi_thread_help *help, const struct pi_perf_record *sample);

/* Whether the helper's signal may have come by then. That is so for a little longer at both ends.
 */
bool pi_thread_help_signals(const struct pi_thread_help *help, const struct pi_perf_record *sample);

/* Takes the stack of each sample that an agent has sent. */
void pi_thread_help_count(struct pi_thread_help *help, uint32_t tid, const struct pi_stack *stack);

void pi_thread_help_end_round(struct pi_thread_help *help);
void pi_thread_help_release(struct pi_thread_help *help);

/* Whether a thread of this name is likely to carry virtual threads. */
bool pi_is_carriers_name(const char *name);

#endif
