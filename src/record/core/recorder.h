/* recorder.h: drains what the processes and the kernel have captured into a recording. */
#ifndef PI_RECORD_CORE_RECORDER_H
#define PI_RECORD_CORE_RECORDER_H

#include "record/core/recording.h"
#include "sys/program.h"

struct pi_recorder;

/* Borrows `fd`, and writes nothing to it before the first flush. */
PI_MUST_CHECK int pi_recorder_new(const struct pi_plan *plan, int fd, struct pi_recorder **out,
				  struct pi_err *err);

/* Ends all sampling. Accepts NULL. */
void pi_recorder_free(struct pi_recorder *recorder);

struct pi_recording *pi_recorder_recording(struct pi_recorder *recorder);

/* Changes our own environment so that a command of this kind can be recorded. */
PI_MUST_CHECK int pi_recorder_set_environment(struct pi_recorder *recorder,
					      enum pi_program_kind program, struct pi_err *err);

/* Drops the kernel's records of a process until it calls exec(), since it still runs our code. */
void pi_recorder_await_exec(struct pi_recorder *recorder, pid_t pid);

/* Adds the first records. No record will be older than `start_ns`. */
void pi_recorder_begin(struct pi_recorder *recorder, const char *command, uint64_t start_ns);

/* Takes in the processes that have announced themselves. */
void pi_recorder_accept(struct pi_recorder *recorder);

/* Does a round: unwinds, symbolizes and adds all samples that wait. */
void pi_recorder_drain(struct pi_recorder *recorder);

/* Shows the kernel's records of the current round. */
void pi_recorder_visit_round(const struct pi_recorder *recorder,
			     void (*visit)(void *context, const struct pi_perf_record *record),
			     void *context);

/* Drains, accounts for CPU time, and writes everything out. */
PI_MUST_CHECK int pi_recorder_flush(struct pi_recorder *recorder, struct pi_err *err);

/* Completes the file. `cpu_ns` is the CPU time of all children that have been waited for; when
 * attached, of all that was recorded, or 0. */
PI_MUST_CHECK int pi_recorder_finish(struct pi_recorder *recorder, int wait_status, uint64_t cpu_ns,
				     struct pi_err *err);

/* Completes the file, though the recording will go on. `cpu_ns` is as above, but for a command it
 * includes the children that its processes have waited for. */
PI_MUST_CHECK int pi_recorder_end_file(struct pi_recorder *recorder, uint64_t cpu_ns,
				       struct pi_err *err);

/* Begins the next file, after pi_recorder_end_file(). Borrows `fd`. */
void pi_recorder_begin_file(struct pi_recorder *recorder, int fd);

#endif
