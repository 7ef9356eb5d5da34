#include "record/sources/jvm/jvm_entry.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "protocol/attach_options.h"
#include "sys/procfs.h"
#include "sys/seccomp.h"
#include "sys/task.h"

/* The stack pointer of a thread that is blocked on a futex, or 0. */
static uint64_t futex_wait_of(pid_t pid, pid_t tid)
{
	char call[16];
	struct pi_regs regs;

	pi_procfs_read(call, sizeof(call), "/proc/%d/task/%d/syscall", pid, tid);
	return strtol(call, NULL, 10) == SYS_futex && pi_task_blocked_regs(pid, tid, &regs) == 0
		       ? regs.r[PI_SP]
		       : 0;
}

/* The launcher's first thread only waits for the JVM's end. In a program that embeds a JVM, the
 * thread that waits for signals stands in. Neither holds a lock of libc's meanwhile. */
static pid_t idle_thread(struct pi_process *process)
{
	pid_t pid = process->memory.pid, found = 0;
	pi_pid_list tids = { 0 };
	struct pi_task_status status;

	pi_procfs_list(pid, &tids);
	if (tids.count > 1 && pi_process_find_module(process, "/libjli.so"))
		found = pid;
	for (size_t i = 0; !found && i < tids.count; i++)
		if (pi_task_status(pid, tids.items[i], &status) &&
		    strcmp(status.name, "Signal Dispatch") == 0)
			found = tids.items[i];
	free(tids.items);
	return found;
}

static uint64_t address_in(const struct pi_mapping *mapping, const char *name)
{
	struct pi_symbol symbol;

	return mapping && pi_elf_find_symbol(mapping->module->elf, name, &symbol)
		       ? mapping->bias + symbol.address
		       : 0;
}

static int find_dlopen(struct pi_remote_call *call, struct pi_process *process, struct pi_err *err)
{
	/* Until glibc 2.34 the files had the version in their names, and dlopen() was in libdl. */
	const struct pi_mapping *libc = pi_process_find_module(process, "/libc.so.6")
						?: pi_process_find_module(process, "/libc-2.");
	const struct pi_mapping *libdl = pi_process_find_module(process, "/libdl");

	call->restorer = libc ? pi_remote_find_restorer(process, libc) : 0;
	call->function = address_in(libc, "dlopen") ?: address_in(libdl, "dlopen");
	return call->restorer && call->function ? 0 : pi_fail(err, ENOTSUP, "that needs glibc");
}

static int make_call(struct pi_process *process, const struct pi_remote_call *call,
		     struct pi_err *err)
{
	int rc = pi_remote_call(&process->memory, call);

	if (rc == -EPERM)
		return pi_fail(err, EPERM, "it has a debugger, or ptrace is refused");
	return rc < 0 ? pi_fail(err, -rc, "ptrace: %s", strerror(-rc)) : 0;
}

static int load(struct pi_jvm_entry *entry, struct pi_process *process, const char *library,
		struct pi_err *err)
{
	struct pi_remote_call *call = &entry->call;
	pid_t pid = process->memory.pid;

	call->tid = idle_thread(process);
	call->sp = call->tid ? futex_wait_of(pid, call->tid) : 0;
	if (!call->sp)
		return pi_fail(err, EAGAIN, "none of its threads was idle");
	if (!pi_seccomp_is_as_ours(pid, call->tid))
		return pi_fail(err, EPERM, "it has a seccomp filter that might kill it for that");
	if (!(entry->peer = malloc(sizeof(*entry->peer))))
		return pi_fail(err, ENOMEM, "out of memory");
	entry->library.folder = -1;
	call->text = entry->library.path;
	call->number = RTLD_NOW;

	int rc = pi_peer_open(entry->peer, pid, err) ?: find_dlopen(call, process, err);
	if (rc == 0)
		rc = pi_library_place(entry->peer, library, &entry->library, err)
			     ?: make_call(process, call, err);
	if (rc < 0)
		pi_jvm_entry_release(entry);
	return rc < 0 ? rc : pi_fail(err, EAGAIN, "dlopen() has not returned");
}

int pi_jvm_entry_advance(struct pi_jvm_entry *entry, struct pi_process *process,
			 const char *library, const char *settings, struct pi_err *err)
{
	struct pi_remote_call *call = &entry->call;

	if (!entry->peer)
		return load(entry, process, library, err);
	if (futex_wait_of(process->memory.pid, call->tid) != call->sp)
		return pi_fail(err, EAGAIN, "dlopen() has not returned");
	pi_process_read_maps(process, false);
	call->function =
		address_in(pi_process_find_module(process, strrchr(entry->library.path, '/')),
			   PI_HELPER_ENTRY);
	call->text = settings;
	return call->function ? make_call(process, call, err)
			      : pi_fail(err, ENOENT, "it could not load %s", entry->library.path);
}

void pi_jvm_entry_release(struct pi_jvm_entry *entry)
{
	if (entry->peer)
		pi_library_release(entry->peer, &entry->library, false);
	pi_attach_free(pi_take(entry->peer));
}
