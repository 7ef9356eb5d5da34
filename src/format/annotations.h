/*
 * annotations.h: the records of the event `itt`, in which a program describes its own work.
 *
 * A `name`, `domain`, `key` or `kind_name` is a string of the name table, or 0 for none. One
 * thread's records are in the order of its calls. So are those of a whole process, except the
 * begins and ends of plain nested tasks. A program may supply times, which can be in any order.
 */
#ifndef PI_FORMAT_ANNOTATIONS_H
#define PI_FORMAT_ANNOTATIONS_H

#include <stdbool.h>
#include <stdint.h>

#define PI_ITT_EVENT "itt"

/* The program's own name for one instance of something, within its process. All 0: none. */
struct pi_instance {
	uint64_t d1, d2, d3;
};

/* The lowest byte of an id's d3 if d1 and d2 are a W3C trace id, the upper half first. */
#define PI_HAS_TRACE_ID 0x54

/* A task in this domain is work that another task has handed over. Its parent has the thread of
 * that one, a time at which it was open there, and the time at which this work joined its queue. */
#define PI_HANDOFF_DOMAIN "handoff"
#define PI_SQL_DOMAIN "sql"

/* With its id, this makes the tid of a virtual thread. */
#define PI_VIRTUAL_TID 0x80000000u

static inline bool pi_instance_is_set(const struct pi_instance *id)
{
	return (id->d1 | id->d2 | id->d3) != 0;
}

/* Defines the segment's next name. Only the writer and the reader see it. */
struct pi_name_record {
	const char *text;
};

/* Each says how an end finds its begin. */
enum pi_task_kind {
	PI_TASK_NESTED,	    /* the innermost of the thread, or of the virtual thread */
	PI_TASK_OVERLAPPED, /* by domain and id, on any thread */
	PI_TASK_REGION,	    /* likewise; it belongs to the process */
	PI_TASK_FRAME,	    /* likewise */
	PI_TASK_EVENT,	    /* by name, on the same thread */
	PI_TASK_GC,	    /* a pause of the JVM; one at a time in a process */
};

struct pi_task_begin_record {
	uint32_t name, domain;
	uint8_t kind;	/* enum pi_task_kind */
	uint8_t symbol; /* the name is a function's, still mangled */
	uint64_t fiber; /* the virtual thread that the record's thread carries, or 0 */
	struct pi_instance id, parent;
};

struct pi_task_end_record {
	uint8_t kind;
	uint8_t lost; /* the real end was dropped, and came before this time */
	uint64_t fiber;
	uint32_t name, domain; /* where the kind needs them */
	struct pi_instance id;
	uint8_t failed; /* it ended in an exception */
};

enum pi_annotation_scope {
	PI_SCOPE_UNKNOWN,
	PI_SCOPE_GLOBAL,
	PI_SCOPE_PROCESS,
	PI_SCOPE_THREAD,
	PI_SCOPE_TASK,
	PI_SCOPE_MARKER,
};

struct pi_marker_record {
	uint32_t name, domain;
	uint8_t scope; /* enum pi_annotation_scope */
	uint64_t fiber;
	struct pi_instance id;
};

/* About the instance `id`, or without one about the scope: a task is the thread's innermost. */
struct pi_metadata_record {
	uint32_t key, domain;
	uint8_t scope;
	uint8_t numbers; /* the value is numbers in decimal, separated by commas */
	const char *value;
	struct pi_instance id;
};

/* Read as "head is ... tail". */
enum pi_relation {
	PI_RELATION_UNKNOWN,
	PI_RELATION_DEPENDENT_ON,
	PI_RELATION_SIBLING_OF,
	PI_RELATION_PARENT_OF,
	PI_RELATION_CONTINUATION_OF,
	PI_RELATION_CHILD_OF,
	PI_RELATION_CONTINUED_BY,
	PI_RELATION_PREDECESSOR_TO,
};

struct pi_relation_record {
	uint32_t domain;
	uint8_t relation;	       /* enum pi_relation */
	struct pi_instance head, tail; /* no head: the thread's innermost task */
};

enum pi_number_form {
	PI_NUMBER_UNSIGNED,
	PI_NUMBER_SIGNED,
	PI_NUMBER_REAL, /* the bits of a double */
};

/* A counter of the process has this value from now on. */
struct pi_counter_record {
	uint32_t name, domain;
	uint8_t form; /* enum pi_number_form */
	uint64_t value;
};

enum pi_entity_action {
	PI_ENTITY_CREATE,
	PI_ENTITY_DESTROY, /* the id may be used for something else from now on */
	PI_ENTITY_GROUP,   /* the id is a group of tasks, with a name and a parent */
};

struct pi_entity_record {
	uint32_t name, domain;
	uint8_t action; /* enum pi_entity_action */
	struct pi_instance id, parent;
};

/* A wait lasts from prepare to acquired or cancel, and a hold from acquired to releasing. */
enum pi_sync_action {
	PI_SYNC_CREATE,
	PI_SYNC_RENAME,
	PI_SYNC_DESTROY,
	PI_SYNC_PREPARE,
	PI_SYNC_CANCEL,
	PI_SYNC_ACQUIRED,
	PI_SYNC_RELEASING,
};

struct pi_sync_record {
	uint8_t action; /* enum pi_sync_action */
	uint64_t address;
	uint32_t name, kind_name; /* with create and rename */
};

/* The thread carries this virtual thread from now on, or with 0 none that has an open task. */
struct pi_mount_record {
	uint64_t fiber;
};

enum pi_control_action {
	PI_CONTROL_PAUSE,
	PI_CONTROL_RESUME,
	PI_CONTROL_DETACH,
};

/* While a process is paused, nothing of it begins. */
struct pi_control_record {
	uint8_t action; /* enum pi_control_action */
};

#endif
