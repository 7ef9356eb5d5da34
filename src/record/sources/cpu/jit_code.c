#include "record/sources/cpu/jit_code.h"

#include "base/hash.h"
#include "base/machine.h"
#include "record/core/recording.h"
#include "unwind/runtime.h"

/* A piece is hot after HOT_SAMPLES samples, and one more for each HOT_BYTES of its size. */
#define HOT_SAMPLES 4
#define HOT_BYTES 256

/* However much is hot, the code in a recording stays near FIRST_BYTES plus BYTES_A_SAMPLE for each
 * sample. */
#define FIRST_BYTES (32 << 10)
#define BYTES_A_SAMPLE 12

/* Beyond this many pieces we start afresh, and code that is still in use gets a second number. */
#define MAX_PIECES (1 << 16)

struct pi_code_piece {
	uint64_t start;
	uint32_t size; /* 0 if the code cannot be kept */
	uint32_t number;
	uint32_t samples;
	bool written;
};

/* Where a sample was. */
struct location {
	struct pi_process *process;
	const struct pi_runtime *runtime; /* NULL for the code of a perf map */
	uint64_t pc;
	uint64_t identity; /* within the process; 0 unless the code is generated */
};

void pi_jit_code_clear(struct pi_jit_code *code)
{
	pi_map_clear(&code->places);
	free(code->pieces.items);
	*code = (struct pi_jit_code){ .recording = code->recording };
}

static uint64_t perf_map_identity(const struct pi_jit_code *code, uint64_t pc)
{
	const struct pi_names *names = code->recording->modules.names;
	const struct pi_frame *frame = pi_names_frame(names, code->recording->frames.items[0]);

	if (pi_names_function(names, frame->function)->kind != PI_FUNCTION_JIT)
		return 0;
	return pi_hash_mix(pc - frame->position, frame->function) | 1;
}

static struct pi_code_piece measure(const struct location *location, uint32_t number)
{
	struct pi_symbol range;
	bool found =
		location->runtime
			? location->runtime->code_range(location->process->runtime_state,
							location->pc, &range.address, &range.size)
			: pi_process_jit_symbol(location->process, location->pc, &range);

	if (!found || range.size > PI_MAX_CODE)
		return (struct pi_code_piece){ 0 };
	return (struct pi_code_piece){ .start = range.address,
				       .size = (uint32_t)range.size,
				       .number = number };
}

/* NULL when memory is out. */
static struct pi_code_piece *find_piece(struct pi_jit_code *code, const struct location *location)
{
	uint64_t key = pi_hash_mix(location->identity, (uint64_t)location->process->memory.pid);

	if (code->pieces.count >= MAX_PIECES) {
		pi_map_clear(&code->places);
		code->pieces.count = 0;
	}
	/* Pieces that share an identity have keys that follow from each other. */
	for (;; key = pi_hash_mix(key, 1)) {
		struct pi_map_slot *slot = pi_map_put(&code->places, key);
		if (!slot)
			return NULL;
		if (slot->number == 0) {
			if (!pi_vector_push(&code->pieces, measure(location, ++code->numbered)))
				return NULL;
			slot->number = code->pieces.count;
		}

		struct pi_code_piece *piece = &code->pieces.items[slot->number - 1];
		if (piece->size == 0 || location->pc - piece->start < piece->size)
			return piece;
	}
}

static bool is_hot(const struct pi_jit_code *code, const struct pi_code_piece *piece)
{
	return piece->samples >= HOT_SAMPLES + piece->size / HOT_BYTES &&
	       code->written_bytes < FIRST_BYTES + BYTES_A_SAMPLE * code->samples;
}

static void write_piece(struct pi_jit_code *code, const struct location *location,
			struct pi_code_piece *piece, const struct pi_record *sample)
{
	PI_CLEANUP(free) uint8_t *bytes = malloc(piece->size);

	piece->samples = 0;
	if (!bytes ||
	    !pi_memory_read(&location->process->memory, piece->start, bytes, piece->size) ||
	    (location->runtime &&
	     !location->runtime->code_remains(location->process->runtime_state, location->pc,
					      location->identity)))
		return;
	piece->written = true;
	code->written_bytes += piece->size;
	pi_writer_add(code->recording->writer, &(struct pi_record){
						       .type = PI_RECORD_CODE,
						       .time_ns = sample->time_ns,
						       .pid = sample->pid,
						       .code = { .number = piece->number,
								 .machine = PI_MACHINE,
								 .address = piece->start,
								 .data = { bytes, piece->size } },
					       });
}

void pi_jit_code_mark(struct pi_jit_code *code, struct pi_process *process, uint64_t pc,
		      struct pi_record *sample)
{
	enum pi_code_policy policy = code->recording->plan.jit_code;
	struct location location = { .process = process, .pc = pc };

	code->samples++;
	if (policy == PI_CODE_NONE || code->recording->frames.count == 0)
		return;
	if (pi_process_is_runtime_code(process, pc)) {
		location.runtime = process->runtime;
		location.identity =
			location.runtime->code_identity(location.process->runtime_state, pc);
	} else if (process->perf_map) {
		location.identity = perf_map_identity(code, pc);
	}

	struct pi_code_piece *piece = location.identity ? find_piece(code, &location) : NULL;
	if (!piece || piece->size == 0)
		return;
	sample->sample.code = piece->number;
	sample->sample.offset = (uint32_t)(pc - piece->start);
	piece->samples += sample->sample.weight;
	if (!piece->written && (policy == PI_CODE_ALL || is_hot(code, piece)))
		write_piece(code, &location, piece, sample);
}
