/* log.h: turns the blocks that either engine reports into a recording. Not thread-safe. */
#ifndef PI_RECORD_ITRACE_LOG_H
#define PI_RECORD_ITRACE_LOG_H

#include "record/core/plan.h"
#include "record/itrace/counts.h"

#define PI_EVERY_CALL UINT64_MAX

struct pi_itrace_settings {
	const char *engine, *command;
	const char *window; /* trace only a call of this function; or NULL */
	uint64_t limit;	    /* of instructions; 0 for none */
	uint64_t call;	    /* which, from 1; or PI_EVERY_CALL. 0 is the first too. */
	uint32_t event;
	enum pi_command_policy commands;
	void (*on_note)(const char *text); /* or NULL */
};

/* One program in one process. It lasts as long as it has threads. */
struct pi_traced_process {
	struct pi_process *target;
	unsigned threads;
	int tick_signal; /* that the user chose for a sampler of ours in it, or 0 */
};

struct pi_traced_thread {
	struct pi_traced_process *process;
	pid_t pid, tid;
	struct pi_open_calls calls;
	size_t base; /* the calls that were open when the window opened */
	struct pi_counts_by_path counts;
	pi_steps steps;	       /* not yet written, */
	uint64_t instructions; /* and what they stand for */
	char name[16];
	bool named;
};

struct pi_itrace_log {
	struct pi_itrace_settings settings;
	struct pi_writer *writer;
	struct pi_modules modules;
	struct pi_blocks blocks;
	PI_VECTOR(struct pi_traced_thread *) threads;
	struct pi_traced_thread *in_window;
	uint64_t now_ns, instructions;
	uint64_t calls; /* of the window's function so far */
	bool window_opened;
	bool done; /* it takes no more: the window has closed, or the limit is reached */
	bool out_of_memory;
};

/* Borrows `fd` and the strings. NULL when memory is out. */
struct pi_itrace_log *pi_log_new(int fd, const struct pi_itrace_settings *settings);

/* Accepts NULL. */
void pi_log_free(struct pi_itrace_log *log);
PI_DEFINE_CLEANUP(struct pi_itrace_log *, pi_log_free)

/* `process` is that of another of its threads, or NULL. Returns NULL when memory is out. */
struct pi_traced_thread *pi_log_add_thread(struct pi_itrace_log *log,
					   struct pi_traced_process *process, pid_t pid, pid_t tid);
void pi_log_end_thread(struct pi_itrace_log *log, struct pi_traced_thread *thread);

/* Reads the mappings again. If one has code that cannot be traced safely, the log is done. */
void pi_log_read_maps(struct pi_itrace_log *log, struct pi_process *target);

/* What is known of the process's memory may be out of date from here on. */
void pi_log_reread_maps(struct pi_itrace_log *log, struct pi_traced_process *process);

/* The thread ran these blocks, whole. */
void pi_log_run(struct pi_itrace_log *log, struct pi_traced_thread *thread,
		struct pi_named_block *const *blocks, size_t count);

/* `step` is PI_FLOW_SIGNAL or PI_FLOW_RESUME. */
void pi_log_mark(struct pi_itrace_log *log, struct pi_traced_thread *thread, uint32_t step);

__attribute__((format(printf, 3, 4))) void pi_log_note(struct pi_itrace_log *log, pid_t pid,
						       const char *format, ...);

PI_MUST_CHECK int pi_log_flush(struct pi_itrace_log *log, struct pi_err *err);
PI_MUST_CHECK int pi_log_finish(struct pi_itrace_log *log, int wait_status, struct pi_err *err);

#endif
