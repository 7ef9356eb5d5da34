#include "read/heap/hprof.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define MAGIC "JAVA PROFILE 1.0."

enum record_tag {
	STRING = 1,
	LOAD_CLASS = 2,
	FRAME = 4,
	TRACE = 5,
	HEAP_DUMP = 0x0c,
	LAST_OLD_TAG = 0x0e,
	HEAP_DUMP_SEGMENT = 0x1c,
	HEAP_DUMP_END = 0x2c,
};

enum heap_tag {
	CLASS_DUMP = 0x20,
	INSTANCE_DUMP,
	OBJECT_ARRAY_DUMP,
	PRIMITIVE_ARRAY_DUMP,
};

static int gzip_error(gzFile file, struct pi_err *err)
{
	int code;
	const char *message = gzerror(file, &code);
	const char *after_name = strstr(message, ": ");

	if (code == Z_OK)
		return 0;
	if (code == Z_BUF_ERROR)
		return pi_fail(err, EBADMSG, "the gzip data is cut short");
	return pi_fail(err, code == Z_ERRNO ? EIO : EBADMSG, "%s%s",
		       code == Z_DATA_ERROR ? "the gzip data is damaged: " : "",
		       after_name ? after_name + 2 : message);
}

/* After a root's object come so many ids and 32-bit numbers. */
static const struct root_form {
	const char *name;
	uint8_t ids, numbers;
	bool is_local;
} root_forms[256] = {
	[1] = { "JNI global", 1, 0, false },	  [2] = { "JNI local", 0, 2, true },
	[3] = { "local variable", 0, 2, true },	  [4] = { "native stack", 0, 1, false },
	[5] = { "permanent class", 0, 0, false }, [6] = { "thread block", 0, 1, false },
	[7] = { "held monitor", 0, 0, false },	  [8] = { "thread", 0, 2, false },
	[0xff] = { "JVM", 0, 0, false },
};

static int cut_short(const struct pi_hprof *hprof, struct pi_err *err)
{
	return gzip_error(hprof->input.file, err)
		       ?: pi_fail(err, EBADMSG,
				  "the dump is cut short at byte %" PRIu64
				  "; it may still be being written, or the disk was full",
				  hprof->input.end_offset);
}

int pi_hprof_damaged(const struct pi_hprof *hprof, const char *what, struct pi_err *err)
{
	if (hprof->input.failed)
		return cut_short(hprof, err);
	return pi_fail(err, EBADMSG, "the dump is damaged at byte %" PRIu64 ": %s",
		       hprof->item_start, what);
}

