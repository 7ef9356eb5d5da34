/* unsampled.h: feeds accounting.h with what the recorder learns, and records the time that it fills
 * in. */
#ifndef PI_RECORD_SOURCES_CPU_UNSAMPLED_H
#define PI_RECORD_SOURCES_CPU_UNSAMPLED_H

#include "record/core/source.h"
#include "record/sources/cpu/accounting.h"

struct pi_unsampled {
	struct pi_recording *recording;
	int event; /* the id of the event that samples CPU time, or -1 */
	struct pi_accounting accounting;
	struct pi_map throttled_since; /* by CPU + 1 */
	uint64_t last_round_ns;	       /* the time of the latest round */
	uint64_t presumed_lost_ns;     /* filled in before the kernel reported it */
	bool awaits_losses;
	bool has_total;
};

void pi_unsampled_init(struct pi_unsampled *unsampled, struct pi_recording *recording);

/* Call it as soon as a sample is taken, since it may be held back before it is added. It loses
 * the weight that has been filled in for it. */
void pi_unsampled_take_sample(struct pi_unsampled *unsampled, struct pi_record *sample);

/* Both take the samples and losses of any event. */
void pi_unsampled_add_sample(struct pi_unsampled *unsampled, const struct pi_record *sample);
void pi_unsampled_lose(struct pi_unsampled *unsampled, uint32_t event, uint64_t weight);

void pi_unsampled_on_record(struct pi_unsampled *unsampled, const struct pi_perf_record *record);

void pi_unsampled_end_round(struct pi_unsampled *unsampled);

/* Updates each target's account. Call it after their clocks were read and the rings then
 * drained. */
void pi_unsampled_count(struct pi_unsampled *unsampled);

/* Sets the CPU time of all recorded processes. Unless it is exact, it may be too low. */
void pi_unsampled_set_total(struct pi_unsampled *unsampled, uint64_t cpu_ns, bool is_exact);

/* Closes the account of a process that has ended, whose CPU time may rise to its threads' exit
 * counts. */
void pi_unsampled_close(struct pi_unsampled *unsampled, struct pi_target *target);

/* Updates the accounts, and adds samples for the time that was missed since the last call. */
void pi_unsampled_fill(struct pi_unsampled *unsampled, enum pi_flush_reason reason);

/* Both are false for a process whose fork we did not see. */
bool pi_unsampled_saw_exit(const struct pi_unsampled *unsampled, pid_t pid);
bool pi_unsampled_awaits_exit(const struct pi_unsampled *unsampled, pid_t pid);

/* Returns a marked frame of this name, or 0. */
uint32_t pi_unsampled_frame(struct pi_names *names, const char *name);

void pi_unsampled_release(struct pi_unsampled *unsampled);

#endif
