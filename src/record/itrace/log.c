#include "record/itrace/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "protocol/settings.h"
#include "sys/command_line.h"
#include "sys/procfs.h"
#include "sys/task.h"
#include "unwind/elf/elf.h"

/* A thread with more starts its counts afresh. */
#define MOST_CELLS (1u << 20)

#define ENVIRONMENT_SIZE (1 << 20)

static void add(struct pi_itrace_log *log, struct pi_record record)
{
	record.time_ns = log->now_ns;
	pi_writer_add(log->writer, &record);
}

static void run_out_of_memory(struct pi_itrace_log *log)
{
	log->out_of_memory = log->done = true;
}

struct pi_itrace_log *pi_log_new(int fd, const struct pi_itrace_settings *settings)
{
	PI_CLEANUP(pi_log_free) struct pi_itrace_log *log = calloc(1, sizeof(*log));
	struct utsname system = { 0 };

	if (!log || !(log->modules.names = log->blocks.names = pi_names_new()) ||
	    !(log->writer = pi_writer_new(fd, log->blocks.names)))
		return NULL;
	log->settings = *settings;
	log->blocks.window = settings->window;
	log->now_ns = pi_now();
	uname(&system);
	add(log, (struct pi_record){
			 PI_RECORD_SESSION,
			 .session = { pi_clock_ns(CLOCK_REALTIME), settings->command,
				      system.nodename, system.release, PI_VERSION,
				      (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
				      .full_commands = settings->commands == PI_COMMANDS_FULL } });
	add(log,
	    (struct pi_record){ PI_RECORD_EVENT,
				.event = { settings->event, PI_UNIT_COUNT, .user_only = true,
					   .interval = 1, PI_ITRACE_EVENT, settings->engine } });
	return pi_take(log);
}

static void free_thread(struct pi_traced_thread *thread)
{
	if (thread->process && --thread->process->threads == 0) {
		pi_process_free(thread->process->target);
		free(thread->process);
	}
	pi_counts_clear(&thread->counts);
	free(thread->calls.open.items);
	free(thread->steps.items);
	free(thread);
}

void pi_log_free(struct pi_itrace_log *log)
{
	if (!log)
		return;
	for (size_t i = 0; i < log->threads.count; i++)
		free_thread(log->threads.items[i]);
	free(log->threads.items);
	pi_writer_free(log->writer);
	pi_modules_release(&log->modules);
	pi_blocks_clear(&log->blocks);
	pi_names_free(log->blocks.names);
	free(log);
}

void pi_log_note(struct pi_itrace_log *log, pid_t pid, const char *format, ...)
{
	char text[1200];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	add(log, (struct pi_record){ PI_RECORD_NOTE, .pid = (uint32_t)pid, .note = { text } });
	if (log->settings.on_note)
		log->settings.on_note(text);
}

static int find_tick_signal(pid_t pid)
{
	static const char key[] = PI_SETTINGS_VARIABLE "=";
	PI_CLEANUP(free) char *text = malloc(ENVIRONMENT_SIZE);
	ssize_t size = text ? pi_procfs_read(text, ENVIRONMENT_SIZE, "/proc/%d/environ", pid) : 0;
	struct pi_settings settings;

	for (ssize_t at = 0; at < size; at += (ssize_t)strlen(text + at) + 1)
		if (strncmp(text + at, key, strlen(key)) == 0 &&
		    pi_settings_parse(text + at + strlen(key), &settings))
			return (int)settings.signal;
	return 0;
}

void pi_log_read_maps(struct pi_itrace_log *log, struct pi_process *target)
{
	pi_process_read_maps(target, false);
	/* Linux restarts no sequence in translated code, and every one that is stepped. */
	for (size_t i = 0; i < target->mappings.count && !log->done; i++) {
		const struct pi_loaded_module *module = target->mappings.items[i].module;
		if (module && module->elf && pi_elf_has_rseq(module->elf)) {
			pi_log_note(log, 0,
				    "The trace ends early: %s has restartable sequences (rseq), "
				    "which tracing would break.",
				    module->path);
			log->done = true;
		}
	}
}

static struct pi_traced_process *add_process(struct pi_itrace_log *log, pid_t pid)
{
	PI_CLEANUP(free) struct pi_traced_process *process = calloc(1, sizeof(*process));
	struct pi_task_status status = { .name = "" };
	char command[PI_COMMAND_LINE_SIZE];

