#include "read/fleet/dictionary.h"

#include "base/hash.h"
#include "read/query/stable_name.h"

/* Of one insert, before it is compressed. */
#define INSERT_BYTES ((size_t)32 << 20)

/* A row without its day and id. */
struct entry {
	size_t size;
	uint8_t bytes[];
};

/* Keeps the dictionary's `row`. */
static bool add_entry(struct pi_dictionary *dictionary, struct pi_map *map, uint64_t id)
{
	const struct pi_buffer *row = &dictionary->row;
	struct entry *entry = pi_arena_alloc(&dictionary->memory, sizeof(*entry) + row->count);
	struct pi_map_slot *slot = entry && !row->failed ? pi_map_put(map, id) : NULL;

	if (!slot)
		return false;
	entry->size = row->count;
	memcpy(entry->bytes, row->items, row->count);
	slot->pointer = entry;
	return true;
}

/* Names are made stable, or each JVM would have its own lambdas, and no stacks would add up. */
static void put_stable_owner(struct pi_buffer *row, const char *owner)
{
	PI_LOCAL_BUFFER(text);

	pi_buffer_put(&text, owner, strlen(owner));
	pi_buffer_put(&text, ".", 2);
	row->failed |= text.failed;
	if (text.failed)
		return;

	char *name = (char *)text.items;
	pi_make_name_stable(name);
	name[strlen(name) - 1] = '\0';
	pi_row_string(row, name);
}

static void put_function(struct pi_buffer *row, const struct pi_names *names,
			 const struct pi_function *function,
			 void (*put_owner)(struct pi_buffer *, const char *))
{
	const struct pi_module *module = pi_names_module(names, function->module);
	const char *name = pi_names_string(names, function->name);

	/* A function with a name is the same in every build. */
	row->count = 0;
	pi_row_number(row, function->kind, 1);
	put_owner(row, pi_names_string(names, function->owner));
	pi_row_string(row, name);
	pi_row_string(row, pi_names_string(names, module->path));
	pi_row_string(row, *name ? "" : pi_names_string(names, module->build_id));
	pi_row_number(row, *name ? 0 : function->address, 8);
}

uint64_t pi_dictionary_add_function(struct pi_dictionary *dictionary, const struct pi_names *names,
				    uint32_t number)
{
	const struct pi_function *function = pi_names_function(names, number);
	struct pi_buffer *row = &dictionary->row;

	put_function(row, names, function, pi_row_string);

	struct pi_map_slot *known =
		pi_map_put(&dictionary->spellings, pi_hash_bytes(row->items, row->count, 0) ?: 1);
	if (!known || row->failed || known->number)
		return known && !row->failed ? known->number : 0;
	put_function(row, names, function, put_stable_owner);

	uint64_t id = pi_hash_bytes(row->items, row->count, 0) ?: 1;
	if (!row->failed && (pi_map_find(&dictionary->functions, id) ||
			     add_entry(dictionary, &dictionary->functions, id)))
		known->number = id;
	return known->number;
}

bool pi_dictionary_add_stack(struct pi_dictionary *dictionary, uint64_t id,
			     const uint64_t *functions, uint32_t depth)
{
	if (pi_map_find(&dictionary->stacks, id))
		return true;
	dictionary->row.count = 0;
	pi_buffer_varint(&dictionary->row, depth);
	pi_buffer_put(&dictionary->row, functions, depth * sizeof(*functions));
	return add_entry(dictionary, &dictionary->stacks, id);
}

bool pi_dictionary_use_stack(struct pi_dictionary *dictionary, uint32_t day, uint64_t id)
{
	struct pi_map *used = pi_map_get(&dictionary->days, (uint64_t)day + 1);

	if (!used) {
		used = pi_arena_alloc(&dictionary->memory, sizeof(*used));

		struct pi_map_slot *slot =
			used ? pi_map_put(&dictionary->days, (uint64_t)day + 1) : NULL;
		if (!slot)
			return false;
		*used = (struct pi_map){ 0 };
		slot->pointer = used;
	}
	return pi_map_put(used, id) != NULL;
}

