#include "read/interchange/jfr/pools.h"

#include "read/interchange/jfr/constants.h"
#include "read/query/short_name.h"

#define NO_LINE UINT32_MAX

/* In this order async-profiler's converter gives them the right colours. */
enum {
	INTERPRETED,
	COMPILED,
	INLINED,
	NATIVE,
	CPP,
	KERNEL,
	C1_COMPILED
};
static const char *const frame_types[] = { "Interpreted", "JIT compiled", "Inlined",	"Native",
					   "C++",	  "Kernel",	  "C1 compiled" };

static const char *const thread_states[] = { "STATE_RUNNABLE", "STATE_SLEEPING", "STATE_DEFAULT" };

static uint64_t key_in(struct pi_jfr_pools *pools, struct pi_tally *tally, const void *bytes,
		       size_t size)
{
	struct pi_sum *sum = pi_tally_add(tally, bytes, size, 0);

	pools->failed |= !sum;
	return sum ? (uint64_t)(sum - tally->sums.items) + 1 : 0;
}

/* An entry is kept as the numbers of its fields. */
#define ENTRY(pools, tally, ...)                                    \
	key_in(pools, &(pools)->tally, (uint64_t[]){ __VA_ARGS__ }, \
	       sizeof((uint64_t[]){ __VA_ARGS__ }))

static uint64_t symbol(struct pi_jfr_pools *pools, const char *text)
{
	return key_in(pools, &pools->symbols, text, strlen(text) + 1);
}

uint64_t pi_jfr_thread_key(struct pi_jfr_pools *pools, uint32_t pid, uint32_t tid)
{
	uint32_t number = 0;

	pools->failed |= !pi_threads_number(&pools->threads, pid, tid, &number);
	return number + 1;
}

/* Readers take a class that begins with a bracket for an array, which [vdso] is not. */
static uint64_t class_of_library(struct pi_jfr_pools *pools, const char *name)
{
	pools->text.count = 0;
	pi_buffer_printf(&pools->text, "%.*s", (int)strcspn(name, "]") - (*name == '['),
			 name + (*name == '['));
	return pools->text.failed
		       ? 0
		       : ENTRY(pools, classes, 0, symbol(pools, (char *)pools->text.items), 0, 0);
}

uint64_t pi_jfr_class_key(struct pi_jfr_pools *pools, const char *name)
{
	if (*name == '[')
		return class_of_library(pools, name);
	pools->text.count = 0;
	pi_append_internal_name(&pools->text, name);
	if (pools->text.failed)
		return 0;

	char *internal = (char *)pools->text.items, *hidden = strstr(internal, "/0x");
	uint64_t own = symbol(pools, internal), package = 0;
	char *slash =
		memrchr(internal, '/', hidden ? (size_t)(hidden - internal) : pools->text.count);
	if (slash && *internal != '[') {
		*slash = '\0';
		package = ENTRY(pools, packages, symbol(pools, internal));
	}
	return ENTRY(pools, classes, 0, own, package, 0);
}

static const struct pi_frame *frame_of(const struct pi_labels *labels, uint32_t key)
{
	return pi_names_frame(labels->names, key & PI_KEY_LABEL ? 0 : key);
}

static uint64_t add_method(struct pi_jfr_pools *pools, const struct pi_labels *labels, uint32_t key)
{
	const struct pi_label *label = pi_key_label(labels, key);
	const struct pi_function *function =
		pi_names_function(labels->names, frame_of(labels, key)->function);
	const char *dot = label->kind == PI_FUNCTION_JAVA
				  ? memrchr(label->name, '.', strcspn(label->name, "("))
				  : NULL;

	if (!dot)
		return ENTRY(
			pools, methods,
			class_of_library(pools, label->kind == PI_FUNCTION_KERNEL && !*label->module
							? "kernel"
							: label->module),
			symbol(pools, label->text), symbol(pools, PI_JFR_NATIVE_DESCRIPTOR), 0, 0);

	size_t length = (size_t)(dot - label->name);
	PI_CLEANUP(free) char *owner = strndup(label->name, length);
	pools->failed |= !owner;
	return ENTRY(pools, methods, pi_jfr_class_key(pools, owner ?: ""),
		     symbol(pools, label->text + length + 1),
		     symbol(pools, function->descriptor
					   ? pi_names_string(labels->names, function->descriptor)
					   : "()V"),
		     0, 0);
}

uint64_t pi_jfr_method_key(struct pi_jfr_pools *pools, const struct pi_labels *labels, uint32_t key)
{
	struct pi_map_slot *slot = pi_map_put(&pools->method_of_key, key);

	pools->failed |= !slot;
	return slot ? slot->number ?: (slot->number = add_method(pools, labels, key)) : 0;
}

static unsigned type_of(const struct pi_frame *frame, const struct pi_function *function)
{
	if (function->kind == PI_FUNCTION_KERNEL)
		return KERNEL;
	if (function->kind != PI_FUNCTION_JAVA || frame->tier == PI_TIER_JNI)
		return NATIVE;
	if (frame->inlined)
		return INLINED;
	if (frame->tier == PI_TIER_INTERPRETER)
		return INTERPRETED;
	return frame->tier == PI_TIER_C1 ? C1_COMPILED : COMPILED;
}

