#include "record/itrace/stepper.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "protocol/itrace/pool.h"
#include "record/itrace/tracee.h"
#include "record/itrace/traps.h"
#include "sys/procfs.h"
#include "sys/task.h"
#include "unwind/elf/elf.h"

#define STOPS_A_ROUND 256

/* The code of the stop that the kernel makes when a stepped thread enters a handler. */
#define ENTERED_HANDLER SIGTRAP

struct stepped {
	pid_t pid, tid;
	struct pi_traced_thread *thread; /* NULL until the command has called exec */
	uint64_t breakpoint;		 /* as it is set */
	uint64_t window_sp;		 /* 0 until the window opens */

	/* The block so far, and after it the instruction that is being stepped. */
	uint64_t address;
	uint8_t bytes[PI_MAX_BLOCK_BYTES];
	size_t size, count, fetched;
	struct pi_instruction_shape shape; /* of length 0 if there is none */
	uint64_t call;
	bool in_syscall;

	/* A trap that finds SIGTRAP blocked takes the program's handler away, so we unblock it. */
	bool mask_checked, hides_blocked_trap;
	uint32_t ticks;
};

static struct stepped *find(const struct pi_stepper *stepper, pid_t tid)
{
	return pi_map_get(&stepper->threads, (uint64_t)tid);
}

static void begin_thread(struct pi_stepper *stepper, struct stepped *stepped)
{
	struct pi_traced_process *process = NULL;

	for (struct pi_map_slot *slot = NULL;
	     !process && (slot = pi_map_next(&stepper->threads, slot));) {
		const struct stepped *other = slot->pointer;
		if (other->pid == stepped->pid && other->thread)
			process = other->thread->process;
	}
	stepped->thread = pi_log_add_thread(stepper->log, process, stepped->pid, stepped->tid);
}

static struct stepped *add(struct pi_stepper *stepper, pid_t pid, pid_t tid)
{
	struct stepped *stepped = calloc(1, sizeof(*stepped));
	struct pi_map_slot *slot = stepped ? pi_map_put(&stepper->threads, (uint64_t)tid) : NULL;

	if (!slot) {
		free(stepped);
		return NULL;
	}
	stepped->pid = pid;
	stepped->tid = tid;
	return slot->pointer = stepped;
}

static void end_block(struct pi_stepper *stepper, struct stepped *stepped)
{
	struct pi_itrace_log *log = stepper->log;

	if (stepped->size > 0) {
		pi_log_reread_maps(log, stepped->thread->process);
		struct pi_named_block *named =
			pi_blocks_add(&log->blocks, stepped->thread->process->target,
				      stepped->address, stepped->bytes, stepped->size);
		if (named)
			pi_log_run(log, stepped->thread, &named, 1);
		else
			log->out_of_memory = log->done = true;
	}
	stepped->size = stepped->count = stepped->fetched = 0;
}

static void end_thread(struct pi_stepper *stepper, struct stepped *stepped)
{
	end_block(stepper, stepped);
	if (stepped->thread)
		pi_log_end_thread(stepper->log, pi_take(stepped->thread));
}

static void drop(struct pi_stepper *stepper, struct stepped *stepped)
{
	end_thread(stepper, stepped);
	pi_map_remove(&stepper->threads, (uint64_t)stepped->tid);
	free(stepped);
}

/* The instruction that was being stepped has run. */
static void retire(struct pi_stepper *stepper, struct stepped *stepped)
{
	struct pi_instruction_shape shape = stepped->shape;

	if (shape.length == 0)
		return;
	stepped->shape.length = 0;
	stepped->size += shape.length;
	if (++stepped->count == PI_BLOCK_INSTRUCTIONS || shape.end != PI_END_OTHER)
		end_block(stepper, stepped);
	if (shape.end != PI_END_SYSCALL)
		return;
	if (stepped->call == SYS_rt_sigreturn)
		pi_log_mark(stepper->log, stepped->thread, PI_FLOW_RESUME);
	if (stepped->call == SYS_mmap)
		pi_log_read_maps(stepper->log, stepped->thread->process->target);
}

