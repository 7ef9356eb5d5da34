/*
 * pool.h: the memory that a profiled process shares with the recorder: a control page and rings.
 *
 * A thread writes to the first ring that is free and has room, so later rings are only touched,
 * and only take memory, under load. The process makes the pool and sends it in one message; it
 * keeps no descriptor. The message goes over a connection, since thousands of those can wait for a
 * recorder that is slow, where only ten datagrams can.
 */
#ifndef PI_PROTOCOL_POOL_H
#define PI_PROTOCOL_POOL_H

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/ring.h"
#include "protocol/continuation_offsets.h"
#include "protocol/drains.h"
#include "protocol/settings.h"
#include "sys/thread_state.h"

/* Changes with anything in this file, in the settings or in struct pi_agent. */
#define PI_POOL_PROTOCOL 12

#define PI_SMALL_RINGS 8
#define PI_RINGS (PI_SMALL_RINGS + 2)
#define PI_SMALL_RING_SIZE ((size_t)512 << 10)
#define PI_LARGE_RING_SIZE ((size_t)4 << 20)
#define PI_POOL_CONTROL_SIZE ((size_t)64 << 10)
#define PI_POOL_SIZE                                                  \
	(PI_POOL_CONTROL_SIZE + PI_SMALL_RINGS * PI_SMALL_RING_SIZE + \
	 (PI_RINGS - PI_SMALL_RINGS) * PI_LARGE_RING_SIZE)

#define PI_MOST_POINTS_TEXT (32 << 10)

/* A record of half a ring always fits once the ring is drained. */
#define PI_MAX_STACK_COPY (PI_LARGE_RING_SIZE / 2 - 4096)

/* Wakes the recorder. It is ignored by default, so a reused pid comes to no harm. */
#define PI_BELL_SIGNAL SIGCHLD

enum pi_agent_error {
	PI_AGENT_ERROR_UNSAMPLED = 1,	     /* a thread got no timer or no signal stack */
	PI_AGENT_ERROR_SECCOMP = 2,	     /* sampling ended because of a filter */
	PI_AGENT_ERROR_SIGNAL_TAKEN = 4,     /* a thread gave up the signal to the program */
	PI_AGENT_ERROR_HANDLER_REPLACED = 8, /* which ended an attached agent's sampling */
	PI_AGENT_ERROR_NO_ALLOCATIONS = 16,
	PI_AGENT_ERROR_NO_LOCKS = 32,
	PI_AGENT_ERROR_TOO_MANY_OBJECTS = 64,
	PI_AGENT_ERROR_LIVENESS_UPDATES_LOST = 128,
	PI_AGENT_ERROR_NO_PROBES = 256,
	PI_AGENT_ERROR_PROBES_TOO_COSTLY = 512,
	PI_AGENT_ERROR_BLOCKS_LOST = 1024,
};

struct pi_pool {
	/* Written by the recorder. */
	_Atomic uint64_t heartbeat_ns;
	_Atomic int32_t recorder_pid; /* 0 where the process could not reach it by that number */
	_Atomic uint32_t stopped;
	_Atomic uint32_t knows_jvm; /* its unwinder can give Java frames */
	_Atomic uint32_t has_offsets;
	struct pi_continuation_offsets offsets;
	_Atomic uint32_t has_points;
	char points[PI_MOST_POINTS_TEXT]; /* as calltree/points.h reads them */

	/* Written by the process. */
	_Alignas(64) struct pi_drains drains;
	_Atomic uint32_t bell_rung; /* cleared by the recorder */
	_Atomic uint32_t unloads;   /* dlclose() calls that have finished */
	_Atomic uint32_t error_flags;
	_Atomic uint32_t helper_signal; /* that the handler of agent/helper.h answers; or 0 */
	_Atomic uint32_t has_jvm_agent; /* that of alloc and lock */
	_Atomic uint32_t has_probes;	/* they are in, as far as they will be */
	_Atomic uint32_t wants_tasks;	/* the agent clears it once it has sent them */
	_Atomic uint64_t captures, capture_ns;
	_Atomic uint64_t direct_bytes; /* of a JVM's direct buffers */
	_Atomic uint64_t lost[PI_MAX_SOURCES + PI_JVM_SOURCES];
	_Atomic uint64_t final_cpu_ns; /* at exit, after which its clock cannot be read */

	struct pi_ring_control rings[PI_RINGS];
};

enum {
	PI_POOL_SAMPLE = 1
};

/* As in struct pi_frozen. */
struct pi_pool_frozen {
	uint64_t entry;
	uint32_t size, chunks, whole;
};

/* The payload of a JVM's sample is a class's name and a NUL. If JVMTI gave the stack, it goes on
 * with a class, a method and a line for each frame, innermost first, each with a NUL. That of the
 * source live is 32-bit numbers of objects that have died, or with this bit that have survived a
 * collection. One of holders with an empty name goes on with PI_DEADLOCK, or with PI_LOCKER and a
 * method. Those of tasks and parked are in task_log.h. A sample of leaks has none, and says that
 * the block of malloc's with its number was freed. */
#define PI_LIVENESS_SURVIVED (1u << 31)

struct pi_pool_sample {
	struct pi_ring_record record;
	uint64_t time_ns;
	uint32_t tid; /* as the process sees it */
	uint32_t weight;
	uint32_t source; /* an index, or PI_MAX_SOURCES plus an enum pi_jvm_source */
	char thread_name[16];
	struct pi_regs regs;
	struct {
		uint64_t address, size;
	} pieces[2];
	struct pi_pool_frozen frozen;
	uint32_t payload_size;
	uint32_t object; /* the number of the allocated one or of the lock, or 0 */
	_Alignas(PI_RING_ALIGN) uint8_t bytes[]; /* the payload, each piece, the frozen ones */
};

/* The message. The pool comes with it as a sealed memfd, or else by `shm_id`. */
struct pi_hello {
	uint64_t token;
	uint64_t time_ns;
	int32_t pid; /* as the process sees it */
	int32_t parent;
	int32_t shm_id;
	uint32_t forked; /* it still runs its parent's program */
	char name[16];
	uint32_t is_journal; /* of an ITT collector, in place of a pool */
};

struct pi_ring pi_pool_ring(struct pi_pool *pool, unsigned index);

/* Fills in the abstract address of the recorder's socket and gives its length. */
socklen_t pi_pool_address(const struct pi_settings *settings, struct sockaddr_un *address);

#endif