struct delivery {
	const char *table;
	const struct pi_map *entries;
	uint64_t day;
	PI_VECTOR(uint64_t) missing;
};

/* Most stacks are there already, from another host or another minute. */
static int find_missing(struct pi_database *database, struct delivery *delivery,
			const struct pi_map *wanted, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	PI_LOCAL_BUFFER(ids);
	struct pi_cursor rows;

	if (wanted->count == 0)
		return 0;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(wanted, slot));)
		pi_row_number(&ids, slot->key, 8);
	pi_buffer_printf(&sql,
			 "SELECT id FROM ids WHERE id NOT IN (SELECT id FROM `%s`.%s "
			 "WHERE day = toDate(toUInt16(%u)) AND id IN ids)",
			 database->name, delivery->table, (unsigned)delivery->day);

	int rc = pi_database_select(database, &sql, &ids, &rows, err);
	while (rows.left > 0) {
		uint64_t id = pi_take_u64(&rows);
		if (!pi_map_find(wanted, id) || delivery->missing.count == wanted->count)
			pi_cursor_fail(&rows);
		else if (!pi_vector_push(&delivery->missing, id))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return rc < 0 ? rc : pi_database_check_rows(database, &rows, err);
}

static int insert_missing(struct pi_database *database, const struct delivery *delivery,
			  struct pi_err *err)
{
	PI_LOCAL_BUFFER(rows);
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < delivery->missing.count; i++) {
		const struct entry *entry =
			pi_map_get(delivery->entries, delivery->missing.items[i]);
		pi_row_number(&rows, delivery->day, 2);
		pi_row_number(&rows, delivery->missing.items[i], 8);
		pi_buffer_put(&rows, entry->bytes, entry->size);
		if (rows.count >= INSERT_BYTES || i + 1 == delivery->missing.count) {
			rc = pi_database_insert(database, delivery->table, &rows, err);
			rows.count = 0;
		}
	}
	return rc;
}

static bool collect_functions(const struct delivery *stacks, struct pi_map *functions)
{
	for (size_t i = 0; i < stacks->missing.count; i++) {
		const struct entry *entry = pi_map_get(stacks->entries, stacks->missing.items[i]);
		struct pi_cursor row = pi_cursor(entry->bytes, entry->size);
		for (uint64_t depth = pi_cursor_varint(&row); depth > 0; depth--)
			if (!pi_map_put(functions, pi_take_u64(&row)))
				return false;
	}
	return true;
}

static int send_day(const struct pi_dictionary *dictionary, struct pi_database *database,
		    uint64_t day, const struct pi_map *used, struct pi_err *err)
{
	struct delivery stacks = { "stacks", &dictionary->stacks, .day = day };
	struct delivery functions = { "functions", &dictionary->functions, .day = day };
	struct pi_map wanted = { 0 };

	int rc = find_missing(database, &stacks, used, err);
	if (rc == 0 && !collect_functions(&stacks, &wanted))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0)
		rc = find_missing(database, &functions, &wanted, err);
	if (rc == 0)
		rc = insert_missing(database, &functions, err);
	if (rc == 0)
		rc = insert_missing(database, &stacks, err);
	pi_map_clear(&wanted);
	free(functions.missing.items);
	free(stacks.missing.items);
	return rc;
}

int pi_dictionary_send(const struct pi_dictionary *dictionary, struct pi_database *database,
		       struct pi_err *err)
{
	int rc = 0;

	for (struct pi_map_slot *day = NULL;
	     rc == 0 && (day = pi_map_next(&dictionary->days, day));)
		rc = send_day(dictionary, database, day->key - 1, day->pointer, err);
	return rc;
}

void pi_dictionary_clear(struct pi_dictionary *dictionary)
{
	for (struct pi_map_slot *day = NULL; (day = pi_map_next(&dictionary->days, day));)
		pi_map_clear(day->pointer);
	pi_map_clear(&dictionary->days);
	pi_map_clear(&dictionary->spellings);
	pi_map_clear(&dictionary->functions);
	pi_map_clear(&dictionary->stacks);
	pi_arena_clear(&dictionary->memory);
	pi_buffer_clear(&dictionary->row);
}