static void fetch(struct pi_stepper *stepper, struct stepped *stepped, uint64_t pc)
{
	struct pi_process *target = stepped->thread->process->target;
	const struct pi_mapping *mapping = pi_process_mapping_at(target, pc);

	if (pc != stepped->address + stepped->size)
		end_block(stepper, stepped);
	if (stepped->size == 0)
		stepped->address = pc;

	/* Generated code may change from one instruction to the next. */
	uint8_t *next = stepped->bytes + stepped->size;
	if (!mapping || !mapping->module ||
	    stepped->fetched < stepped->size + PI_LONGEST_INSTRUCTION) {
		size_t room = sizeof(stepped->bytes) - stepped->size;
		size_t first = PI_MIN(room, PI_ITRACE_PAGE - pc % PI_ITRACE_PAGE);
		/* NOLINTBEGIN(performance-no-int-to-ptr) */
		struct iovec pages[] = { { (void *)pc, first },
					 { (void *)(pc + first), room - first } };
		/* NOLINTEND(performance-no-int-to-ptr) */
		struct iovec to = { next, room };
		ssize_t got = process_vm_readv(stepped->tid, &to, 1, pages, PI_COUNT(pages), 0);
		stepped->fetched = stepped->size + (size_t)PI_MAX(got, 0);
	}
	stepped->shape = pi_instruction_shape(next, stepped->fetched - stepped->size);
	/* If it runs after all, its first byte stands for it. */
	if (stepped->shape.length == 0) {
		end_block(stepper, stepped);
		stepped->address = pc;
		stepped->bytes[0] = *next;
		stepped->shape = (struct pi_instruction_shape){ .length = 1, .end = PI_END_JUMP };
	}
}

/* Before anything that reads or changes the mask. */
static void restore_mask(struct stepped *stepped)
{
	if (stepped->hides_blocked_trap)
		pi_trap_set_blocked(stepped->tid, true);
	stepped->hides_blocked_trap = stepped->mask_checked = false;
}

static void detach(struct pi_stepper *stepper, struct stepped *stepped, int signal)
{
	struct pi_tracee_state state;

	pi_tracee_read(stepped->tid, &state);
	restore_mask(stepped);
	if (stepped->breakpoint)
		pi_tracee_set_breakpoint(stepped->tid, 0);
	ptrace(PTRACE_DETACH, stepped->tid, 0, (long)signal);
	drop(stepper, stepped);
}

static uint64_t find_window(struct pi_stepper *stepper, struct pi_process *target)
{
	struct pi_symbol symbol;

	pi_log_read_maps(stepper->log, target);
	for (size_t i = 0; i < target->mappings.count; i++) {
		const struct pi_mapping *mapping = &target->mappings.items[i];
		if (mapping->module && mapping->module->elf &&
		    pi_elf_find_symbol(mapping->module->elf, stepper->log->settings.window,
				       &symbol) &&
		    symbol.address + mapping->bias - mapping->start < mapping->end - mapping->start)
			return symbol.address + mapping->bias;
	}
	return 0;
}

/* At full speed; until the function's library is mapped, from one system call to the next. */
static void wait_for_window(struct pi_stepper *stepper, struct stepped *stepped, int signal)
{
	if (!stepped->breakpoint) {
		uint64_t address = find_window(stepper, stepped->thread->process->target);
		if (address && !pi_tracee_set_breakpoint(stepped->tid, address) && errno != ESRCH) {
			pi_log_note(stepper->log, stepped->pid, "No breakpoint could be set: %m.");
			stepper->log->done = true;
		}
		stepped->breakpoint = address;
	}
	ptrace(stepped->breakpoint ? PTRACE_CONT : PTRACE_SYSCALL, stepped->tid, 0, (long)signal);
}

static bool is_window_taken(const struct pi_stepper *stepper, const struct stepped *stepped)
{
	return stepper->log->window_opened && stepper->log->in_window != stepped->thread;
}

