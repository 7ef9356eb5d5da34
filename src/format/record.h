/* record.h: what a recording holds. The values of the enums here are stored in files. */
#ifndef PI_FORMAT_RECORD_H
#define PI_FORMAT_RECORD_H

#include <stdint.h>

#include "format/annotations.h"
#include "format/unsampled.h"

#define PI_FORMAT_VERSION 1
#define PI_MAX_EVENTS 16
#define PI_MAX_DECIMALS 9
#define PI_MAX_DEPTH (1u << 19)
#define PI_MAX_HOOK_DATA 65532
#define PI_MAX_CODE (1u << 20)
#define PI_MAX_BLOCK_BYTES 255
#define PI_MAX_FLOW_STEPS (1u << 20)

enum pi_record_type {
	PI_RECORD_SESSION = 1,
	PI_RECORD_EVENT,
	PI_RECORD_PROCESS,
	PI_RECORD_THREAD,
	PI_RECORD_SAMPLE,
	PI_RECORD_LOST,
	PI_RECORD_USAGE,
	PI_RECORD_COST,
	PI_RECORD_NOTE,
	PI_RECORD_END,
	PI_RECORD_SWITCH,
	PI_RECORD_INTERRUPT,
	PI_RECORD_TIMES,
	PI_RECORD_HOOK,
	PI_RECORD_SYSCALL,
	PI_RECORD_SYSCALL_RETURN,
	PI_RECORD_PAGE_FAULT,
	PI_RECORD_MAPPING,
	PI_RECORD_CODE,
	PI_RECORD_NAME,
	PI_RECORD_TASK_BEGIN,
	PI_RECORD_TASK_END,
	PI_RECORD_MARKER,
	PI_RECORD_METADATA,
	PI_RECORD_RELATION,
	PI_RECORD_COUNTER,
	PI_RECORD_ENTITY,
	PI_RECORD_SYNC,
	PI_RECORD_MOUNT,
	PI_RECORD_CONTROL,
	PI_RECORD_CALL_SETUP,
	PI_RECORD_CALL_METHOD,
	PI_RECORD_CALL_EVENTS,
	PI_RECORD_BLOCK,
	PI_RECORD_FLOW,
	PI_RECORD_COLLECTIONS,
	PI_RECORD_PROVISIONAL,
	/* These two are only in digests; see directory.h. */
	PI_RECORD_SAMPLE_SUM,
	PI_RECORD_TOTAL,
};

/* The first record. Its time is when the recording began. */
struct pi_session_record {
	uint64_t realtime_ns; /* the same moment, since 1970 */
	const char *command;
	const char *host;
	const char *kernel;
	const char *version;   /* of pinspect */
	uint32_t processors;   /* that were online; 0 if unknown */
	const char *pid_space; /* the boot and the PID namespace; empty if unknown */
	uint64_t run;  /* a random number that the files of one rotating recorder share, or 0 */
	uint32_t part; /* this file's place among those, from 1 */
	uint8_t full_commands; /* the user wants them whole; otherwise the reader masks credentials
				*/
	uint64_t machine; /* a hash of its id, or of the boot where it has none; 0 if unknown */
	uint64_t id; /* from the reader: the same for every copy of the file, also while it grows */
};

enum pi_unit {
	PI_UNIT_CPU_NS, /* samples × interval can be checked against the kernel's CPU time */
	PI_UNIT_WALL_NS,
	PI_UNIT_COUNT,
	PI_UNIT_NONE,  /* it has no samples: `sched` gives switch, interrupt and times records */
	PI_UNIT_CALLS, /* a sample is a node of an exact call tree; the interval is 1 if it is timed
			*/
	PI_UNIT_BYTES,
	PI_UNIT_WAIT_NS, /* a sample's time is the end of the wait */
};

