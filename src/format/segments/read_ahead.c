#include "format/segments/read_ahead.h"

#include "format/reader.h"

/* 64 MB. A segment with more is decoded when its turn comes. */
#define MOST_NUMBERS ((size_t)16 << 20)

static bool keep_stack(pi_ids *stacks, const struct pi_entry *entry)
{
	const struct pi_sample_record *sample = &entry->record.sample;
	size_t count = sample->depth - entry->kept;

	if (stacks->count + count > MOST_NUMBERS ||
	    !pi_vector_reserve(stacks, stacks->count + count + 2))
		return false;
	stacks->items[stacks->count++] = entry->kept;
	stacks->items[stacks->count++] = sample->depth;
	if (count > 0)
		memcpy(stacks->items + stacks->count, sample->frames + entry->kept,
		       count * sizeof(*stacks->items));
	stacks->count += count;
	return true;
}

static void *decode(void *context)
{
	struct pi_read_ahead *ahead = context;
	pi_ids stacks = { 0 }; /* here, so as to share no cache line with the other thread */
	struct pi_entry entry;
	struct pi_err ignored; /* the reader meets the same, and tells of it */
	PI_LOCAL_BUFFER(bytes);
	int rc = 1;

	if (!pi_directory_read_segment(ahead->directory, ahead->entry, &bytes) ||
	    !(ahead->reader = pi_reader_of_segment(&bytes)))
		return NULL;
	for (struct pi_reader *reader = ahead->reader;
	     !ahead->is_cancelled && (rc = pi_reader_next(reader, &entry, &ignored)) > 0;)
		if ((entry.record.type == PI_RECORD_SAMPLE ||
		     entry.record.type == PI_RECORD_PROVISIONAL) &&
		    !keep_stack(&stacks, &entry))
			break;

	const struct pi_file_health *health = pi_reader_health(ahead->reader);
	ahead->stacks = stacks;
	ahead->is_whole = rc == 0 && health->warning_count == 0 && health->unknown_records == 0 &&
			  health->segments == 1 &&
			  pi_reader_list_threads(ahead->reader, &ahead->threads);
	return NULL;
}

void pi_read_ahead_start(struct pi_read_ahead *ahead, const struct pi_directory *directory,
			 const struct pi_directory_entry *entry)
{
	ahead->directory = directory;
	ahead->entry = entry;
	pi_worker_start(&ahead->worker, decode, ahead);
}

bool pi_read_ahead_finish(struct pi_read_ahead *ahead, struct pi_names *names)
{
	pi_ids functions = { 0 };

	pi_worker_finish(&ahead->worker);

	const struct pi_names *own = ahead->is_whole ? pi_reader_names(ahead->reader) : NULL;
	size_t count = own ? pi_names_frame_count(own) : 0;
	bool done = own && pi_vector_extend(&ahead->ids, count);
	for (uint32_t id = 1; done && id < count; id++) {
		struct pi_frame frame = *pi_names_frame(own, id);

		done = pi_vector_extend(&functions, (size_t)frame.function + 1);
		if (done && !functions.items[frame.function])
			functions.items[frame.function] =
				pi_names_copy_function(names, own, frame.function);
		frame.function = done ? functions.items[frame.function] : 0;
		const char *file = pi_names_string(own, frame.file);
		frame.file = frame.file ? pi_names_add_string(names, file, strlen(file)) : 0;
		done = frame.function && (ahead->ids.items[id] = pi_names_add_frame(names, frame));
	}
	free(functions.items);
	pi_reader_free(pi_take(ahead->reader));
	return done && pi_names_bytes(names) <= PI_MAX_NAME_BYTES;
}

int pi_read_ahead_next(struct pi_read_ahead *ahead, struct pi_decoded_stack *stack)
{
	if (ahead->next == ahead->stacks.count || ahead->stacks.items[ahead->next] > stack->depth)
		return -EBADMSG;

	const uint32_t *from = ahead->stacks.items + ahead->next;
	uint32_t kept = *from++, depth = *from++;
	if (!pi_vector_extend(&stack->frames, depth))
		return -ENOMEM;
	for (uint32_t *to = stack->frames.items, i = kept; i < depth; i++)
		to[i] = ahead->ids.items[*from++];
	stack->kept = kept;
	stack->depth = depth;
	ahead->next += 2 + depth - kept;
	return 0;
}

uint64_t pi_read_ahead_next_id(struct pi_read_ahead *ahead)
{
	return ahead->next_id < ahead->threads.count ? ahead->threads.items[ahead->next_id++]
						     : UINT64_MAX;
}

void pi_read_ahead_clear(struct pi_read_ahead *ahead)
{
	ahead->is_cancelled = true;
	pi_worker_finish(&ahead->worker);
	pi_reader_free(ahead->reader);
	free(ahead->stacks.items);
	free(ahead->ids.items);
	free(ahead->threads.items);
	memset(ahead, 0, sizeof(*ahead));
}
