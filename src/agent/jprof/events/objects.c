/* OBJECTINFO. Each object that is counted gets a tag that names its site, by which a walk of the
 * heap finds the live ones. */
#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/probes.h"
#include "agent/jprof/probes/stream.h"
#include "base/hash.h"

/* A tag is the collection's number, that of the last walk which met the object, and the site. */
#define COLLECTION_SHIFT 48
#define WALK_SHIFT 32

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static pi_object_counts sites, counted;
static struct pi_map site_numbers, labels;
static struct pi_paths paths;
static _Atomic bool is_on;
static bool has_begun;
static uint16_t collection, walk;

static uint32_t node_of(const struct pi_call_state *state)
{
	if (!pi_collection.streams)
		return state->at;

	uint32_t node = pi_paths_child(&paths, 0, state->thread.tid);
	for (uint32_t depth = 0; depth + 1 < state->at; depth++)
		node = pi_paths_child(&paths, node, pi_stream_recall(state, depth));
	return node;
}

/* From 1; 0 when memory is out. */
static uint32_t site_of(uint32_t node, const char *class, uint64_t size)
{
	uint64_t name = pi_hash_bytes(class, strlen(class), size) | 1;
	struct pi_map_slot *site = pi_map_put(&site_numbers, pi_hash_mix(name, node) | 1);

	if (!site || site->number)
		return site ? (uint32_t)site->number : 0;

	struct pi_map_slot *label = pi_map_put(&labels, name);
	if (label && !label->number)
		label->number = pi_paths_object_label(&paths, class, size);
	if (label && pi_vector_push(&sites, (struct pi_object_count){
						    .node = node,
						    .name = pi_paths_text(
							    &paths, (uint32_t)label->number) }))
		site->number = sites.count;
	return (uint32_t)site->number;
}

static void count(JNIEnv *jni, jthread thread, jobject object, const char *class, uint64_t size)
{
	const struct pi_call_state *state = pi_call_state_at(
		pi_call_state_of(jni, thread, (int64_t)pi_java_number_of(jni, thread)));

	if (!state->at || state->is_gauge)
		return;
	pthread_mutex_lock(&lock);
	uint32_t site =
		is_on ? site_of(node_of(state), class, pi_jprof.options->by_size ? size : 0) : 0;
	uint64_t tag = (uint64_t)collection << COLLECTION_SHIFT | site;
	if (site) {
		sites.items[site - 1].values[PI_ALLOCATED_OBJECTS]++;
		sites.items[site - 1].values[PI_ALLOCATED_BYTES] += size;
	}
	pthread_mutex_unlock(&lock);
	if (is_on && (!site || (*jvmti)->SetTag(jvmti, object, (jlong)tag) != 0))
		pi_collection.warning = "Memory ran out, so some objects were not counted.";
}

bool pi_objects_select(const struct pi_allocation *allocation, char name[PI_CLASS_NAME_SIZE])
{
	const struct pi_jprof_options *options = pi_jprof.options;

	if (allocation->size < options->least_bytes)
		return false;
	pi_java_class_name(allocation->jvmti, allocation->class, PI_AS_IN_JPROF, name);
	return pi_selects_method(&options->object_classes, true, pi_utf(name), pi_utf(""));
}

static void on_object(const struct pi_allocation *allocation)
{
	char name[PI_CLASS_NAME_SIZE];

	pi_probe_pause();
	if (is_on && pi_objects_select(allocation, name))
		count(allocation->jni, allocation->thread, allocation->object, name,
		      allocation->size);
	pi_probe_resume();
}

/* JVMTI calls this for each reference, and so more than once for an object. */
static jint JNICALL on_reference(jvmtiHeapReferenceKind kind PI_UNUSED,
				 const jvmtiHeapReferenceInfo *info PI_UNUSED,
				 jlong class_tag PI_UNUSED, jlong referrer_class_tag PI_UNUSED,
				 jlong size, jlong *tag, jlong *referrer_tag PI_UNUSED,
				 jint length PI_UNUSED, void *unused PI_UNUSED)
{
	uint64_t bits = (uint64_t)*tag;
	uint32_t site = (uint32_t)bits;

	if (bits >> COLLECTION_SHIFT == collection && (uint16_t)(bits >> WALK_SHIFT) != walk &&
	    site - 1 < counted.count) {
		counted.items[site - 1].values[PI_LIVE_OBJECTS]++;
		counted.items[site - 1].values[PI_LIVE_BYTES] += (uint64_t)size;
		*tag = (jlong)((uint64_t)collection << COLLECTION_SHIFT |
			       (uint64_t)walk << WALK_SHIFT | site);
	}
	return JVMTI_VISIT_OBJECTS;
}