/* What an event holds. Readers go by these bits, and never by the event's name. */
enum pi_event_trait {
	PI_TRAIT_STACKS = 1 << 0, /* it has samples */
	PI_TRAIT_CLASS_LEAF =
		1 << 1, /* a sample's last frame is the class of an object or a lock */
	PI_TRAIT_ALLOCATIONS = 1 << 2,
	PI_TRAIT_SURVIVORS = 1 << 3, /* only the allocations that were still live at the end */
	PI_TRAIT_LOCK_WAITS = 1 << 4,
	PI_TRAIT_LOCK_HOLDERS = 1 << 5, /* the same waits, by the stack of the lock's owner */
	PI_TRAIT_TASKS = 1 << 6,	/* ITT's records */
	PI_TRAIT_SCHEDULING = 1 << 7,	/* switch, interrupt and times records */
	PI_TRAIT_INSTRUCTIONS = 1 << 8, /* block and flow records */
	PI_TRAIT_HOOKS = 1 << 9,
	PI_TRAIT_SYSCALLS = 1 << 10,
	PI_TRAIT_PAGE_FAULTS = 1 << 11,
	PI_TRAIT_MAPPINGS = 1 << 12,
	PI_TRAIT_VITALS = 1 << 13, /* the counters of vitals.h */
	PI_TRAIT_COMPILATIONS = 1 << 14,
	PI_TRAIT_DEOPTIMIZATIONS = 1 << 15,
	PI_TRAIT_EXCEPTIONS = 1 << 16,	  /* Java's */
	PI_TRAIT_NATIVE_BLOCKS = 1 << 17, /* of malloc and its like */
	PI_TRAIT_RSS = 1 << 18,		  /* the counters of rss.h */
	PI_TRAIT_PINNED = 1 << 19,	  /* waits of virtual threads that kept their carriers */
	PI_TRAIT_STALLS = 1 << 20,	  /* waits for the collector to free memory */
};

/* Words of each note that says why a JVM, or the whole command, gave no such events or calls. */
#define PI_WITHOUT_AGENT "without our agent"

/* Words of the note on a JVM that cannot sample allocations. */
#define PI_ALLOCATIONS_NEED "that needs JDK 11 or later, and no other agent that samples them"

#define PI_HOOKS_EVENT "hooks"

/* The engine of an event from another tool's file. */
#define PI_IMPORTED_ENGINE "imported"

/* Comes before the event's samples. */
struct pi_event_record {
	uint32_t id; /* below PI_MAX_EVENTS */
	uint8_t unit;
	uint8_t user_only; /* what happens in the kernel is not sampled */
	uint64_t interval; /* in the unit */
	const char *name;
	const char *engine;
	uint8_t decimals; /* of imported counts with fractions: a weight of 1 is 10^-decimals */
	uint32_t traits;  /* enum pi_event_trait */
};

/* A process started, or went on as another program. */
struct pi_process_record {
	uint32_t parent;
	const char *name;
	const char *command;
	uint8_t goes_on; /* no such thing happened: an earlier file or segment has told of it */
};

/* Names the thread from here on. Comes before its first sample. */
struct pi_thread_record {
	const char *name;
};

enum pi_stack_status {
	PI_STACK_WHOLE,
	PI_STACK_TRUNCATED, /* the copy of the stack ended before its first frame */
	PI_STACK_BROKEN,    /* the unwinder could not find a caller */
};

enum pi_thread_state {
	PI_STATE_RUNNING,
	PI_STATE_RUNNABLE, /* waiting for a CPU */
	PI_STATE_SLEEPING,
	PI_STATE_DISK, /* uninterruptible */
	PI_STATE_STOPPED,
};

struct pi_sample_record {
	uint32_t event;
	uint32_t weight;	/* the intervals that it stands for, at least 1 */
	uint8_t status;		/* enum pi_stack_status */
	uint8_t state;		/* enum pi_thread_state */
	uint32_t depth;		/* 0 to PI_MAX_DEPTH */
	const uint32_t *frames; /* root first */
	uint32_t code;		/* the number of the generated code that it was taken in, or 0 */
	uint32_t offset;	/* of the next instruction to run, in that code */
	uint64_t calls, ns;	/* of a node: how often this path was called, and its own time */
	uint8_t unsampled;	/* enum pi_unsampled_cause */
};

enum pi_provisional_action {
	PI_PROVISIONAL_ADD,
	PI_PROVISIONAL_REMOVE, /* that weight */
	PI_PROVISIONAL_DROP,   /* all that the process has of the event */
	PI_PROVISIONAL_RENAME, /* in all of those, the first of two frames becomes the second */
};

/* Changes samples that may not last, such as live objects. The reader gives no such record, but
 * after the last file the samples that are left. */
struct pi_provisional_record {
	struct pi_sample_record sample; /* so it is the record's `sample` too */
	uint8_t action;			/* enum pi_provisional_action */
};

