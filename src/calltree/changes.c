#include "calltree/changes.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "calltree/notes.h"
#include "format/columns.h"

/* Nothing below a node changes unless it is called or is on its thread's stack. Either makes it hot
 * for this pass and the next, since a call may still be under way. A pass leaves out what is cold.
 * The passes that are left are kept in the top bits of the calls that were sent. */
#define HEAT_SHIFT 62
#define ONE_PASS (UINT64_C(1) << HEAT_SHIFT)
#define SENT_CALLS (ONE_PASS - 1)
#define HOT (2 * ONE_PASS)

#define LONGEST_TEXT (128 << 10)

struct pi_pending_node {
	uint32_t node, depth;
};

struct pass {
	struct pi_call_changes *changes;
	const struct pi_call_profile *profile;
	bool is_last;
	size_t node_size, stride;
	uint64_t removed_ns, kept_ns;
	bool has_changes; /* of the current thread */
};

static void put_numbers(struct pi_call_changes *changes, const uint64_t *numbers, size_t count)
{
	changes->failed |=
		!pi_vector_reserve(&changes->out, changes->out.count + count * PI_MAX_VARINT);
	for (size_t i = 0; i < count && !changes->failed; i++)
		changes->out.count +=
			pi_store_varint(changes->out.items + changes->out.count, numbers[i]);
}

#define PUT(changes, ...) \
	put_numbers(changes, (uint64_t[]){ __VA_ARGS__ }, PI_COUNT(((uint64_t[]){ __VA_ARGS__ })))

static void put_text(struct pi_call_changes *changes, const char *text)
{
	size_t length = strnlen(text, LONGEST_TEXT);

	PUT(changes, length + 1);
	changes->failed |= !pi_vector_extend(&changes->out, changes->out.count + length + 1);
	if (!changes->failed)
		memcpy(changes->out.items + changes->out.count - length - 1, text, length);
}

void pi_call_changes_mark(struct pi_call_changes *changes, enum pi_change_kind kind,
			  const char *text)
{
	PUT(changes, kind);
	if (text)
		put_text(changes, text);
}

static void put_method(struct pass *pass, uint32_t id)
{
	struct pi_call_changes *changes = pass->changes;
	const struct pi_call_method *method = pi_call_method(pass->profile->methods, id);
	uint32_t traits = method->traits;

	changes->failed |= !pi_vector_extend(&changes->traits, (size_t)id + 1);
	if (changes->failed || changes->traits.items[id] == traits + 1)
		return;
	changes->traits.items[id] = traits + 1;
	pass->has_changes = true;
	changes->folds |= id == PI_METHOD_FOLDED;
	PUT(changes, PI_CHANGE_METHOD, id, traits);
	put_text(changes, method->owner);
	put_text(changes, method->name);
}

/* What was sent of a node: its calls and heat, and in a timed tree its nanoseconds. */
static uint64_t *sent_of(const struct pass *pass, uint32_t node)
{
	return pass->changes->sent + node / pass->node_size * pass->stride;
}

static void heat_stack(const struct pass *pass, uint32_t node)
{
	for (; node; node = pi_call_node(pass->profile->space, node)->parent)
		*sent_of(pass, node) = (*sent_of(pass, node) & SENT_CALLS) | HOT;
}

static int latest_first(const void *a, const void *b)
{
	uint32_t first = ((const struct pi_pending_node *)a)->node;
	uint32_t second = ((const struct pi_pending_node *)b)->node;

	return (first < second) - (first > second);
}

/* Adds up the node's callees, and queues those that may have changed. */
static void queue_children(struct pass *pass, const struct pi_call_tree *tree,
			   struct pi_pending_node at, struct pi_call_visit *visit)
{
	struct pi_call_changes *changes = pass->changes;
	const struct pi_call_space *space = pass->profile->space;
	uint64_t children = pi_call_node(space, at.node)->children;
	size_t first = changes->pending.count;

	for (uint32_t i = 0; i <= children >> 32; i++) {
		uint32_t child = pi_call_child(space, tree, at.node, children, i, visit);
		if (child && (pass->is_last || child == tree->folded ||
			      *sent_of(pass, child) != pi_call_node(space, child)->calls))
			changes->failed |= !pi_vector_push(
				&changes->pending, (struct pi_pending_node){ child, at.depth + 1 });
	}
	if (changes->pending.count - first > 1)
		qsort(changes->pending.items + first, changes->pending.count - first, sizeof(at),
		      latest_first);
}

static void put_node(struct pass *pass, const struct pi_call_tree *tree, struct pi_pending_node at)
{
	const struct pi_call_setup *setup = pass->profile->setup;
	const struct pi_call_node *node = pi_call_node(pass->profile->space, at.node);
	union {
		struct pi_call_node node;
		uint64_t words[sizeof(*node) / sizeof(uint64_t) + PI_SOURCES];
	} copy = { 0 };
	struct pi_call_visit visit = { &copy.node, at.depth, 0, 0 };
	uint64_t *sent = sent_of(pass, at.node), ns = 0;

	/* Time before calls: probes that ran in between must not count as the method's own time. */
	memcpy(copy.node.values, node->values,
	       __builtin_popcount(setup->sources) * sizeof(uint64_t));
	atomic_thread_fence(memory_order_acquire);
	copy.node.calls =
		PI_MAX(__atomic_load_n(&node->calls, __ATOMIC_RELAXED), *sent & SENT_CALLS);
	queue_children(pass, tree, at, &visit);
	if (at.depth == 0)
		return;

	uint64_t calls = copy.node.calls - (*sent & SENT_CALLS);
	uint64_t heat = calls ? HOT : PI_MAX(*sent & ~SENT_CALLS, ONE_PASS);
	*sent = copy.node.calls | (heat - ONE_PASS);
	if (setup->sources) {
		uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];
		pi_call_amounts(setup, &visit, amounts, removed);
		ns = PI_MAX(pi_call_time(setup, amounts), sent[1]) - sent[1];
		sent[1] += ns;
		pass->changes->timed_calls += node->method & PI_TALLIED ? 0 : calls;
		pass->kept_ns += sent[1];
		pass->removed_ns += pi_call_time(setup, removed);
	}
	put_method(pass, node->method & ~PI_TALLIED);
	PUT(pass->changes, PI_CHANGE_NODE, at.depth, node->method & ~PI_TALLIED, calls, ns);
	pass->has_changes |= calls || ns;
}

