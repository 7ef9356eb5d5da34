/* unsampled.h: feeds accounting.h with what the recorder learns, and records the time that it fills
 * in. */
#ifndef PI_RECORD_SOURCES_CPU_UNSAMPLED_H
#define PI_RECORD_SOURCES_CPU_UNSAMPLED_H

#include "record/sources/cpu/accounting.h"
#include "record/sources/offcpu/thread_table.h"

struct pi_unsampled {
	int event; /* the id of the event that samples CPU time, or -1 */
	struct pi_accounting accounting;
	struct pi_map throttled_since; /* by CPU + 1 */
	uint64_t last_round_ns;	       /* the time of the latest round */
	uint64_t presumed_lost_ns;     /* filled in before the kernel reported it */
	bool awaits_losses;
	bool has_total;
};

void pi_unsampled_init(struct pi_recorder *recorder);

/* Call it as soon as a sample is taken, since it may be held back before it is added. */
void pi_unsampled_take_sample(struct pi_recorder *recorder, const struct pi_record *sample);

/* Both take the samples and losses of any event. */
void pi_unsampled_add_sample(struct pi_recorder *recorder, const struct pi_record *sample);
void pi_unsampled_lose(struct pi_recorder *recorder, uint32_t event, uint64_t weight);

void pi_unsampled_on_record(struct pi_recorder *recorder, const struct pi_perf_record *record);

void pi_unsampled_end_round(struct pi_recorder *recorder);

/* Updates each target's account. Call it after their clocks were read and the rings then
 * drained. */
void pi_unsampled_count(struct pi_recorder *recorder);

/* Sets the CPU time of all recorded processes. Unless it is exact, it may be too low. */
void pi_unsampled_set_total(struct pi_recorder *recorder, uint64_t cpu_ns, bool is_exact);

/* Closes the account of a process that has ended, whose CPU time may rise to its threads' exit
 * counts. */
void pi_unsampled_close(struct pi_recorder *recorder, struct pi_target *target);

/* Updates the accounts, and adds samples for the time that was missed since the last call. */
void pi_unsampled_fill(struct pi_recorder *recorder, enum pi_flush_reason reason);

/* Both are false for a process whose fork we did not see. */
bool pi_unsampled_saw_exit(const struct pi_recorder *recorder, pid_t pid);
bool pi_unsampled_awaits_exit(const struct pi_recorder *recorder, pid_t pid);

/* Returns a marked frame of this name, or 0. */
uint32_t pi_unsampled_frame(struct pi_names *names, const char *name);

void pi_unsampled_release(struct pi_unsampled *unsampled);

#endif