	if (!process || !(process->target = pi_process_new(pid, &log->modules)))
		return NULL;
	pi_log_read_maps(log, process->target);
	process->tick_signal = find_tick_signal(pid);
	pi_task_status(pid, pid, &status);
	pi_command_line_of(pid, log->settings.commands, command);
	add(log, (struct pi_record){
			 PI_RECORD_PROCESS, .pid = (uint32_t)pid,
			 .process = { (uint32_t)pi_task_parent(pid), status.name, command } });
	return pi_take(process);
}

static struct pi_record record_of(const struct pi_itrace_log *log,
				  const struct pi_traced_thread *thread, enum pi_record_type type)
{
	return (struct pi_record){ type, log->now_ns, (uint32_t)thread->pid, (uint32_t)thread->tid,
				   .sample = { 0 } };
}

static void read_name(struct pi_traced_thread *thread)
{
	struct pi_task_status status;

	if (!pi_task_status(thread->pid, thread->tid, &status) ||
	    strcmp(status.name, thread->name) == 0)
		return;
	memcpy(thread->name, status.name, sizeof(thread->name));
	thread->named = false;
}

struct pi_traced_thread *pi_log_add_thread(struct pi_itrace_log *log,
					   struct pi_traced_process *process, pid_t pid, pid_t tid)
{
	struct pi_traced_thread *thread = calloc(1, sizeof(*thread));

	log->now_ns = pi_now();
	if (!thread || !pi_vector_reserve(&log->threads, log->threads.count + 1) ||
	    !(thread->process = process ?: add_process(log, pid))) {
		free(thread);
		run_out_of_memory(log);
		return NULL;
	}
	thread->process->threads++;
	thread->pid = pid;
	thread->tid = tid;
	read_name(thread);
	return log->threads.items[log->threads.count++] = thread;
}

void pi_log_reread_maps(struct pi_itrace_log *log, struct pi_traced_process *process)
{
	pi_process_begin_round(process->target, log->now_ns = pi_now());
	process->target->may_read_maps = true;
}

static void write_steps(struct pi_itrace_log *log, struct pi_traced_thread *thread)
{
	struct pi_record record = record_of(log, thread, PI_RECORD_THREAD);

	if (thread->steps.count == 0)
		return;
	read_name(thread);
	record.thread.name = thread->name;
	if (!thread->named)
		add(log, record);
	thread->named = true;

	record.type = PI_RECORD_FLOW;
	record.flow.instructions = thread->instructions;
	if (pi_branch_encode(&log->blocks.codec, &thread->steps, &record.flow))
		add(log, record);
	else
		run_out_of_memory(log);
	thread->steps.count = 0;
	thread->instructions = 0;
}

static void write_thread(struct pi_itrace_log *log, struct pi_traced_thread *thread)
{
	struct pi_record model = record_of(log, thread, PI_RECORD_SAMPLE);
	char *note = thread->process->target->note;

	write_steps(log, thread);
	model.sample.event = log->settings.event;
	if (!pi_counts_write(&thread->counts, log->writer, &model))
		run_out_of_memory(log);
	if (note[0])
		pi_log_note(log, thread->pid, "%s", note);
	note[0] = '\0';
}

void pi_log_end_thread(struct pi_itrace_log *log, struct pi_traced_thread *thread)
{
	size_t i = 0;

	log->now_ns = pi_now();
	write_thread(log, thread);
	if (log->in_window == thread) {
		log->in_window = NULL;
		log->done |= log->settings.call != PI_EVERY_CALL;
	}
	pi_writer_forget(log->writer, (uint32_t)thread->pid, (uint32_t)thread->tid);
	while (log->threads.items[i] != thread)
		i++;
	log->threads.items[i] = log->threads.items[--log->threads.count];
	free_thread(thread);
}

/* The path of the open calls is made again. */
static void restart_counts(struct pi_itrace_log *log, struct pi_traced_thread *thread)
{
	struct pi_counts_by_path *counts = &thread->counts;
	uint32_t path = 0;

	write_thread(log, thread);
	pi_counts_clear(counts);
	for (size_t i = thread->base; i < thread->calls.open.count; i++) {
		struct pi_open_call *call = &thread->calls.open.items[i];
		call->mark = path =
			pi_cell_search(counts, path, (const struct pi_named_block *)call->site);
	}
}

static bool make_room(struct pi_itrace_log *log, struct pi_traced_thread *thread, size_t steps)
{
	if (thread->counts.cells.count >= MOST_CELLS)
		restart_counts(log, thread);
	if (thread->steps.count + steps > PI_MAX_FLOW_STEPS)
		write_steps(log, thread);
	if (!pi_vector_reserve(&thread->steps, thread->steps.count + steps))
		run_out_of_memory(log);
	return !log->done;
}

/* After the thread has arrived at the block. */
static inline void count_block(struct pi_itrace_log *log, struct pi_traced_thread *thread,
			       struct pi_named_block *named)
{
	struct pi_open_calls *calls = &thread->calls;
	size_t depth = calls->open.count;
	uint32_t path = depth > thread->base ? (uint32_t)calls->open.items[depth - 1].mark : 0;
	bool stored = named->block.number ||
		      pi_blocks_store(&log->blocks, named, log->writer, log->now_ns);
	uint32_t cell = stored ? pi_cell_next(&thread->counts, path, named) : 0;

