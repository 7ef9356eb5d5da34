#include "sys/perf/decode.h"

#include <sys/sysmacros.h>
#include <time.h>

/* The kernel gives registers in the order of their bits in the mask. */
#if defined(__x86_64__)
#define REGISTER_MASK 0xff01ff
static const uint8_t register_order[PI_REGS] = {
	PI_RAX, PI_RBX, PI_RCX, PI_RDX, PI_RSI, PI_RDI, PI_FP,	PI_SP,	PI_PC,
	PI_R8,	PI_R9,	PI_R10, PI_R11, PI_R12, PI_R13, PI_R14, PI_R15,
};
#define REGISTER_AT(index) register_order[index]
#else
#define REGISTER_MASK ((UINT64_C(1) << PI_REGS) - 1)
#define REGISTER_AT(index) (index)
#endif

/* What sample_id_all puts at the end of every other record. */
struct trailer {
	uint32_t pid, tid;
	uint64_t time_ns, id;
};

void pi_perf_set_layout(struct perf_event_attr *attr, enum pi_perf_layout layout)
{
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	if (layout == PI_PERF_DETAILS) {
		attr->sample_type |=
			PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = 1; /* any one, for the ABI that comes with it */
	}
	if (layout != PI_PERF_STACKS)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = REGISTER_MASK;
	attr->sample_stack_user = PI_PERF_STACK_SIZE;
	attr->exclude_callchain_user = 1;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
}

static uint32_t u32(struct pi_cursor *cursor)
{
	return (uint32_t)pi_cursor_fixed(cursor, 4);
}

static uint64_t u64(struct pi_cursor *cursor)
{
	return pi_cursor_fixed(cursor, 8);
}

void pi_perf_take_registers(struct pi_cursor *body, uint64_t mask, struct pi_regs *regs)
{
	for (; mask; mask &= mask - 1) {
		uint64_t bit = mask & (0 - mask), value = u64(body);

		if (bit & REGISTER_MASK) {
			int index = REGISTER_AT(__builtin_popcountll(REGISTER_MASK & (bit - 1)));

			regs->r[index] = value;
			regs->known |= UINT64_C(1) << index;
		}
	}
}

static void decode_sample(struct pi_cursor *body, struct pi_perf_record *record, uint64_t *id)
{
	*id = u64(body);
	record->pid = u32(body);
	record->tid = u32(body);
	record->time_ns = u64(body);
	record->type = body->left > 0 ? PI_PERF_SAMPLE : PI_PERF_HIT;
	if (record->type == PI_PERF_HIT)
		return;

	uint64_t depth = u64(body);
	const uint64_t *pcs = (const uint64_t *)pi_cursor_take(body, depth * 8);
	for (; pcs && depth > 0 && *pcs >= PERF_CONTEXT_MAX; depth--)
		pcs++;
	record->sample.kernel_pcs = pcs;
	record->sample.kernel_depth = depth;

	struct pi_regs *regs = &record->sample.regs;
	uint64_t abi = u64(body);
	for (int i = 0; i < PI_REGS; i++)
		regs->r[REGISTER_AT(i)] = abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : u64(body);
	regs->known = abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : (UINT64_C(1) << PI_REGS) - 1;

	uint64_t room = u64(body);
	const uint8_t *bytes = pi_cursor_take(body, room);
	uint64_t copied = room ? u64(body) : 0;
	record->sample.stack =
		(struct pi_stack){ .pieces = { { regs->r[PI_SP], PI_MIN(copied, room), bytes } } };
}

static void decode_detail(struct pi_cursor *body, struct pi_perf_record *record, uint64_t *id)
{
	record->type = PI_PERF_DETAIL;
	*id = u64(body);
	record->detail.pc = u64(body);
	record->pid = u32(body);
	record->tid = u32(body);
	record->time_ns = u64(body);
	record->detail.address = u64(body);
	record->detail.raw_size = u32(body);
	record->detail.raw = pi_cursor_take(body, record->detail.raw_size);
	record->detail.is_32_bit = u64(body) == PERF_SAMPLE_REGS_ABI_32;
}

static void decode_mapping(struct pi_cursor *body, struct pi_mapping_info *mapping)
{
	mapping->start = u64(body);
	mapping->end = mapping->start + u64(body);
	mapping->offset = u64(body);
	uint32_t major = u32(body);
	mapping->device = makedev(major, u32(body));
	mapping->inode = u64(body);
	pi_cursor_take(body, 16); /* generation, protection and flags */
	mapping->path = (const char *)body->at;
}

static bool decode_sideband(const struct perf_event_header *header, struct pi_cursor *body,
			    struct pi_perf_record *record)
{
	switch (header->type) {
	case PERF_RECORD_LOST:
		record->type = PI_PERF_LOST;
		u64(body);
		record->lost = u64(body);
		return true;
	case PERF_RECORD_MMAP2:
		record->type = PI_PERF_MAPPING;
		record->pid = u32(body);
		record->tid = u32(body);
		decode_mapping(body, &record->mapping);
		return true;
	case PERF_RECORD_COMM:
		record->type =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? PI_PERF_EXEC : PI_PERF_NAME;
		record->pid = u32(body);
		record->tid = u32(body);
		record->name = (const char *)body->at;
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->type = header->type == PERF_RECORD_FORK ? PI_PERF_FORK : PI_PERF_EXIT;
		record->pid = u32(body);
		record->parent.pid = u32(body);
		record->tid = u32(body);
		record->parent.tid = u32(body);
		return true;
	case PERF_RECORD_READ:
		record->type = PI_PERF_EXIT_COUNT;
		record->pid = u32(body);
		record->tid = u32(body);
		record->count = u64(body);
		return true;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		record->type = header->type == PERF_RECORD_THROTTLE ? PI_PERF_THROTTLE
								    : PI_PERF_UNTHROTTLE;
		return true;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->type = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? PI_PERF_SWITCH_OUT
									  : PI_PERF_SWITCH_IN;
		record->preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		return true;
	default:
		return false;
	}
}

bool pi_perf_decode(const struct perf_event_header *header, enum pi_perf_layout layout,
		    struct pi_perf_record *record, uint64_t *id)
{
	struct pi_cursor body = pi_cursor(header + 1, header->size - sizeof(*header));
	struct trailer trailer;

	if (header->type == PERF_RECORD_SAMPLE) {
		(layout == PI_PERF_DETAILS ? decode_detail : decode_sample)(&body, record, id);
		return !body.failed;
	}
	if (body.left < sizeof(trailer))
		return false;
	body.left -= sizeof(trailer);
	memcpy(&trailer, body.at + body.left, sizeof(trailer));
	record->pid = trailer.pid;
	record->tid = trailer.tid;
	record->time_ns = trailer.time_ns;
	*id = trailer.id;
	return decode_sideband(header, &body, record) && !body.failed;
}