static void step(struct pi_stepper *stepper, struct stepped *stepped, int signal)
{
	struct pi_itrace_log *log = stepper->log;
	struct pi_tracee_state state;

	errno = 0;
	if (!pi_tracee_read(stepped->tid, &state)) {
		if (errno != ESRCH) {
			pi_log_note(log, stepped->pid, "Only 64-bit programs can be traced.");
			detach(stepper, stepped, signal);
		}
		return;
	}
	/* An exception or longjmp has left the window's function, and jumped to its target. */
	if (stepped->window_sp && log->in_window == stepped->thread &&
	    state.sp > stepped->window_sp && stepped->size == 0 &&
	    stepped->thread->calls.end == PI_END_INDIRECT &&
	    stepped->thread->calls.open.count > 0 && !signal)
		log->done = true;
	if (log->done) {
		detach(stepper, stepped, signal);
		return;
	}
	fetch(stepper, stepped, state.pc);
	stepped->call = state.call;

	/* A signal is delivered by a step, so that we see its handler begin. */
	bool calls = state.restarts || (stepped->shape.end == PI_END_SYSCALL && !state.interrupted);
	if (calls || signal) {
		restore_mask(stepped);
	} else if (!stepped->mask_checked && !state.interrupted) {
		stepped->hides_blocked_trap = pi_trap_set_blocked(stepped->tid, false);
		stepped->mask_checked = true;
	}
	/* What runs next is the last system call again, or a handler. */
	if (state.restarts)
		stepped->shape.length = 0;
	ptrace(calls && !signal ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, stepped->tid, 0,
	       (long)signal);
}

static bool must_leave(const struct pi_stepper *stepper, const struct stepped *stepped)
{
	return stepper->leaving || !(stepped->thread || stepped->pid == stepper->command) ||
	       (!stepped->window_sp && is_window_taken(stepper, stepped));
}

static void resume(struct pi_stepper *stepper, struct stepped *stepped, int signal)
{
	if (must_leave(stepper, stepped))
		detach(stepper, stepped, signal);
	else if (!stepped->thread)
		ptrace(PTRACE_CONT, stepped->tid, 0, (long)signal);
	else if (stepper->log->settings.window && !stepped->window_sp)
		wait_for_window(stepper, stepped, signal);
	else if (stepped->in_syscall)
		ptrace(PTRACE_SYSCALL, stepped->tid, 0, (long)signal);
	else
		step(stepper, stepped, signal);
}

static void take_step(struct pi_stepper *stepper, struct stepped *stepped, uint64_t pc)
{
	struct pi_tracee_state state;

	if (stepped->shape.repeats && pc == stepped->address + stepped->size)
		return;
	if (stepped->shape.pushes_flags && pi_tracee_read(stepped->tid, &state))
		pi_tracee_hide_trap_flag(stepped->tid, state.sp);
	retire(stepper, stepped);
}

static void open_window(struct pi_stepper *stepper, struct stepped *stepped)
{
	struct pi_tracee_state state;

	if (stepper->log->window_opened || !pi_tracee_read(stepped->tid, &state))
		return;
	pi_tracee_set_breakpoint(stepped->tid, stepped->breakpoint = 0);
	stepped->window_sp = state.sp;
	stepped->in_syscall = false;
	stepper->log->window_opened = true;
	stepper->log->in_window = stepped->thread;
}

/* Returns the signal to pass on, or 0. */
static int take_signal(struct pi_stepper *stepper, struct stepped *stepped, int signal)
{
	siginfo_t info;

	if (!stepped->thread || ptrace(PTRACE_GETSIGINFO, stepped->tid, 0, &info) < 0)
		return signal;
	if (pi_is_sampling_tick(&info, stepped->thread->process->tick_signal))
		return pi_tick_passes(&stepped->ticks, stepper->skip_count) ? signal : 0;
	if (!pi_trap_is_ours(&info)) {
		/* int3 traps after it has run. */
		if (signal == SIGTRAP && info.si_code == SI_KERNEL)
			retire(stepper, stepped);
		return signal;
	}
	if (info.si_code == TRAP_HWBKPT) {
		open_window(stepper, stepped);
	} else if (info.si_code == ENTERED_HANDLER) {
		end_block(stepper, stepped);
		pi_log_mark(stepper->log, stepped->thread, PI_FLOW_SIGNAL);
	} else if (info.si_code == TRAP_TRACE) {
		take_step(stepper, stepped, (uintptr_t)info.si_addr);
	} else {
		/* The end of a system call, which may be one that the kernel restarted. */
		pi_tracee_hide_interruption(stepped->tid);
		if (stepped->shape.end == PI_END_SYSCALL)
			retire(stepper, stepped);
	}
	return 0;
}

