#include "read/fleet/frames.h"

#include "format/record.h"

#define IDS_A_QUERY 250000

typedef bool row_taker(struct pi_frame_lookup *lookup, struct pi_map_slot *slot,
		       struct pi_cursor *rows);

struct source {
	const char *table, *columns;
	const struct pi_map *wanted;
	row_taker *take; /* false when memory is out */
};

/* Until the functions are known, the stack holds their places. */
static bool take_stack(struct pi_frame_lookup *lookup, struct pi_map_slot *slot,
		       struct pi_cursor *rows)
{
	uint64_t depth = pi_cursor_varint(rows);

	if (depth > PI_MAX_DEPTH || depth > rows->left / sizeof(uint64_t)) {
		pi_cursor_fail(rows);
		return true;
	}

	struct pi_found_stack *stack =
		pi_arena_alloc(&lookup->memory, sizeof(*stack) + depth * sizeof(uint32_t));
	if (!stack)
		return false;
	stack->depth = (uint32_t)depth;
	for (uint32_t i = 0; i < depth; i++) {
		uint64_t id = pi_take_u64(rows) ?: 1;
		struct pi_map_slot *function = pi_map_find(&lookup->functions, id);
		if (!function) {
			if (!(function = pi_map_put(&lookup->functions, id)) ||
			    !pi_vector_push(&lookup->frames, 0))
				return false;
			function->number = lookup->frames.count - 1;
		}
		stack->frames[i] = (uint32_t)function->number;
	}
	slot->pointer = stack;
	return true;
}

static uint32_t take_name(struct pi_names *names, struct pi_cursor *rows)
{
	struct pi_string text = pi_take_string(rows);

	return text.length ? pi_names_add_string(names, text.at, text.length) : 0;
}

static bool take_function(struct pi_frame_lookup *lookup, struct pi_map_slot *slot,
			  struct pi_cursor *rows)
{
	struct pi_names *names = lookup->names;
	struct pi_function function = { .kind = pi_cursor_u8(rows) };
	struct pi_module module;

	function.owner = take_name(names, rows);
	function.name = take_name(names, rows);
	module.path = take_name(names, rows);
	module.build_id = take_name(names, rows);
	function.address = pi_take_u64(rows);
	function.module = module.path || module.build_id ? pi_names_add_module(names, module) : 0;
	if (function.kind >= PI_FUNCTION_KINDS) {
		pi_cursor_fail(rows);
		return true;
	}

	struct pi_frame frame = { .function = pi_names_add_function(names, function) };
	lookup->frames.items[slot->number] = frame.function ? pi_names_add_frame(names, frame) : 0;
	return lookup->frames.items[slot->number] != 0;
}

static int fetch_some(struct pi_frame_lookup *lookup, struct pi_database *database,
		      const struct source *source, const struct pi_buffer *ids, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	pi_buffer_printf(
		&sql,
		"SELECT id, %s FROM `%s`.%s PREWHERE id IN ids WHERE day >= toDate(toUInt16(%u)) "
		"AND day <= toDate(toUInt16(%u)) LIMIT 1 BY id",
		source->columns, database->name, source->table, lookup->first_day,
		lookup->last_day);

	int rc = pi_database_select(database, &sql, ids, &rows, err);
	while (rows.left > 0) {
		struct pi_map_slot *slot = pi_map_find(source->wanted, pi_take_u64(&rows));
		if (!slot)
			pi_cursor_fail(&rows);
		else if (!source->take(lookup, slot, &rows))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return rc < 0 ? rc : pi_database_check_rows(database, &rows, err);
}

static int fetch_all(struct pi_frame_lookup *lookup, struct pi_database *database,
		     struct source source, struct pi_err *err)
{
	PI_LOCAL_BUFFER(ids);
	size_t count = 0;
	int rc = 0;

	for (struct pi_map_slot *slot = NULL;
	     rc == 0 && (slot = pi_map_next(source.wanted, slot));) {
		pi_row_number(&ids, slot->key, 8);
		if (++count % IDS_A_QUERY == 0 || count == source.wanted->count) {
			rc = fetch_some(lookup, database, &source, &ids, err);
			ids.count = 0;
		}
	}
	return rc;
}

int pi_frame_lookup_fetch(struct pi_frame_lookup *lookup, struct pi_database *database,
			  struct pi_err *err)
{
	struct source stacks = { "stacks", "functions", &lookup->stacks, take_stack };
	struct source functions = { "functions", "kind, owner, name, module, build_id, address",
				    &lookup->functions, take_function };
	int rc = fetch_all(lookup, database, stacks, err)
			 ?: fetch_all(lookup, database, functions, err);

	for (struct pi_map_slot *slot = NULL;
	     rc == 0 && (slot = pi_map_next(&lookup->stacks, slot));) {
		struct pi_found_stack *stack = slot->pointer;
		for (uint32_t i = 0; stack && i < stack->depth; i++)
			stack->frames[i] = lookup->frames.items[stack->frames[i]];
	}
	return rc;
}

void pi_frame_lookup_clear(struct pi_frame_lookup *lookup)
{
	pi_map_clear(&lookup->stacks);
	pi_map_clear(&lookup->functions);
	free(lookup->frames.items);
	pi_arena_clear(&lookup->memory);
}
