/* agents.h: the recorder's side of the pools. Nothing in a pool is trusted. */
#ifndef PI_RECORD_CORE_AGENTS_H
#define PI_RECORD_CORE_AGENTS_H

#include "base/error.h"
#include "base/util.h"
#include "format/record.h"
#include "protocol/journal.h"
#include "protocol/pool.h"

/* A pool's totals as last read. */
struct pi_pool_totals {
	uint64_t captures, capture_ns, final_cpu_ns;
	uint64_t lost[PI_MAX_SOURCES + PI_JVM_SOURCES];
	uint32_t unloads, error_flags;
};

struct pi_link {
	struct pi_pool *pool;
	struct pi_journal
		*journal; /* in place of a pool; the caller takes it over and free()s the link */
	struct pi_ring_reader readers[PI_RINGS];
	unsigned current_ring;
	uint32_t drains_wanted; /* as read when this round began */
	bool same_pids;		/* the process is in our PID namespace */
	struct pi_pool_totals seen;
};

/* A sample whose sizes have been checked. Its stack is valid until pi_link_end_round(). */
struct pi_agent_sample {
	uint64_t time_ns;
	uint32_t tid, weight, source;
	char thread_name[16];
	const struct pi_regs *regs;
	struct pi_stack stack;
	struct pi_record_bytes payload;
	uint32_t object;
};

/* Chooses the socket's name and the token. Returns the listening socket, or -errno. */
PI_MUST_CHECK int pi_agents_listen(struct pi_settings *settings, struct pi_err *err);

/* Accepts the next agent, and sets *pid to its process as we see it. Returns NULL if none waits. */
struct pi_link *pi_agents_accept(int socket, const struct pi_settings *settings,
				 struct pi_hello *hello, pid_t *pid);

/* Takes the pool of an attached agent, which samples from the first heartbeat for as long as this
 * link exists. NULL on failure. */
struct pi_link *pi_link_hold(int fd, bool same_pids);

/* Tells the agent to stop sampling, and unmaps its pool. Accepts NULL. */
void pi_link_free(struct pi_link *link);

void pi_link_begin_round(struct pi_link *link, uint64_t now_ns);

/* Whether the process waits until all its samples so far have been unwound. */
bool pi_link_awaits_drain(const struct pi_link *link);

bool pi_link_next(struct pi_link *link, struct pi_agent_sample *sample);
void pi_link_end_round(struct pi_link *link);

#endif
