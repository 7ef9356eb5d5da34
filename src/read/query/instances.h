/* instances.h: what the program's ids stand for at each point of a recording, with the metadata and
 * the relations that it gave them. A zeroed struct is empty. Instances count from 1; 0 means that
 * memory is out. */
#ifndef PI_READ_QUERY_INSTANCES_H
#define PI_READ_QUERY_INSTANCES_H

#include "read/query/tasks.h"

struct pi_annotation_pair {
	const char *key;
	char *value;
};

/* A task, a group or a marker. A relation may name it before it happens. */
struct pi_known_instance {
	const char *name; /* NULL until it happens */
	uint8_t kind;	  /* of its span, or PI_SPAN_KINDS for a moment */
	bool ended, shown;
	uint32_t pid, tid;
	uint64_t fiber;
	uint64_t start_ns, end_ns;
	PI_VECTOR(struct pi_annotation_pair) metadata;
};

struct pi_known_relation {
	uint32_t head, tail;
	uint8_t relation;
};

struct pi_instances {
	PI_VECTOR(struct pi_known_instance) all;
	PI_VECTOR(struct pi_known_relation) relations;
	struct pi_map by_id;
};

/* Valid until the next one is added. */
static inline struct pi_known_instance *pi_instance_at(const struct pi_instances *instances,
						       uint64_t number)
{
	return &instances->all.items[number - 1];
}

/* What the id stands for now. */
uint32_t pi_instance_named(struct pi_instances *instances, uint32_t pid,
			   const struct pi_instance *id);

/* Notes that a span, or a moment in the form of one, has begun, and sets its tag to its
 * instance. */
bool pi_instance_begin(struct pi_instances *instances, struct pi_task_span *span);

/* The span's instance, which a span without an id gets only now. */
uint32_t pi_instance_of(struct pi_instances *instances, struct pi_task_span *span);

void pi_instance_forget_id(struct pi_instances *instances, uint32_t pid,
			   const struct pi_instance *id);

bool pi_instance_add_metadata(struct pi_known_instance *instance, const char *key,
			      const struct pi_metadata_record *metadata);
void pi_instance_drop_metadata(struct pi_known_instance *instance);

void pi_instances_clear(struct pi_instances *instances);

#endif
