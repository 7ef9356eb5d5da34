#include "record/itrace/counts.h"

/* Each sample repeats its path, so a deeper call shows at this depth. */
#define DEEPEST_PATH 2048

uint32_t pi_cell_search(struct pi_counts_by_path *counts, uint32_t parent,
			const struct pi_named_block *named)
{
	if (!pi_vector_extend(&counts->cells, 1))
		return 0;
	if (counts->cells.items[parent].depth == DEEPEST_PATH)
		parent = counts->cells.items[parent].parent;

	struct pi_map_slot *slot =
		pi_map_put(&counts->places, (uint64_t)parent << 32 | named->block.number);
	if (!slot)
		return 0;
	if (!slot->number) {
		struct pi_path_cell cell = { named, .parent = parent,
					     .depth = counts->cells.items[parent].depth + 1 };
		if (!pi_vector_push(&counts->cells, cell))
			return 0;
		slot->number = counts->cells.count - 1;
	}

	uint32_t *next = counts->cells.items[counts->last].next;
	next[1] = next[0];
	return counts->last = next[0] = (uint32_t)slot->number;
}

static size_t frame_count(const struct pi_named_block *named, unsigned index)
{
	return (size_t)named->first_frame[index + 1] - named->first_frame[index];
}

static void copy_frames(pi_frame_list *to, size_t at, const struct pi_named_block *named,
			unsigned index)
{
	memcpy(to->items + at, named->frames + named->first_frame[index],
	       frame_count(named, index) * sizeof(*to->items));
}

static bool set_path(const struct pi_path_cell *cells, uint32_t path, pi_frame_list *frames)
{
	size_t count = 0;

	for (uint32_t i = path; i; i = cells[i].parent)
		count += frame_count(cells[i].named, cells[i].named->block.count - 1u);
	if (!pi_vector_reserve(frames, count + 1) || !frames->items)
		return false;
	frames->count = count;
	for (uint32_t i = path; i; i = cells[i].parent) {
		unsigned call = cells[i].named->block.count - 1u;
		count -= frame_count(cells[i].named, call);
		copy_frames(frames, count, cells[i].named, call);
	}
	return true;
}

static bool has_same_frames(const struct pi_named_block *named, unsigned a, unsigned b)
{
	return frame_count(named, a) == frame_count(named, b) &&
	       memcmp(named->frames + named->first_frame[a], named->frames + named->first_frame[b],
		      frame_count(named, a) * sizeof(*named->frames)) == 0;
}

static bool write_cell(const struct pi_path_cell *cell, pi_frame_list *path,
		       struct pi_writer *writer, struct pi_record record)
{
	const struct pi_named_block *named = cell->named;

	for (unsigned i = 0, same; i < named->block.count; i += same) {
		for (same = 1;
		     i + same < named->block.count && has_same_frames(named, i, i + same);)
			same++;
		size_t depth = path->count + frame_count(named, i);
		if (!pi_vector_reserve(path, depth) || !path->items)
			return false;
		copy_frames(path, path->count, named, i);
		record.sample.frames = path->items;
		record.sample.depth = (uint32_t)PI_MIN(depth, PI_MAX_DEPTH);
		if (cell->depth == DEEPEST_PATH)
			record.sample.status = PI_STACK_TRUNCATED;
		for (uint64_t left = cell->runs * same; left > 0; left -= record.sample.weight) {
			record.sample.weight = (uint32_t)PI_MIN(left, UINT32_MAX);
			pi_writer_add(writer, &record);
		}
	}
	return true;
}

bool pi_counts_write(struct pi_counts_by_path *counts, struct pi_writer *writer,
		     const struct pi_record *model)
{
	pi_frame_list frames = { 0 };
	uint32_t path = UINT32_MAX;
	bool done = true;

	for (size_t i = 1; i < counts->cells.count && done; i++) {
		struct pi_path_cell *cell = &counts->cells.items[i];
		if (cell->runs == 0)
			continue;
		done = (cell->parent == path ||
			set_path(counts->cells.items, cell->parent, &frames)) &&
		       write_cell(cell, &frames, writer, *model);
		path = cell->parent;
		cell->runs = 0;
	}
	free(frames.items);
	return done;
}

void pi_counts_clear(struct pi_counts_by_path *counts)
{
	free(counts->cells.items);
	pi_map_clear(&counts->places);
	*counts = (struct pi_counts_by_path){ 0 };
}