static int read_header(struct pi_hprof *hprof, struct pi_err *err)
{
	struct pi_heap_input *input = &hprof->input;
	const uint8_t *magic = pi_heap_input_take(input, sizeof(MAGIC) + 1);
	if (memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return gzip_error(input->file, err)
			       ?: pi_fail(err, EBADMSG,
					  input->end_offset ? "not a heap dump in HPROF format"
							    : "the file is empty");
	if (magic[strlen(MAGIC)] != '1' && magic[strlen(MAGIC)] != '2')
		return pi_fail(err, ENOTSUP, "only versions 1.0.1 and 1.0.2 of HPROF can be read");
	hprof->id_size = (unsigned)pi_heap_input_number(input, 4);
	hprof->time_ms = pi_heap_input_number(input, 8);
	hprof->item_end = pi_heap_input_offset(input);
	if (input->failed || (hprof->id_size != 4 && hprof->id_size != 8))
		return pi_hprof_damaged(hprof, "identifiers have neither 4 nor 8 bytes", err);
	return 0;
}

int pi_hprof_open(struct pi_hprof *hprof, int fd, struct pi_hprof_place place, struct pi_err *err)
{
	*hprof = (struct pi_hprof){ .place = place };

	int rc = pi_heap_input_open(&hprof->input, fd, err);
	if (rc < 0)
		return rc;
	pi_heap_input_skip(&hprof->input, place.header);
	return read_header(hprof, err);
}

void pi_hprof_close(struct pi_hprof *hprof)
{
	pi_heap_input_close(&hprof->input);
	free(pi_take(hprof->fields.items));
}

static uint32_t read_u4(struct pi_hprof *hprof)
{
	return (uint32_t)pi_heap_input_number(&hprof->input, 4);
}

/* A class has a list of constants, one of static fields, and one of its instances' fields. */
enum field_list {
	CONSTANTS,
	STATICS,
	MEMBERS
};

static int read_fields(struct pi_hprof *hprof, enum field_list list, struct pi_err *err)
{
	struct pi_heap_input *input = &hprof->input;

	for (uint64_t left = pi_heap_input_number(input, 2); left > 0; left--) {
		struct pi_hprof_field field = { .is_static = list == STATICS };
		field.name = pi_heap_input_number(input, list == CONSTANTS ? 2 : hprof->id_size);
		field.type = *pi_heap_input_take(input, 1);

		unsigned size = pi_hprof_size(field.type, hprof->id_size);
		if (size == 0)
			return pi_hprof_damaged(hprof, "a field has an unknown type", err);
		if (list != MEMBERS)
			field.value = pi_heap_input_number(input, size);
		if (list != CONSTANTS && !pi_vector_push(&hprof->fields, field))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return 0;
}

static int read_class(struct pi_hprof *hprof, struct pi_hprof_item *item, struct pi_err *err)
{
	item->kind = PI_HPROF_CLASS;
	read_u4(hprof);
	item->other = pi_hprof_id(hprof);
	hprof->loader = pi_hprof_id(hprof);
	hprof->signers = pi_hprof_id(hprof);
	hprof->domain = pi_hprof_id(hprof);
	pi_heap_input_skip(&hprof->input, 2 * hprof->id_size + 4);
	hprof->fields.count = 0;
	return read_fields(hprof, CONSTANTS, err)
	    ?: read_fields(hprof, STATICS, err) ?: read_fields(hprof, MEMBERS, err);
}

static void read_root(struct pi_hprof *hprof, const struct root_form *form,
		      struct pi_hprof_item *item)
{
	item->kind = PI_HPROF_ROOT;
	item->root = form->name;
	item->is_local = form->is_local;
	if (form->is_local) {
		item->serial = read_u4(hprof);
		item->count = read_u4(hprof);
	} else {
		item->payload_size = form->ids * hprof->id_size + form->numbers * 4u;
	}
}

/* Objects are nearly all of a dump, so each one's head is taken in one piece. */
static int read_heap_item(struct pi_hprof *hprof, struct pi_hprof_item *item, struct pi_err *err)
{
	struct pi_heap_input *input = &hprof->input;
	unsigned id_size = hprof->id_size;
	const uint8_t *head = pi_heap_input_take(input, 1 + id_size);
	uint8_t tag = *head;

	item->id = pi_big_endian(head + 1, id_size);
	switch (tag) {
	case INSTANCE_DUMP:
		head = pi_heap_input_take(input, 8 + id_size);
		item->kind = PI_HPROF_INSTANCE;
		item->other = pi_big_endian(head + 4, id_size);
		item->payload_size = pi_big_endian(head + 4 + id_size, 4);
		return 0;
	case OBJECT_ARRAY_DUMP:
		head = pi_heap_input_take(input, 8 + id_size);
		item->kind = PI_HPROF_OBJECTS;
		item->count = (uint32_t)pi_big_endian(head + 4, 4);
		item->other = pi_big_endian(head + 8, id_size);
		item->payload_size = (uint64_t)item->count * id_size;
		return 0;
	case PRIMITIVE_ARRAY_DUMP:
		head = pi_heap_input_take(input, 9);
		item->kind = PI_HPROF_PRIMITIVES;
		item->count = (uint32_t)pi_big_endian(head + 4, 4);
		item->other = head[8];
		item->payload_size = (uint64_t)item->count * pi_hprof_size(item->other, 0);
		return pi_hprof_size(item->other, 0)
			       ? 0
			       : pi_hprof_damaged(hprof, "an array has an unknown type", err);
	case CLASS_DUMP:
		return read_class(hprof, item, err);
	default:
		if (!root_forms[tag].name)
			return pi_hprof_damaged(hprof, "the heap has an unknown record", err);
		read_root(hprof, &root_forms[tag], item);
		return 0;
	}
}

/* False if the record makes no item. */
static bool read_head(struct pi_hprof *hprof, uint8_t tag, struct pi_hprof_item *item)
{
	switch (tag) {
	case STRING:
		item->kind = PI_HPROF_STRING;
		item->id = pi_hprof_id(hprof);
		return true;
	case LOAD_CLASS:
		item->kind = PI_HPROF_CLASS_NAME;
		item->serial = read_u4(hprof);
		item->id = pi_hprof_id(hprof);
		read_u4(hprof);
		item->other = pi_hprof_id(hprof);
		return true;
	case FRAME:
		item->kind = PI_HPROF_FRAME;
		item->id = pi_hprof_id(hprof);
		item->other = pi_hprof_id(hprof);
		pi_heap_input_skip(&hprof->input, 2 * hprof->id_size);
		item->serial = read_u4(hprof);
		return true;
	case TRACE:
		item->kind = PI_HPROF_STACK;
		read_u4(hprof);
		item->serial = read_u4(hprof);
		item->count = read_u4(hprof);
		return true;
	default:
		return false;
	}
}

static bool is_at_header(struct pi_heap_input *input)
{
	return ((size_t)(input->end - input->at) >= strlen(MAGIC) ||
		pi_heap_input_fill(input, strlen(MAGIC))) &&
	       memcmp(input->at, MAGIC, strlen(MAGIC)) == 0;
}

/* Whether the record is the first of a heap. */
static bool track_heaps(struct pi_hprof *hprof, uint8_t tag)
{
	bool begins = (tag == HEAP_DUMP || tag == HEAP_DUMP_SEGMENT) && !hprof->awaits_end;

	hprof->heaps += begins;
	if (tag == HEAP_DUMP || tag == HEAP_DUMP_SEGMENT || tag == HEAP_DUMP_END)
		hprof->awaits_end = tag == HEAP_DUMP_SEGMENT;
	return begins;
}

int pi_hprof_locate(int fd, uint32_t number, struct pi_hprof_place *place, struct pi_err *err)
{
	struct pi_hprof hprof;
	struct pi_heap_input *input = &hprof.input;
	uint64_t header = 0;
	int rc = pi_hprof_open(&hprof, fd, (struct pi_hprof_place){ 0 }, err);

	*place = (struct pi_hprof_place){ 0 };
	while (rc == 0 && !input->failed && (number == 0 || place->number < number)) {
		if (is_at_header(input)) {
			header = pi_heap_input_offset(input);
			hprof.heaps = 0;
			hprof.awaits_end = false;
			rc = read_header(&hprof, err);
			continue;
		}

		const uint8_t *head = pi_heap_input_take(input, 9);
		if (track_heaps(&hprof, *head))
			*place = (struct pi_hprof_place){ place->number + 1, header,
							  hprof.heaps - 1 };
		pi_heap_input_skip(input, pi_big_endian(head + 5, 4));
	}
	/* After a header, there must be a heap. */
	if (rc == 0 && hprof.heaps == 0)
		rc = cut_short(&hprof, err);
	if (rc == 0 && place->number < number)
		rc = pi_fail(err, ENOENT, "the file holds only %" PRIu32 " dump%s", place->number,
			     place->number == 1 ? "" : "s");
	pi_hprof_close(&hprof);
	return rc;
}

static int meet_next_dump(struct pi_hprof *hprof, struct pi_err *err)
{
	hprof->ended = true;
	return hprof->place.number
		       ? 0
		       : pi_fail(err, -PI_HPROF_SEVERAL, "the file holds more than one dump");
}

/* Returns 1 if the record is an item. */
static int read_record(struct pi_hprof *hprof, struct pi_hprof_item *item, struct pi_err *err)
{
	struct pi_heap_input *input = &hprof->input;
	bool is_whole = hprof->heaps > hprof->place.heaps_before && !hprof->awaits_end;

	if (is_whole && is_at_header(input))
		return meet_next_dump(hprof, err);

	const uint8_t *head = pi_heap_input_take(input, 9);
	uint8_t tag = *head;
	uint64_t end = pi_heap_input_offset(input) + pi_big_endian(head + 5, 4);
	if (track_heaps(hprof, tag) && is_whole)
		return meet_next_dump(hprof, err);
	if (tag == HEAP_DUMP || tag == HEAP_DUMP_SEGMENT) {
		hprof->segment_end = end;
		hprof->item_end = hprof->heaps > hprof->place.heaps_before
					  ? pi_heap_input_offset(input)
					  : end;
		return 0;
	}
	if (tag == 0 || (tag > LAST_OLD_TAG && tag != HEAP_DUMP_END))
		return pi_hprof_damaged(hprof, "a record has an unknown type", err);

	bool is_item = read_head(hprof, tag, item);
	if (input->failed || pi_heap_input_offset(input) > end)
		return pi_hprof_damaged(hprof, "a record is too short", err);
	hprof->item_end = end;
	item->payload_size = end - pi_heap_input_offset(input);
	return is_item;
}

static int finish(const struct pi_hprof *hprof, struct pi_err *err)
{
	if (hprof->awaits_end || hprof->heaps <= hprof->place.heaps_before)
		return cut_short(hprof, err);
	return gzip_error(hprof->input.file, err);
}

int pi_hprof_next(struct pi_hprof *hprof, struct pi_hprof_item *item, struct pi_err *err)
{
	struct pi_heap_input *input = &hprof->input;
	int rc;

	for (;;) {
		pi_heap_input_skip(input, hprof->item_end - pi_heap_input_offset(input));
		if (input->failed)
			return cut_short(hprof, err);
		hprof->item_start = hprof->item_end;
		*item = (struct pi_hprof_item){ 0 };
		if (hprof->item_start < hprof->segment_end)
			break;
		if (input->at == input->end && !pi_heap_input_fill(input, 1))
			return finish(hprof, err);
		if ((rc = read_record(hprof, item, err)) != 0 || hprof->ended)
			return rc;
	}
	if ((rc = read_heap_item(hprof, item, err)) < 0)
		return rc;
	hprof->item_end = pi_heap_input_offset(input) + item->payload_size;
	if (input->failed || hprof->item_end > hprof->segment_end)
		return pi_hprof_damaged(hprof, "an object is longer than its record", err);
	return 1;
}