/* Stands for many samples of one event, status, state and cause. */
struct pi_sample_sum_record {
	struct pi_sample_record sample; /* without a stack; so it is the record's `sample` too */
	uint64_t records, code_bytes;
	uint64_t squares; /* of the weights; time that was filled in counts as weights of 1 */
};

/* A row of the plain report, in intervals. With a caller it is the total of that call alone. */
struct pi_total_record {
	uint32_t event;
	uint8_t state, kind;
	uint64_t self, total;
	const char *name, *module, *caller;
};

/* Samples that were due but could not be stored. */
struct pi_lost_record {
	uint32_t event;
	uint64_t weight;
};

/* CPU time that the kernel counted since the previous usage record of the same pid. Pid 0 is the
 * time of processes that have no record of their own. */
struct pi_usage_record {
	uint64_t cpu_ns;
};

/* The kernel's work in the program, which no clock tells apart from the program's own. */
enum {
	PI_UNCOUNTED_SAMPLES = 1, /* the interrupt, and the stack copy or the signal */
	PI_UNCOUNTED_THREADS = 2, /* the events or the timer that each new one gets */
};

/* What recording cost since the previous cost record. */
struct pi_cost_record {
	uint64_t captures;   /* stacks taken */
	uint64_t capture_ns; /* for those, and in our threads in the program */
	uint64_t recorder_cpu_ns;
	uint32_t uncounted; /* PI_UNCOUNTED_ bits */
};

/* Something that the reader of the profile should know, as a sentence. */
struct pi_note_record {
	const char *text;
};

/* The last record of a complete recording. */
struct pi_end_record {
	int32_t wait_status; /* the command's, as from wait(); -1 if there is none or it runs on */
};

/* A thread was put on a CPU (running), or taken off it (runnable or sleeping). */
struct pi_switch_record {
	uint32_t cpu;
	uint8_t state; /* enum pi_thread_state: what it is from now on */
};

enum pi_interrupt_kind {
	PI_INTERRUPT_DEVICE,
	PI_INTERRUPT_TIMER,
	PI_INTERRUPT_SOFT,
};

/* An interrupt that began at the record's time, while the thread was running. */
struct pi_interrupt_record {
	uint64_t duration_ns;
	uint32_t cpu;
	uint8_t kind; /* enum pi_interrupt_kind */
};

/* How a thread spent the time that ends at the record's, since its previous such record. */
struct pi_times_record {
	uint64_t running_ns, runnable_ns, blocked_ns;
	uint64_t switches; /* times that it was put on a CPU */
};

struct pi_record_bytes {
	const uint8_t *bytes;
	uint32_t size;
};

/* What a hook holds besides its codes. */
enum {
	PI_HOOK_DATA = 1, /* in place of a value */
	PI_HOOK_CPU_NS = 2,
	PI_HOOK_PAGE_FAULTS = 4,
	PI_HOOK_SWITCHES = 8,
};

/* A trace hook that a program wrote. Those that were dropped are lost records of `hooks`. */
struct pi_hook_record {
	uint8_t major;
	uint32_t parts; /* PI_HOOK_ bits */
	int32_t minor, value;
	struct pi_record_bytes data;		/* at most PI_MAX_HOOK_DATA */
	uint64_t cpu_ns, page_faults, switches; /* the thread's, since it started */
};

/* A thread entered a system call. */
struct pi_syscall_record {
	uint32_t number;
	const char *name; /* empty if unknown */
};

struct pi_syscall_return_record {
	uint32_t number;
	uint32_t error; /* an errno, or 0 and a result */
	uint64_t result;
};

struct pi_page_fault_record {
	uint64_t address; /* that was touched */
	uint64_t pc;
};

/* Code was mapped into a process, or was found there when recording began. */
struct pi_mapping_record {
	uint64_t address, size;
	uint64_t offset;  /* in the file */
	const char *path; /* or the kernel's name for what is no file */
};

/* A piece of generated code. It may come after samples that name it, or not at all. */
struct pi_code_record {
	uint32_t number;  /* from 1 in each recording */
	uint32_t machine; /* as ELF numbers CPUs */
	uint64_t address;
	struct pi_record_bytes data; /* at most PI_MAX_CODE */
};