static void take_syscall_stop(struct pi_stepper *stepper, struct stepped *stepped)
{
	struct __ptrace_syscall_info info = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, stepped->tid, sizeof(info), &info);
	stepped->in_syscall = info.op == PTRACE_SYSCALL_INFO_ENTRY;
	if (!stepped->in_syscall) {
		pi_tracee_hide_interruption(stepped->tid);
		retire(stepper, stepped);
	} else if (stepped->call == SYS_exit || stepped->call == SYS_exit_group ||
		   stepped->call == SYS_execve || stepped->call == SYS_execveat) {
		/* Now, while its code can be named. */
		retire(stepper, stepped);
	}
}

/* The thread that called exec has taken the pid as its id, and the others are gone. */
static void take_exec(struct pi_stepper *stepper, struct stepped *stepped)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stepper->threads, slot));) {
		struct stepped *other = slot->pointer;
		if (other->pid == stepped->pid && other != stepped) {
			drop(stepper, other);
			slot = NULL;
		}
	}
	end_thread(stepper, stepped);
	*stepped = (struct stepped){ .pid = stepped->pid, .tid = stepped->tid, .in_syscall = true };
	begin_thread(stepper, stepped);
}

static struct stepped *welcome(struct pi_stepper *stepper, pid_t tid)
{
	char status[4096];

	pi_procfs_read(status, sizeof(status), "/proc/%d/status", tid);

	struct stepped *stepped =
		add(stepper, (pid_t)pi_procfs_innermost(status, "Tgid") ?: tid, tid);
	if (stepped)
		begin_thread(stepper, stepped);
	else
		ptrace(PTRACE_DETACH, tid, 0, 0);
	return stepped;
}

/* A child's first stop may come later, and we must not leave before it. */
static void expect_child(struct pi_stepper *stepper, pid_t parent)
{
	unsigned long child = 0;
	char status[4096];

	ptrace(PTRACE_GETEVENTMSG, parent, 0, &child);
	if (!find(stepper, (pid_t)child) &&
	    pi_procfs_read(status, sizeof(status), "/proc/%lu/status", child) > 0 &&
	    pi_procfs_innermost(status, "TracerPid") == getpid())
		welcome(stepper, (pid_t)child);
}

static void take_stop(struct pi_stepper *stepper, pid_t tid, int status)
{
	struct stepped *stepped = find(stepper, tid) ?: welcome(stepper, tid);
	int signal = WSTOPSIG(status), event = status >> 16;

	if (!stepped)
		return;
	if (event == PTRACE_EVENT_STOP && pi_trap_is_pending(tid)) {
		ptrace(PTRACE_CONT, tid, 0, 0);
		return;
	}
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !stepper->leaving) {
		ptrace(PTRACE_LISTEN, tid, 0, 0);
		return;
	}
	if (event == PTRACE_EVENT_STOP)
		pi_tracee_hide_interruption(tid);
	else if (event == PTRACE_EVENT_EXEC)
		take_exec(stepper, stepped);
	else if (signal == PI_SYSCALL_STOP)
		take_syscall_stop(stepper, stepped);
	else if (event)
		expect_child(stepper, tid);
	/* A detach interrupts the call that is about to begin, and only we can hide that. */
	if (signal == PI_SYSCALL_STOP && stepped->in_syscall && must_leave(stepper, stepped)) {
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		ptrace(PTRACE_SYSCALL, tid, 0, 0);
		return;
	}
	resume(stepper, stepped,
	       event || signal == PI_SYSCALL_STOP ? 0 : take_signal(stepper, stepped, signal));
}

