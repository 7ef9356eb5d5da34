#include "calltree/tree.h"

#include <sys/mman.h>

#include "base/vector.h"
#include "calltree/methods.h"

/* A program may have a million threads that make few calls. */
#define FIRST_CHUNK 256u
#define LARGEST_CHUNK (64u << 10)

/* Beyond the cap, for folded nodes and for threads that start later. */
#define RESERVE ((size_t)128 << 20)

/* A child lies at most this far from its place, or the table grows. */
#define LONGEST_SEARCH 4

int pi_call_space_map(struct pi_call_space *space, size_t prefix, size_t cap_bytes,
		      struct pi_err *err)
{
	size_t start = PI_ALIGN_UP(prefix, (size_t)getpagesize());
	size_t size = start + cap_bytes + RESERVE;
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return pi_fail(err, errno, "cannot reserve %zu MB for call trees: %m", size >> 20);
	/* A large tree is visited all over, and page faults would be much of its cost. */
	madvise(base + start, size - start, MADV_HUGEPAGE);
	*space = (struct pi_call_space){ .base = base, .size = size, .start = start };
	pi_call_space_reset(space, cap_bytes, 0);
	return 0;
}

void pi_call_space_reset(struct pi_call_space *space, size_t cap_bytes, uint32_t value_count)
{
	/* madvise() fails in a program that locks its memory. */
	if (madvise(space->base + space->start, space->size - space->start, MADV_DONTNEED) < 0 &&
	    space->used > space->start)
		memset(space->base + space->start, 0, space->used - space->start);
	space->cap = PI_MIN(space->start + cap_bytes, space->size - RESERVE);
	space->value_count = value_count;
	space->used = space->start;
}

void pi_call_space_unmap(struct pi_call_space *space)
{
	if (space->base)
		munmap(space->base, space->size);
	space->base = NULL;
}

static uint32_t take_below(struct pi_call_space *space, size_t size, size_t limit)
{
	size_t used = space->used;

	do
		if (used + size > limit)
			return 0;
	while (!atomic_compare_exchange_weak(&space->used, &used, used + size));
	return (uint32_t)used;
}

uint32_t pi_call_space_take(struct pi_call_space *space, size_t size)
{
	return take_below(space, PI_ALIGN_UP(size, 8), space->size);
}

/* A tree's offsets only grow, so they give the order of first calls. */
static uint32_t allocate(struct pi_call_space *space, struct pi_call_tree *tree, uint32_t size,
			 size_t limit)
{
	if (tree->end - tree->next < size) {
		uint32_t chunk_size = PI_MAX(tree->chunk_size, size);
		uint32_t chunk = take_below(space, chunk_size, limit);
		if (!chunk)
			return 0;
		tree->next = chunk;
		tree->end = chunk + chunk_size;
		tree->chunk_size = PI_MIN(2 * tree->chunk_size, LARGEST_CHUNK);
	}
	tree->next += size;
	return tree->next - size;
}

static uint32_t *table_of(const struct pi_call_space *space, uint64_t children)
{
	return (uint32_t *)(space->base + (uint32_t)children);
}

static bool place(const struct pi_call_space *space, uint64_t children, uint32_t child,
		  uint32_t tries)
{
	uint32_t *table = table_of(space, children), mask = (uint32_t)(children >> 32);

	for (uint32_t i = 0; i <= mask && i < tries; i++) {
		uint32_t *slot = &table[(pi_call_node(space, child)->method + i) & mask];
		if (!*slot) {
			/* Release: a reader that finds the child finds its method. */
			__atomic_store_n(slot, child, __ATOMIC_RELEASE);
			return true;
		}
	}
	return false;
}

static bool is_sparse(const struct pi_call_space *space, uint64_t children)
{
	uint32_t slots = (uint32_t)(children >> 32) + 1, used = 0;

	for (uint32_t i = 0; i < slots; i++)
		used += table_of(space, children)[i] != 0;
	return used < slots / 4;
}