/* What a live run did with its call trees, for playback to do the same. */
enum pi_call_action {
	PI_CALLS_BEGIN,
	PI_CALLS_FLUSH,
	PI_CALLS_END,
};

/* What the call events after a `begin` hold, and what their probes cost. */
struct pi_call_setup_record {
	uint8_t action;	     /* enum pi_call_action */
	uint8_t trace;	     /* enum pi_call_trace */
	uint32_t sources;    /* a bit for each enum pi_call_source */
	uint64_t tick_scale; /* nanoseconds a tick, times 2^32 */
	uint64_t ticks;	     /* since the agent started */
	const char *metrics; /* as METRICS= takes them */
	const char *costs;   /* as CALSTATS= stores them */
};

/* Comes before the call events that name it, and again if more is learned. */
struct pi_call_method_record {
	uint32_t id;
	uint32_t traits; /* enum pi_method_trait */
	const char *owner, *name, *descriptor;
	const char *refusal; /* why it has no probes, or empty */
};

/* A run of one thread's entries and exits. */
struct pi_call_events_record {
	uint32_t flow; /* the thread's number, which unlike its tid is never used again */
	struct pi_record_bytes data;
};

/* What the last instruction of a block is. */
enum pi_block_end {
	PI_END_OTHER,
	PI_END_CALL,
	PI_END_RETURN,
	PI_END_JUMP, /* to a fixed place, perhaps on a condition */
	PI_END_INDIRECT,
	PI_END_SYSCALL,
	PI_BLOCK_ENDS
};

/* Instructions that ran one after the other. It comes before the flow that names it. */
struct pi_block_record {
	uint32_t number; /* counts up from PI_FIRST_BLOCK, and may start again */
	uint8_t end;	 /* enum pi_block_end */
	uint8_t kind;	 /* enum pi_function_kind */
	uint32_t machine;
	uint64_t address;
	uint64_t start;	 /* of its function, as in struct pi_function */
	uint32_t offset; /* bytes into that function */
	const char *function, *module, *build_id;
	struct pi_record_bytes data;	/* at most PI_MAX_BLOCK_BYTES */
	struct pi_record_bytes lengths; /* a byte for each instruction */
	struct pi_record_bytes lines;	/* Java: a varint for each instruction */
};

/* The next blocks that a thread ran, as format/flow.h stores them. */
struct pi_branches_record {
	uint32_t steps; /* at most PI_MAX_FLOW_STEPS */
	uint64_t instructions;
	struct pi_record_bytes choices, surprises;
};

/* A collector's pauses since its previous such record. Those whose times are known are tasks
 * too. */
struct pi_collections_record {
	uint64_t count, pause_ns;
	const char *collector;
};

struct pi_record {
	enum pi_record_type type;
	uint64_t time_ns;  /* CLOCK_MONOTONIC; records are nearly, not strictly, in order */
	uint32_t pid, tid; /* 0 where they do not apply */
	union {
		struct pi_session_record session;
		struct pi_event_record event;
		struct pi_process_record process;
		struct pi_thread_record thread;
		struct pi_sample_record sample;
		struct pi_provisional_record provisional;
		struct pi_sample_sum_record sample_sum;
		struct pi_total_record total;
		struct pi_lost_record lost;
		struct pi_usage_record usage;
		struct pi_cost_record cost;
		struct pi_note_record note;
		struct pi_end_record end;
		struct pi_switch_record context_switch;
		struct pi_interrupt_record interrupt;
		struct pi_times_record times;
		struct pi_hook_record hook;
		struct pi_syscall_record syscall;
		struct pi_syscall_return_record syscall_return;
		struct pi_page_fault_record page_fault;
		struct pi_mapping_record mapping;
		struct pi_code_record code;
		struct pi_name_record name;
		struct pi_task_begin_record task_begin;
		struct pi_task_end_record task_end;
		struct pi_marker_record marker;
		struct pi_metadata_record metadata;
		struct pi_relation_record relation;
		struct pi_counter_record counter;
		struct pi_entity_record entity;
		struct pi_sync_record sync;
		struct pi_mount_record mount;
		struct pi_control_record control;
		struct pi_call_setup_record call_setup;
		struct pi_call_method_record call_method;
		struct pi_call_events_record call_events;
		struct pi_block_record block;
		struct pi_branches_record flow;
		struct pi_collections_record collections;
	};
};

#endif