/* False if a signal ended the wait, or there is nothing to wait for. */
static bool take_next(struct pi_stepper *stepper)
{
	int status;
	pid_t tid = waitpid(-1, &status, __WALL);

	if (tid > 0 && WIFSTOPPED(status)) {
		take_stop(stepper, tid, status);
	} else if (tid > 0) {
		struct stepped *stepped = find(stepper, tid);
		if (stepped)
			drop(stepper, stepped);
		if (tid == stepper->command) {
			stepper->command_ended = true;
			stepper->wait_status = status;
		}
	}
	return tid > 0;
}

void pi_stepper_round(struct pi_stepper *stepper)
{
	for (int i = 0; i < STOPS_A_ROUND && stepper->threads.count > 0 && !stepper->log->done &&
			!stepper->command_ended && take_next(stepper);)
		i++;
}

static int seize(struct pi_stepper *stepper, pid_t pid, pid_t tid, enum pi_stepped_part part)
{
	long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;

	if (part != PI_STEP_THREAD)
		options |= PTRACE_O_TRACECLONE;
	if (stepper->follows_processes)
		options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;

	struct stepped *stepped = add(stepper, pid, tid);
	if (!stepped)
		return -ENOMEM;
	if (ptrace(PTRACE_SEIZE, tid, 0, options) < 0) {
		int rc = -errno;
		drop(stepper, stepped);
		return rc;
	}
	if (part != PI_STEP_AFTER_EXEC) {
		begin_thread(stepper, stepped);
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	}
	return 0;
}

int pi_stepper_attach(struct pi_stepper *stepper, pid_t pid, pid_t tid, enum pi_stepped_part part,
		      struct pi_err *err)
{
	pi_pid_list tids = { 0 };

	if (find(stepper, tid))
		return 0;

	int rc = seize(stepper, pid, tid, part);
	if (rc < 0) {
		errno = -rc;
		return pi_fail(err, errno, "cannot trace process %d: %m%s", pid,
			       rc == -EPERM ? "; it is another user's or is being traced, or "
					      "kernel.yama.ptrace_scope forbids it"
					    : "");
	}
	for (size_t before = 0; part == PI_STEP_PROCESS && before != stepper->threads.count;) {
		before = stepper->threads.count;
		tids.count = 0;
		pi_procfs_list(pid, &tids);
		for (size_t i = 0; i < tids.count; i++)
			if (!find(stepper, tids.items[i]))
				seize(stepper, pid, tids.items[i], part);
	}
	free(tids.items);
	return 0;
}

void pi_stepper_await_exec(pid_t pid)
{
	siginfo_t info;

	while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) == 0 &&
	       info.si_code == CLD_TRAPPED && info.si_status >> 8 != PTRACE_EVENT_EXEC)
		ptrace(PTRACE_CONT, pid, 0, info.si_status >> 8 ? 0L : (long)info.si_status);
}

/* A first thread that has ended reports nothing until the others have. */
static void drop_the_dead(struct pi_stepper *stepper)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stepper->threads, slot));) {
		struct stepped *stepped = slot->pointer;
		struct pi_task_status status;
		if (!pi_task_status(stepped->pid, stepped->tid, &status) || status.state == 'Z') {
			drop(stepper, stepped);
			slot = NULL;
		}
	}
}

void pi_stepper_end(struct pi_stepper *stepper)
{
	stepper->leaving = true;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stepper->threads, slot));)
		ptrace(PTRACE_INTERRUPT, (pid_t)slot->key, 0, 0);
	while (stepper->threads.count > 0)
		if (!take_next(stepper))
			drop_the_dead(stepper);
	pi_map_clear(&stepper->threads);
}

void pi_stepper_abandon(const struct pi_stepper *stepper)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stepper->threads, slot));) {
		const struct stepped *stepped = slot->pointer;
		pi_trap_abandon(stepped->tid, stepped->hides_blocked_trap);
	}
}