/* False if it has gained nothing, and then nothing is sent. */
static bool put_thread(struct pass *pass, const struct pi_call_thread *thread)
{
	struct pi_call_changes *changes = pass->changes;
	size_t start = changes->out.count;

	pass->has_changes = false;
	heat_stack(pass, thread->at);
	PUT(changes, PI_CHANGE_THREAD, thread->tid);
	put_text(changes, thread->name);
	changes->failed |= !pi_vector_push(&changes->pending,
					   (struct pi_pending_node){ thread->tree.root, 0 });
	while (changes->pending.count > 0 && !changes->failed)
		put_node(pass, &thread->tree, changes->pending.items[--changes->pending.count]);
	if (!pass->has_changes)
		changes->out.count = start;
	return pass->has_changes;
}

static void put_note(void *changes, const char *text)
{
	pi_call_changes_mark(changes, PI_CHANGE_NOTE, text);
}

static uint64_t probe_ns(const struct pi_call_setup *setup, uint64_t calls)
{
	uint64_t amounts[PI_SOURCES];

	for (int i = 0; i < PI_SOURCES; i++)
		amounts[i] =
			(uint64_t)((double)calls * (setup->costs[i].inner + setup->costs[i].outer));
	return pi_call_time(setup, amounts);
}

static void put_notes(struct pass *pass)
{
	struct pi_call_changes *changes = pass->changes;
	unsigned sources = pass->profile->setup->sources;
	char text[160];

	/* Only the last pass sees every node, and so knows the sums. */
	if (pass->is_last)
		snprintf(text, sizeof(text),
			 "Calibration subtracted %" PRIu64 " ms of probes, and left %" PRIu64
			 " ms of %s in the whole run.",
			 pass->removed_ns / PI_MS, pass->kept_ns / PI_MS,
			 sources & PI_FROM(CPU_NS) ? "CPU time" : "time by the clock");
	else if (sources)
		snprintf(text, sizeof(text),
			 "Calibration subtracted %" PRIu64 " ns of probes for each timed call.",
			 probe_ns(pass->profile->setup, 1));
	if (sources)
		put_note(changes, text);
	pi_call_notes(&(struct pi_call_notes){ pass->profile, changes->traits.items,
					       changes->traits.count, changes->folds, put_note,
					       changes });
}

static void forget_sent(struct pi_call_changes *changes)
{
	if (changes->sent)
		munmap(pi_take(changes->sent), changes->sent_size);
}

static bool map_sent(struct pass *pass)
{
	struct pi_call_changes *changes = pass->changes;

	if (!changes->sent) {
		changes->sent_size = (pass->profile->space->size / pass->node_size + 1) *
				     pass->stride * sizeof(uint64_t);
		void *sent = mmap(NULL, changes->sent_size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		changes->sent = sent == MAP_FAILED ? NULL : sent;
	}
	return changes->sent != NULL;
}

bool pi_call_changes_add(struct pi_call_changes *changes, const struct pi_call_profile *profile,
			 bool is_last)
{
	struct pass pass = { .changes = changes,
			     .profile = profile,
			     .is_last = is_last,
			     .node_size = pi_call_node_size(profile->space),
			     .stride = profile->setup->sources ? 2 : 1 };
	bool has_changes = false;

	if (changes->is_provisional && is_last) {
		forget_sent(changes);
		changes->timed_calls = 0;
		pi_call_changes_mark(changes, PI_CHANGE_FINAL, NULL);
	} else if (changes->is_provisional && !changes->has_begun) {
		pi_call_changes_mark(changes, PI_CHANGE_PROVISIONAL, NULL);
	}
	changes->has_begun = true;
	changes->failed |= !map_sent(&pass);
	/* A method that has lost its probes has no further nodes that would tell of that. */
	for (uint32_t id = 0; changes->is_provisional && id < changes->traits.count; id++)
		if (changes->traits.items[id])
			put_method(&pass, id);
	for (size_t i = 0; i < profile->threads->count && !changes->failed; i++)
		has_changes |= put_thread(&pass, &profile->threads->items[i]);
	if (has_changes && profile->setup->sources)
		PUT(changes, PI_CHANGE_COST, probe_ns(profile->setup, changes->timed_calls));
	if (has_changes || is_last)
		put_notes(&pass);
	pi_call_changes_mark(changes, PI_CHANGE_PASS_END, NULL);
	if (is_last)
		pi_call_changes_mark(changes, PI_CHANGE_END, NULL);
	return !changes->failed;
}

void pi_call_changes_clear(struct pi_call_changes *changes)
{
	forget_sent(changes);
	free(changes->out.items);
	free(changes->traits.items);
	free(changes->pending.items);
	*changes = (struct pi_call_changes){ 0 };
}
