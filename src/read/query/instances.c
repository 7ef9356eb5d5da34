#include "read/query/instances.h"

#include "base/hash.h"
#include "base/util.h"

#define MAX_INSTANCES (1u << 25)

static uint64_t key_of(uint32_t pid, const struct pi_instance *id)
{
	return pi_hash_bytes(id, sizeof(*id), pid) | 1;
}

static uint32_t add_instance(struct pi_instances *instances)
{
	return instances->all.count < MAX_INSTANCES &&
			       pi_vector_push(&instances->all, (struct pi_known_instance){ 0 })
		       ? (uint32_t)instances->all.count
		       : 0;
}

uint32_t pi_instance_named(struct pi_instances *instances, uint32_t pid,
			   const struct pi_instance *id)
{
	struct pi_map_slot *slot = pi_map_put(&instances->by_id, key_of(pid, id));

	if (slot && !slot->number)
		slot->number = add_instance(instances);
	return slot ? (uint32_t)slot->number : 0;
}

void pi_instance_forget_id(struct pi_instances *instances, uint32_t pid,
			   const struct pi_instance *id)
{
	pi_map_remove(&instances->by_id, key_of(pid, id));
}

static bool place(struct pi_instances *instances, uint32_t number, struct pi_task_span *span)
{
	if (number == 0)
		return false;

	struct pi_known_instance *instance = pi_instance_at(instances, number);
	instance->name = span->name;
	instance->kind = span->kind;
	instance->pid = span->pid;
	instance->tid = span->tid;
	instance->fiber = span->fiber;
	instance->start_ns = instance->end_ns = span->start_ns;
	span->tag = number;
	return true;
}

uint32_t pi_instance_of(struct pi_instances *instances, struct pi_task_span *span)
{
	return span->tag || place(instances, add_instance(instances), span) ? (uint32_t)span->tag
									    : 0;
}

bool pi_instance_begin(struct pi_instances *instances, struct pi_task_span *span)
{
	if (pi_instance_is_set(&span->id)) {
		uint32_t number = pi_instance_named(instances, span->pid, &span->id);
		/* Programs use an id again without destroying it. */
		if (number && pi_instance_at(instances, number)->name) {
			pi_instance_forget_id(instances, span->pid, &span->id);
			number = pi_instance_named(instances, span->pid, &span->id);
		}
		if (!place(instances, number, span))
			return false;
	}
	if (!pi_instance_is_set(&span->parent))
		return true;

	struct pi_known_relation child = { pi_instance_of(instances, span),
					   pi_instance_named(instances, span->pid, &span->parent),
					   PI_RELATION_CHILD_OF };
	return child.head && child.tail && pi_vector_push(&instances->relations, child);
}

bool pi_instance_add_metadata(struct pi_known_instance *instance, const char *key,
			      const struct pi_metadata_record *metadata)
{
	struct pi_annotation_pair pair = { key, strdup(metadata->value) };

	if (key && pair.value && pi_vector_push(&instance->metadata, pair))
		return true;
	free(pair.value);
	return false;
}

void pi_instance_drop_metadata(struct pi_known_instance *instance)
{
	for (size_t i = 0; i < instance->metadata.count; i++)
		free(instance->metadata.items[i].value);
	free(pi_take(instance->metadata.items));
	instance->metadata.count = instance->metadata.capacity = 0;
}

void pi_instances_clear(struct pi_instances *instances)
{
	for (size_t i = 0; i < instances->all.count; i++)
		pi_instance_drop_metadata(&instances->all.items[i]);
	free(instances->all.items);
	free(instances->relations.items);
	pi_map_clear(&instances->by_id);
	*instances = (struct pi_instances){ 0 };
}