static int by_node(const void *left, const void *right)
{
	const struct pi_object_count *a = left, *b = right;

	return (a->node > b->node) - (a->node < b->node) ?: strcmp(a->name, b->name);
}

static int take_stock(struct pi_err *err)
{
	static const jvmtiHeapCallbacks callbacks = { .heap_reference_callback = on_reference };

	pthread_mutex_lock(&lock);
	bool has_room = pi_vector_reserve(&counted, sites.count + 1);
	counted.count = has_room ? sites.count : 0;
	if (counted.count > 0)
		memcpy(counted.items, sites.items, sites.count * sizeof(*sites.items));
	pthread_mutex_unlock(&lock);
	if (!has_room)
		return pi_fail(err, ENOMEM, "out of memory");
	walk = walk % UINT16_MAX + 1;

	jvmtiError error = (*jvmti)->FollowReferences(jvmti, JVMTI_HEAP_FILTER_UNTAGGED, NULL, NULL,
						      &callbacks, NULL);
	if (error)
		pi_collection.warning = "The JVM did not walk its heap, so LO and LB are unknown.";
	/* Objects go on coming while we walk. */
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < counted.count; i++)
		memcpy(counted.items[i].values, sites.items[i].values,
		       PI_LIVE_OBJECTS * sizeof(uint64_t));
	pthread_mutex_unlock(&lock);
	qsort(counted.items, counted.count, sizeof(*counted.items), by_node);
	return 0;
}

const pi_object_counts *pi_objects_counted(void)
{
	return pi_jprof.options->object_info ? &counted : NULL;
}

size_t pi_objects_path(uint32_t node, uint32_t *path, size_t room)
{
	size_t length = 0;

	pthread_mutex_lock(&lock);
	for (uint32_t at = node; at; at = paths.tree.nodes.items[at].parent)
		length++;
	for (size_t i = length; i-- > 0; node = paths.tree.nodes.items[node].parent)
		if (i < room)
			path[i] = paths.tree.nodes.items[node].label;
	pthread_mutex_unlock(&lock);
	return PI_MIN(length, room);
}

int pi_objects_listen(enum pi_subscriber subscriber, uint64_t interval, pi_allocation_hook *hook,
		      struct pi_err *err)
{
	if (!pi_allocations_listen(pi_jprof.vm, subscriber, interval, hook))
		return pi_fail(err, ENOTSUP,
			       "OBJECTINFO and SCS=ALLOCATED_BYTES need JDK 11 or later, and no "
			       "other agent that samples allocations");
	/* The JVM tells nothing of the buffers that its threads have now; a collection ends
	 * those. */
	return hook && interval == PI_EVERY_OBJECT ? pi_jprof_collect_garbage(err) : 0;
}

static int open_objects(struct pi_err *err)
{
	if (!pi_jprof.options->object_info)
		return 0;
	return pi_jprof_environment(&jvmti, &(jvmtiCapabilities){ .can_tag_objects = 1 },
				    &(jvmtiEventCallbacks){ 0 }, err)
		       ?: pi_objects_listen(PI_SUBSCRIBER_OBJECTINFO, PI_EVERY_OBJECT, NULL, err);
}

static void forget_all(void)
{
	pthread_mutex_lock(&lock);
	sites.count = counted.count = 0;
	pi_map_clear(&site_numbers);
	pi_map_clear(&labels);
	pi_paths_clear(&paths);
	collection++;
	pthread_mutex_unlock(&lock);
}

static int start(JNIEnv *jni, struct pi_err *err)
{
	if (is_on)
		return 0;
	if (!has_begun)
		forget_all();
	pi_java_prepare(jni);
	is_on = true;

	int rc = pi_objects_listen(PI_SUBSCRIBER_OBJECTINFO, PI_EVERY_OBJECT, on_object, err);
	is_on = rc == 0;
	has_begun |= is_on;
	return rc;
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	if (!pi_jprof.options->object_info)
		return 0;
	if (action == PI_JPROF_START)
		return start(jni, err);
	if (action != PI_JPROF_FLUSH) {
		is_on = false;
		pi_allocations_leave(PI_SUBSCRIBER_OBJECTINFO);
	}
	if (action == PI_JPROF_RESET || !has_begun)
		return 0;
	has_begun = action == PI_JPROF_FLUSH;
	return take_stock(err);
}

const struct pi_jprof_part pi_jprof_objects = { .open = open_objects, .act = act };
