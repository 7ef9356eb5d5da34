/* rings.h: samples that the kernel takes by itself, with a copy of up to 64 KB of stack, and its
 * side-band records of mappings and tasks. There is one ring for each CPU. */
#ifndef PI_SYS_PERF_RINGS_H
#define PI_SYS_PERF_RINGS_H

#include "base/vector.h"
#include "sys/cpus.h"
#include "sys/mapping.h"
#include "sys/perf/event.h"
#include "sys/thread_state.h"

#define PI_PERF_TAGS 64

#define PI_PERF_LARGEST_RECORD ((size_t)64 << 10)

struct pi_perf_rings;

/* What a sample holds besides its thread and time. */
enum pi_perf_layout {
	PI_PERF_BARE,
	PI_PERF_STACKS,
	PI_PERF_DETAILS,
};

struct pi_ring_shape {
	enum pi_perf_layout layout;
	size_t size;	    /* on each CPU; a power of two, and at least a page */
	size_t waking_size; /* the reader is woken when a ring holds this much, or sooner */
};

typedef PI_VECTOR(int) pi_fd_list;

struct pi_perf_request {
	const struct pi_perf_event *event;
	uint64_t period;
	uint16_t tag;	   /* comes back in each sample */
	bool user, kernel; /* the modes to sample in */
	bool sideband;	   /* also report mappings, names, forks and exits */
	bool switches;	   /* also report context switches */
	bool exit_counts;  /* also report each thread's count when it ends; not for a cgroup */
};

/* A thread and all that it starts from now on; else a cgroup; else every process. */
struct pi_perf_target {
	pid_t tid;     /* or -1 */
	int cgroup;    /* a descriptor of its folder, or -1 */
	uint32_t root; /* comes back in each record */
	bool from_exec;
};

enum pi_perf_type {
	PI_PERF_SAMPLE,
	PI_PERF_LOST,
	PI_PERF_LOST_SIDE_BAND, /* what the pump makes of a loss in those rings */
	PI_PERF_LOST_SWITCHES,	/* likewise, by the recorder */
	PI_PERF_MAPPING,
	PI_PERF_NAME,
	PI_PERF_EXEC,
	PI_PERF_FORK,
	PI_PERF_EXIT,
	PI_PERF_HIT, /* a sample in rings that hold no stacks */
	PI_PERF_SWITCH_IN,
	PI_PERF_SWITCH_OUT,
	PI_PERF_EXIT_COUNT, /* one for each CPU */
	PI_PERF_THROTTLE,
	PI_PERF_UNTHROTTLE,
	PI_PERF_DETAIL, /* a sample in rings for details */
};

/* Its pointers are valid until pi_perf_rings_release(). */
struct pi_perf_record {
	enum pi_perf_type type;
	uint32_t pid, tid;
	uint32_t cpu;
	uint32_t tag, root;
	uint64_t time_ns;
	union {
		struct {
			const uint64_t *kernel_pcs; /* innermost first */
			size_t kernel_depth;
			struct pi_regs regs; /* of user mode; none are known in a kernel thread */
			struct pi_stack stack;
			uint64_t moved_ns; /* when the pump took it from its ring */
		} sample;
		struct {
			uint64_t pc, address;
			const uint8_t *raw; /* a tracepoint's fields */
			uint32_t raw_size;
			bool is_32_bit; /* the program */
		} detail;
		uint64_t lost;
		uint64_t count;
		bool preempted;
		struct pi_mapping_info mapping;
		const char *name;
		struct {
			uint32_t pid, tid;
		} parent;
	};
};

/* The locked memory that this process may have beyond its user's share. */
size_t pi_perf_lock_limit(void);

/* Returns -ENOMEM if that much memory may not be locked; ring_budget.h finds sizes that fit. */
PI_MUST_CHECK int pi_perf_rings_new(struct pi_ring_shape shape, const struct pi_cpus *cpus,
				    struct pi_perf_rings **out, struct pi_err *err);

/* Of each ring. */
size_t pi_perf_rings_size(const struct pi_perf_rings *rings);

size_t pi_perf_rings_total_size(const struct pi_perf_rings *rings);

/* How much of a stack the kernel copies, which is less than it can where the rings are small. */
size_t pi_perf_rings_stack_size(const struct pi_perf_rings *rings);

/* Accepts NULL. */
void pi_perf_rings_free(struct pi_perf_rings *rings);

/* Returns 0 or -errno. */
PI_MUST_CHECK int pi_perf_rings_watch(struct pi_perf_rings *rings,
				      const struct pi_perf_request *request,
				      const struct pi_perf_target *target);

/* Extends what watches all CPUs to one that has come online. False if it stays unwatched. */
PI_MUST_CHECK bool pi_perf_rings_add_cpu(struct pi_perf_rings *rings, int cpu);

/* Of the events with this tag that are on the CPUs; inherited ones cannot follow. False if none. */
bool pi_perf_rings_set_period(struct pi_perf_rings *rings, uint16_t tag, uint64_t period);

/* How many descriptors its events take. */
size_t pi_perf_rings_descriptors(const struct pi_perf_rings *rings);

/* Appends those descriptors. False when memory is out. */
PI_MUST_CHECK bool pi_perf_rings_list(const struct pi_perf_rings *rings, pi_fd_list *fds);

/* Closes them, since another process has copies. Their records still come, but not their totals. */
void pi_perf_rings_let_go(struct pi_perf_rings *rings);

/* Closes the events whose threads have all ended. */
void pi_perf_rings_tidy(struct pi_perf_rings *rings);

/* What the events with this tag have counted in all. */
uint64_t pi_perf_rings_total(const struct pi_perf_rings *rings, uint16_t tag);

/* The samples that did not fit, and that no record has told of. The kernel writes that record only
 * with the next sample on the same CPU, which may never come. Always 0 before Linux 6.0. */
uint64_t pi_perf_rings_untold_losses(struct pi_perf_rings *rings, uint32_t *tag);

/* Readable when a ring is filling up. */
int pi_perf_rings_fd(const struct pi_perf_rings *rings);

/* The next record from before `until_ns`, ring by ring. */
bool pi_perf_rings_next(struct pi_perf_rings *rings, uint64_t until_ns,
			struct pi_perf_record *record);

/* Returns the records that were read back to the kernel. */
void pi_perf_rings_release(struct pi_perf_rings *rings);

#endif
