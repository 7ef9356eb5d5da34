#include "measure/swtrace/harvest.h"

/* More can only be a damaged counter, and would overflow a recording's totals. */
#define MOST_LOST (UINT64_C(1) << 52)

#define MOST_COPIES 8

static unsigned parts_of(const struct pi_cell *cell)
{
	return cell->stamp % PI_STAMP_NS / PI_STAMP_PARTS;
}

static uint8_t major_of(const struct pi_cell *cell)
{
	return cell->stamp % PI_STAMP_PARTS;
}

/* 0 if no writer can have made it. */
static size_t cells_of(const struct pi_cell *cell)
{
	uint32_t size = parts_of(cell) & PI_HOOK_DATA ? (uint32_t)cell->value : 0;

	if (size > PI_MAX_HOOK_DATA || !pi_is_major(major_of(cell)))
		return 0;
	return pi_hook_cells(parts_of(cell), size);
}

static bool holds_hooks(uint64_t state)
{
	return pi_state_phase(state) == PI_BLOCK_IDLE || pi_state_phase(state) == PI_BLOCK_BUSY;
}

/* After a copy: whether nobody had begun to overwrite the block. */
static bool is_still(const struct pi_block *block, uint64_t ticket)
{
	atomic_thread_fence(memory_order_acquire);

	uint64_t state = block->state;
	return pi_state_ticket(state) == ticket && pi_state_phase(state) >= PI_BLOCK_IDLE;
}

static void copy_cells(struct pi_harvest *harvest, const struct pi_block *block, size_t from,
		       size_t to)
{
	memcpy(harvest->cells.items + harvest->cells.count, block->cells + from,
	       (to - from) * sizeof(struct pi_cell));
	harvest->cells.count += to - from;
}

/* Adds the rest of a large hook. False if that has been overwritten. */
static bool copy_overflow(struct pi_harvest *harvest, const struct pi_hook_pool *pool,
			  uint64_t ticket, size_t cells)
{
	for (size_t done = PI_BLOCK_CELLS; done < cells; done += PI_BLOCK_CELLS) {
		const struct pi_block *block = pi_ticket_block(pool, ++ticket);
		copy_cells(harvest, block, 0, PI_MIN(cells - done, PI_BLOCK_CELLS));
		if (!is_still(block, ticket))
			return false;
	}
	return true;
}

/* Copies a block's hooks from cell `from` on. Returns the blocks that they span, 0, or -ENOMEM. */
static int copy_block(struct pi_harvest *harvest, const struct pi_hook_pool *pool,
		      const struct pi_block *block, uint64_t state, size_t from)
{
	struct pi_hook_batch batch = { .owner = block->owner,
				       .ticket = pi_state_ticket(state),
				       .first_ns = block->first_ns,
				       .hooks = pi_state_hooks(state),
				       .at = harvest->cells.count };
	size_t to = PI_MIN(pi_state_cells(state), PI_BLOCK_CELLS);

	if (from >= to)
		return 1;
	if (!pi_vector_reserve(&harvest->cells,
			       batch.at + pi_hook_cells(PI_HOOK_METRICS, PI_MAX_HOOK_DATA)))
		return -ENOMEM;
	copy_cells(harvest, block, from, to);
	if (!is_still(block, batch.ticket)) {
		harvest->cells.count = batch.at;
		return 0;
	}

	size_t first_cells =
		from == 0 && to == PI_BLOCK_CELLS ? cells_of(&harvest->cells.items[batch.at]) : 0;
	if (!copy_overflow(harvest, pool, batch.ticket, first_cells)) {
		harvest->cells.count = batch.at;
		if (!pool->wraps)
			return 0;
		/* Writers count a hook with its first block, which they may have passed over. The
		 * empty batch keeps it from being counted twice. */
		harvest->overwritten += batch.hooks;
	}
	batch.end = harvest->cells.count;
	batch.owner.process_name[PI_HOOK_NAME_SIZE - 1] = '\0';
	batch.owner.thread_name[PI_HOOK_NAME_SIZE - 1] = '\0';
	if (!pi_vector_push(&harvest->batches, batch))
		return -ENOMEM;
	return first_cells ? (int)((first_cells - 1) / PI_BLOCK_CELLS + 1) : 1;
}

