#include "agent/jprof/probes/runaway.h"

#include <pthread.h>

#include "protocol/stack_room.h"

/* Without probes, a frame of at least 32 bytes holds a method twice at most. This leaves a
 * margin. */
#define LEAST_BYTES_A_LEVEL 12

#define NODES_BETWEEN_LOOKS 4096

static size_t most_levels(void)
{
	pthread_attr_t attributes;
	size_t size = SIZE_MAX;

	if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstacksize(&attributes, &size);
		pthread_attr_destroy(&attributes);
	}
	return pi_stack_unenlarged(size) < size ? pi_stack_unenlarged(size) / LEAST_BYTES_A_LEVEL
						: SIZE_MAX;
}

static const struct pi_call_node *node_at(uint32_t offset)
{
	return pi_call_node(&pi_collection.space, offset);
}

/* How often the method in the middle of the path is on it. In a long recursion, that one recurs. */
static size_t count_levels(uint32_t node, size_t depth)
{
	uint32_t middle = node;
	size_t levels = 0;

	for (size_t i = 0; i < depth / 2; i++)
		middle = node_at(middle)->parent;
	for (; node; node = node_at(node)->parent)
		levels += node_at(node)->method == node_at(middle)->method;
	return levels;
}

bool pi_is_runaway(struct pi_call_state *state, uint32_t parent, uint32_t method)
{
	uint64_t call = (uint64_t)parent << 32 | method;
	size_t depth = 0;

	if (state->runaway == call)
		return true;
	if (state->nodes_until_check-- > 0)
		return false;
	for (uint32_t node = parent; node; node = node_at(node)->parent)
		depth++;
	state->nodes_until_check = (uint32_t)PI_MAX(depth / 8, NODES_BETWEEN_LOOKS);
	if (depth < NODES_BETWEEN_LOOKS || count_levels(parent, depth) <= most_levels())
		return false;
	state->runaway = call;
	return true;
}

void pi_end_runaway(JNIEnv *jni)
{
	jclass class = (*jni)->FindClass(jni, "java/lang/StackOverflowError");

	if (class)
		(*jni)->ThrowNew(jni, class, NULL);
}