/* An outgrown table stays as it is, for a reader that is still in it. */
static bool adopt(struct pi_call_space *space, struct pi_call_tree *tree, uint32_t parent,
		  uint32_t child, size_t limit)
{
	struct pi_call_node *node = pi_call_node(space, parent);
	uint64_t old = node->children;
	uint32_t slots = (uint32_t)(old >> 32) + 1;

	if (old && (place(space, old, child, LONGEST_SEARCH) ||
		    (is_sparse(space, old) && place(space, old, child, slots))))
		return true;

	uint32_t table = allocate(space, tree, 2 * slots * sizeof(uint32_t), limit);
	uint64_t grown = (uint64_t)(2 * slots - 1) << 32 | table;
	if (!table)
		return false;
	for (uint32_t i = 0; i < slots; i++)
		if (table_of(space, old)[i])
			place(space, grown, table_of(space, old)[i], UINT32_MAX);
	place(space, grown, child, UINT32_MAX);
	atomic_store_explicit(&node->children, grown, memory_order_release);
	return true;
}

static uint32_t add_below(struct pi_call_space *space, struct pi_call_tree *tree, uint32_t parent,
			  uint32_t method, size_t limit)
{
	uint32_t child = allocate(space, tree, pi_call_node_size(space), limit);

	if (!child)
		return 0;
	pi_call_node(space, child)->method = method;
	pi_call_node(space, child)->parent = parent;
	return adopt(space, tree, parent, child, limit) ? child : 0;
}

bool pi_call_tree_plant(struct pi_call_space *space, struct pi_call_tree *tree)
{
	*tree = (struct pi_call_tree){ .chunk_size = FIRST_CHUNK };
	tree->root = allocate(space, tree, pi_call_node_size(space), space->size);
	if (tree->root)
		tree->folded = add_below(space, tree, tree->root, PI_METHOD_FOLDED, space->size);
	return tree->folded != 0;
}

uint32_t pi_call_add(struct pi_call_space *space, struct pi_call_tree *tree, uint32_t parent,
		     uint32_t method)
{
	uint32_t child = tree->folds ? 0 : add_below(space, tree, parent, method, space->cap);

	if (child)
		return child;
	tree->folds = true;
	child = pi_call_find(space, tree->folded, method)
			?: add_below(space, tree, tree->folded, method, space->size);
	return child ?: tree->folded;
}

uint32_t pi_call_child(const struct pi_call_space *space, const struct pi_call_tree *tree,
		       uint32_t parent, uint64_t children, uint32_t slot,
		       struct pi_call_visit *visit)
{
	uint32_t child = __atomic_load_n(&table_of(space, children)[slot], __ATOMIC_ACQUIRE);

	if (child <= parent || (child == tree->folded && !tree->folds))
		return 0;

	uint64_t calls = pi_call_node(space, child)->calls;
	visit->callees += calls;
	visit->tallied += pi_call_node(space, child)->method & PI_TALLIED ? calls : 0;
	return child;
}

struct pending {
	uint32_t node, depth;
};

static int latest_first(const void *a, const void *b)
{
	uint32_t first = ((const struct pending *)a)->node;
	uint32_t second = ((const struct pending *)b)->node;

	return (first < second) - (first > second);
}

bool pi_call_walk(const struct pi_call_space *space, const struct pi_call_tree *tree,
		  bool (*visit)(void *context, const struct pi_call_visit *visit), void *context)
{
	PI_VECTOR(struct pending) stack = { 0 };
	bool going = pi_vector_push(&stack, (struct pending){ tree->root, 0 });

	while (going && stack.count > 0) {
		struct pending at = stack.items[--stack.count];
		struct pi_call_visit seen = { pi_call_node(space, at.node), at.depth, 0, 0 };
		uint64_t children = seen.node->children;
		size_t first = stack.count;

		for (uint32_t i = 0; i <= children >> 32 && going; i++) {
			uint32_t child = pi_call_child(space, tree, at.node, children, i, &seen);
			going = !child ||
				pi_vector_push(&stack, (struct pending){ child, at.depth + 1 });
		}
		if (stack.count - first > 1)
			qsort(stack.items + first, stack.count - first, sizeof(at), latest_first);
		if (going && (at.depth > 0 || stack.count > 0))
			going = visit(context, &seen);
	}
	free(stack.items);
	return going;
}