static bool is_before(struct pi_merge_key a, struct pi_merge_key b)
{
	return a.time_ns != b.time_ns ? a.time_ns < b.time_ns : a.batch->ticket < b.batch->ticket;
}

static void sift_down(struct pi_harvest *harvest, size_t at)
{
	struct pi_merge_key *heap = harvest->heap.items, moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < harvest->heap.count; at = child) {
		child += child + 1 < harvest->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* False if the batch has no further hook that is whole. */
static bool find_turn(struct pi_harvest *harvest, struct pi_hook_batch *batch,
		      struct pi_merge_key *key)
{
	if (batch->at == batch->end)
		return false;

	const struct pi_cell *cell = &harvest->cells.items[batch->at];
	size_t cells = cells_of(cell);
	*key = (struct pi_merge_key){ batch->first_ns + cell->stamp / PI_STAMP_NS, batch };
	if (cells > 0 && cells <= batch->end - batch->at && key->time_ns <= INT64_MAX)
		return true;
	harvest->damaged++;
	return false;
}

static void begin(struct pi_harvest *harvest)
{
	harvest->cells.count = harvest->batches.count = harvest->heap.count = 0;
	harvest->dropped = harvest->overwritten = harvest->damaged = 0;
}

static int finish(struct pi_harvest *harvest)
{
	if (harvest->dropped > MOST_LOST || harvest->overwritten > MOST_LOST) {
		harvest->dropped = harvest->overwritten = 0;
		harvest->damaged++;
	}
	if (!pi_vector_reserve(&harvest->heap, harvest->batches.count))
		return -ENOMEM;
	for (size_t i = 0; i < harvest->batches.count; i++)
		harvest->heap.count += find_turn(harvest, &harvest->batches.items[i],
						 &harvest->heap.items[harvest->heap.count]);
	for (size_t i = harvest->heap.count / 2; i-- > 0;)
		sift_down(harvest, i);
	return 0;
}

/* Blocks that are claimed after `head` was read are left out. Else we could have a thread's new
 * block, but not the end of the one before. */
static bool is_due(uint64_t state, uint64_t floor, uint64_t head)
{
	return holds_hooks(state) && pi_state_ticket(state) >= floor &&
	       pi_state_ticket(state) < head;
}

static int copy_before(struct pi_harvest *harvest, const struct pi_hook_pool *pool, uint64_t head)
{
	uint64_t floor = pool->header->floor;

	begin(harvest);
	/* The newest first, so that what the writers overwrite meanwhile leaves no gap. */
	for (uint64_t i = pool->count; i-- > 0;) {
		const struct pi_block *block = pi_ticket_block(pool, head + i);
		uint64_t state = block->state;
		harvest->damaged += pi_state_phase(state) > PI_BLOCK_OVERFLOW;
		if (is_due(state, floor, head) && copy_block(harvest, pool, block, state, 0) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Hooks that were overwritten after we had copied them are not lost. We follow the writers from the
 * oldest block on, and take their count from the moment at which we catch up with them. */
static uint64_t count_overwritten(const struct pi_harvest *harvest, const struct pi_hook_pool *pool)
{
	uint64_t overwritten = pool->header->overwritten, rescued = 0;

	for (size_t i = harvest->batches.count; i-- > 0;) {
		const struct pi_hook_batch *batch = &harvest->batches.items[i];
		if (is_still(pi_ticket_block(pool, batch->ticket), batch->ticket))
			continue;
		rescued += batch->hooks;
		overwritten = pool->header->overwritten;
	}
	return overwritten - PI_MIN(rescued, overwritten);
}

int pi_harvest_copy(struct pi_harvest *harvest, const struct pi_hook_pool *pool)
{
	/* If we were held up, writers that wrap may have left us little or nothing. */
	for (int tries = 0; tries < MOST_COPIES; tries++) {
		uint64_t head = pool->header->head;
		if (copy_before(harvest, pool, head) < 0)
			return -ENOMEM;
		if (pool->header->head - head < pool->count / 2)
			break;
	}
	harvest->dropped = pi_hook_pool_drops(pool);
	harvest->overwritten += count_overwritten(harvest, pool);
	return finish(harvest);
}

/* If its owner has added a hook, or is about to, the block is left for next time. */
static void release(const struct pi_hook_pool *pool, struct pi_block *block, uint64_t state,
		    int span)
{
	if ((pi_state_phase(state) == PI_BLOCK_BUSY && !pi_block_owner_is_dead(block)) ||
	    !atomic_compare_exchange_strong(&block->state, &state, PI_BLOCK_FREE))
		return;
	for (int i = 1; i < span; i++)
		pi_ticket_block(pool, pi_state_ticket(state) + (uint64_t)i)->state = PI_BLOCK_FREE;
}

int pi_harvest_take(struct pi_harvest *harvest, const struct pi_hook_pool *pool)
{
	uint64_t floor = pool->header->floor, head = pool->header->head;

	begin(harvest);
	for (uint32_t i = 0; i < pool->count; i++) {
		struct pi_block *block = &pool->blocks[i];
		uint64_t state = block->state;
		if (!is_due(state, floor, head))
			continue;

		int span = copy_block(harvest, pool, block, state, block->cells_taken);
		if (span < 0)
			return span;
		block->cells_taken = pi_state_cells(state);
		harvest->damaged += span == 0;
		release(pool, block, state, span);
	}
	pool->header->reusable = head;

	uint64_t drops = pi_hook_pool_drops(pool);
	harvest->dropped = drops - atomic_exchange(&pool->header->streamed_drops, drops);
	return finish(harvest);
}

/* Moves on in the batch that has the earliest hook. */
static void advance(struct pi_harvest *harvest, size_t cells)
{
	struct pi_merge_key *top = harvest->heap.items;

	top->batch->at += cells;
	if (!find_turn(harvest, top->batch, top))
		*top = harvest->heap.items[--harvest->heap.count];
	sift_down(harvest, 0);
}

struct pi_hook_batch *pi_harvest_next(struct pi_harvest *harvest, struct pi_record *record)
{
	if (harvest->heap.count == 0)
		return NULL;

	struct pi_merge_key *top = harvest->heap.items;
	struct pi_hook_batch *batch = top->batch;
	const struct pi_cell *cell = &harvest->cells.items[batch->at];
	const uint8_t *rest = (const uint8_t *)(cell + 1);
	struct pi_hook_metrics metrics = { 0 };
	unsigned parts = parts_of(cell);

	if (parts & PI_HOOK_METRICS) {
		memcpy(&metrics, rest, sizeof(metrics));
		rest += sizeof(metrics);
	}
	*record = (struct pi_record){
		.type = PI_RECORD_HOOK,
		.time_ns = top->time_ns,
		.pid = batch->owner.pid,
		.tid = batch->owner.tid,
		.hook = { .major = major_of(cell),
			  .parts = parts,
			  .minor = cell->minor,
			  .value = parts & PI_HOOK_DATA ? 0 : cell->value,
			  .data = { rest, parts & PI_HOOK_DATA ? (uint32_t)cell->value : 0 },
			  .cpu_ns = metrics.cpu_ns,
			  .page_faults = metrics.page_faults,
			  .switches = metrics.switches },
	};
	advance(harvest, cells_of(cell));
	return batch;
}

size_t pi_harvest_more(struct pi_harvest *harvest, struct pi_hook_batch *batch, uint64_t until_ns,
		       struct pi_plain_hook *hooks)
{
	const struct pi_merge_key *heap = harvest->heap.items;

	if (harvest->heap.count == 0 || heap[0].batch != batch)
		return 0;
	until_ns = PI_MIN(until_ns, INT64_MAX);
	for (size_t child = 1; child <= 2 && child < harvest->heap.count; child++)
		until_ns = PI_MIN(until_ns, heap[child].time_ns);

	const struct pi_cell *cell = &harvest->cells.items[batch->at];
	size_t count = 0, most = PI_MIN(batch->end - batch->at, PI_BLOCK_CELLS);
	for (; count < most; count++, cell++) {
		uint64_t time_ns = batch->first_ns + cell->stamp / PI_STAMP_NS;
		if (parts_of(cell) != 0 || !pi_is_major(major_of(cell)) || time_ns >= until_ns)
			break;
		hooks[count] =
			(struct pi_plain_hook){ time_ns, cell->minor, cell->value, major_of(cell) };
	}
	if (count > 0)
		advance(harvest, count);
	return count;
}

void pi_harvest_clear(struct pi_harvest *harvest)
{
	free(harvest->cells.items);
	free(harvest->batches.items);
	free(harvest->heap.items);
	*harvest = (struct pi_harvest){ 0 };
}