uint64_t pi_jfr_stack_key(struct pi_jfr_pools *pools, const struct pi_labels *labels,
			  const struct pi_tree *tree, uint32_t leaf)
{
	const struct pi_node *nodes = tree->nodes.items;
	struct pi_map_slot *slot = pi_map_put(&pools->stack_of_node, leaf);
	bool truncated = false;
	size_t depth = 0;

	pools->failed |= leaf && !slot;
	if (!slot || slot->number)
		return slot ? slot->number : 0;
	for (uint32_t node = leaf; node != 0; node = nodes[node].parent, depth++)
		truncated |= (nodes[node].label & PI_KEY_LABEL) &&
			     pi_key_label(labels, nodes[node].label)->kind == PI_LABEL_MARKER;
	slot->number = ++pools->stack_count;
	pi_jfr_numbers(&pools->stacks, slot->number, truncated, depth);
	for (uint32_t node = leaf; node != 0; node = nodes[node].parent) {
		const struct pi_frame *frame = frame_of(labels, nodes[node].label);
		const struct pi_function *function =
			pi_names_function(labels->names, frame->function);
		bool has_line = function->kind == PI_FUNCTION_JAVA && frame->position;

		pi_jfr_numbers(&pools->stacks, pi_jfr_method_key(pools, labels, nodes[node].label),
			       has_line ? frame->position : frame->line ?: NO_LINE, 0, type_of(frame, function));
	}
	return slot->number;
}

void pi_jfr_pools_end_scan(struct pi_jfr_pools *pools)
{
	pi_map_clear(&pools->method_of_key);
	pi_map_clear(&pools->stack_of_node);
}

/* The JDK refuses an empty pool. Returns the number of pools that it has begun. */
static unsigned begin_pool(struct pi_buffer *chunk, enum pi_jfr_type type, size_t count)
{
	if (count > 0)
		pi_jfr_numbers(chunk, type, count);
	return count > 0;
}

static unsigned put_words(struct pi_buffer *chunk, enum pi_jfr_type type, const char *const *words,
			  size_t count, unsigned first_key)
{
	begin_pool(chunk, type, count);
	for (size_t i = 0; i < count; i++) {
		pi_buffer_varint(chunk, first_key + i);
		pi_jfr_string(chunk, words[i]);
	}
	return 1;
}

static unsigned put_threads(struct pi_buffer *chunk, const struct pi_threads *threads,
			    const struct pi_summary *summary)
{
	unsigned pools = begin_pool(chunk, PI_JFR_THREAD, threads->ids.count);

	for (size_t i = 0; i < threads->ids.count; i++) {
		struct pi_thread_id id = threads->ids.items[i];
		const char *name = pi_thread_name(summary, id.pid, id.tid);

		if (id.tid == 0 && !*name)
			name = pi_process_name(summary, id.pid);
		pi_buffer_varint(chunk, i + 1);
		/* We do not know Java's id of a thread, and readers tell threads apart by it. */
		for (int twice = 0; twice < 2; twice++) {
			pi_jfr_string(chunk, name);
			pi_buffer_varint(chunk, id.tid);
		}
		pi_buffer_varint(chunk, 0);
	}
	return pools;
}

static unsigned put_entries(struct pi_buffer *chunk, enum pi_jfr_type type,
			    const struct pi_tally *tally)
{
	unsigned pools = begin_pool(chunk, type, tally->sums.count);

	for (size_t i = 0; i < tally->sums.count; i++) {
		const struct pi_sum *entry = &tally->sums.items[i];

		pi_buffer_varint(chunk, i + 1);
		if (type == PI_JFR_SYMBOL)
			pi_jfr_string(chunk, entry->key);
		else
			pi_jfr_put_numbers(chunk, entry->key, entry->size / sizeof(uint64_t));
	}
	return pools;
}

void pi_jfr_put_pools(struct pi_buffer *chunk, struct pi_jfr_pools *pools,
		      const struct pi_summary *summary)
{
	size_t start = chunk->count;

	/* The start, the duration, the distance to earlier constants, and their kind. */
	pi_jfr_numbers(chunk, PI_JFR_CONSTANTS, 0, 0, 0, 1);

	size_t first = chunk->count;
	unsigned count = put_words(chunk, PI_JFR_FRAME_TYPE, frame_types, PI_COUNT(frame_types), 0);
	count += put_words(chunk, PI_JFR_THREAD_STATE, thread_states, PI_COUNT(thread_states),
			   PI_JFR_RUNNABLE);
	count += put_threads(chunk, &pools->threads, summary);
	count += begin_pool(chunk, PI_JFR_STACK, pools->stack_count);
	pi_buffer_put(chunk, pools->stacks.items, pools->stacks.count);
	count += put_entries(chunk, PI_JFR_METHOD, &pools->methods);
	count += put_entries(chunk, PI_JFR_CLASS, &pools->classes);
	count += put_entries(chunk, PI_JFR_PACKAGE, &pools->packages);
	count += put_entries(chunk, PI_JFR_SYMBOL, &pools->symbols);
	pi_buffer_insert_varint(chunk, first, count);
	pi_jfr_end_event(chunk, start);
	chunk->failed |= pools->failed || pools->stacks.failed || pools->text.failed;
}

void pi_jfr_pools_clear(struct pi_jfr_pools *pools)
{
	pi_jfr_pools_end_scan(pools);
	pi_threads_clear(&pools->threads);
	pi_tally_clear(&pools->symbols);
	pi_tally_clear(&pools->packages);
	pi_tally_clear(&pools->classes);
	pi_tally_clear(&pools->methods);
	pi_buffer_clear(&pools->stacks);
	pi_buffer_clear(&pools->text);
}