	if (!cell) {
		run_out_of_memory(log);
		return;
	}
	thread->counts.cells.items[cell].runs++;
	thread->steps.items[thread->steps.count++] = named->block.number;
	thread->instructions += named->block.count;
	log->instructions += named->block.count;
	pi_open_calls_pass(calls, &named->block, cell);
}

static bool is_logged(const struct pi_itrace_log *log, const struct pi_traced_thread *thread)
{
	return !log->settings.window || log->in_window == thread;
}

static void close_window(struct pi_itrace_log *log)
{
	if (log->settings.call == PI_EVERY_CALL)
		log->in_window = NULL;
	else
		log->done = true;
}

static void run_with_bounds(struct pi_itrace_log *log, struct pi_traced_thread *thread,
			    struct pi_named_block *named)
{
	struct pi_open_calls *calls = &thread->calls;
	uint64_t left = log->settings.limit ? log->settings.limit - log->instructions : UINT64_MAX;

	if (log->in_window == thread && calls->open.count < thread->base)
		close_window(log);
	if (named->opens_window && !log->in_window &&
	    (log->settings.call == PI_EVERY_CALL ||
	     ++log->calls == PI_MAX(log->settings.call, 1))) {
		log->window_opened = true;
		log->in_window = thread;
		thread->base = calls->open.count;
	}
	if (log->done)
		return;
	if (!is_logged(log, thread)) {
		pi_open_calls_pass(calls, &named->block, 0);
		return;
	}
	if (named->block.count > left &&
	    !(named = pi_blocks_shorten(&log->blocks, named, (unsigned)left))) {
		run_out_of_memory(log);
		return;
	}
	count_block(log, thread, named);
	if (named->block.count == left)
		log->done = true;
	else if (log->in_window && named->block.end == PI_END_RETURN &&
		 calls->open.count == thread->base)
		close_window(log);
}

void pi_log_run(struct pi_itrace_log *log, struct pi_traced_thread *thread,
		struct pi_named_block *const *blocks, size_t count)
{
	bool bounded = log->settings.window || log->settings.limit;

	if (log->done || !make_room(log, thread, count))
		return;
	for (size_t i = 0; i < count && !log->done; i++) {
		pi_open_calls_arrive(&thread->calls, &blocks[i]->block);
		if (bounded)
			run_with_bounds(log, thread, blocks[i]);
		else
			count_block(log, thread, blocks[i]);
	}
}

void pi_log_mark(struct pi_itrace_log *log, struct pi_traced_thread *thread, uint32_t step)
{
	if (log->done || !make_room(log, thread, 1))
		return;

	struct pi_open_calls *calls = &thread->calls;
	if (step == PI_FLOW_SIGNAL)
		pi_open_calls_signal(calls, thread->counts.last);
	else if (pi_open_calls_resume(calls))
		thread->counts.last = (uint32_t)calls->open.items[calls->open.count].mark;
	if (is_logged(log, thread))
		thread->steps.items[thread->steps.count++] = step;
}

int pi_log_flush(struct pi_itrace_log *log, struct pi_err *err)
{
	log->now_ns = pi_now();
	for (size_t i = 0; i < log->threads.count; i++)
		write_thread(log, log->threads.items[i]);
	pi_modules_tidy(&log->modules);

	int rc = pi_writer_flush(log->writer, err);
	return rc == 0 && log->out_of_memory ? pi_fail(err, ENOMEM, "out of memory") : rc;
}

int pi_log_finish(struct pi_itrace_log *log, int wait_status, struct pi_err *err)
{
	int rc = pi_log_flush(log, err);

	if (rc < 0)
		return rc;
	if (log->calls > 0 && !log->window_opened)
		pi_log_note(log, 0, "%s was entered only %" PRIu64 " times.", log->settings.window,
			    log->calls);
	else if (log->settings.window && !log->window_opened)
		pi_log_note(log, 0, "No function named %s was entered.", log->settings.window);
	add(log, (struct pi_record){ PI_RECORD_END, .end = { wait_status } });
	return pi_writer_flush(log->writer, err);
}
