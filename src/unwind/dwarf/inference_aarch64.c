/* Runs code symbolically, heeding only the stack pointer and the registers that a call keeps. */
#include "unwind/dwarf/inference_aarch64.h"

#include "base/util.h"

#define FIRST_SCRATCH 12 /* prologues and epilogues leave the registers below it alone */
#define FIRST_KEPT 19
#define UNSHIFTED 0x18 /* uxtx #0 */

#define MAX_STEPS 4096
#define MAX_BRANCHES 256
#define MAX_WAITING 32
#define MAX_STORES 24

/* A register's value at the start plus an offset, or what the stack held at that address. */
struct value {
	bool known, loaded;
	uint8_t base;
	int32_t offset;
};

struct store {
	struct value address, value;
};

/* One way through the code. */
struct path {
	uint64_t pc;
	struct value regs[PI_SP + 1];
	struct store stores[MAX_STORES];
	size_t store_count;
	unsigned moved_to; /* the register that was last given a constant, or PI_REGS */
	int32_t moved;
};

struct search {
	struct path waiting[MAX_WAITING];
	uint64_t branches[MAX_BRANCHES]; /* those that were met, so that loops end */
	size_t waiting_count, branch_count;
};

enum outcome {
	GOES_ON,
	RETURNS,
	DEAD_END
};

static uint32_t bits(uint32_t instruction, int first, int count)
{
	return instruction >> first & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t instruction, int first, int count)
{
	int32_t sign = 1 << (count - 1);

	return ((int32_t)bits(instruction, first, count) ^ sign) - sign;
}

static struct value plus(struct value value, int32_t offset)
{
	value.known &=
		!value.loaded && !__builtin_add_overflow(value.offset, offset, &value.offset);
	return value;
}

static struct store *store_at(struct path *path, struct value address)
{
	for (struct store *store = path->stores; store < path->stores + path->store_count; store++)
		if (store->address.base == address.base && store->address.offset == address.offset)
			return store;
	return NULL;
}

/* Loads or stores a whole register. False when there are too many stores to remember. */
static bool transfer(struct path *path, unsigned number, struct value address, bool load)
{
	if (number < FIRST_KEPT || number > PI_LR)
		return true;

	struct store *store = address.known ? store_at(path, address) : NULL;
	if (load) {
		address.loaded = true;
		path->regs[number] = store ? store->value : address;
	} else if (address.known) {
		if (!store && path->store_count == MAX_STORES)
			return false;
		store = store ? store : &path->stores[path->store_count++];
		*store = (struct store){ address, path->regs[number] };
	}
	return true;
}

/* Both kinds of access encode these alike, in their own two bits. */
enum {
	POST_INDEX = 1,
	PRE_INDEX = 3
};

/* Returns the address of an access, and moves the stack pointer if it writes back. */
static struct value index_stack(struct path *path, unsigned mode, int32_t offset)
{
	struct value before = path->regs[PI_SP], after = plus(before, offset);

	if (mode == POST_INDEX || mode == PRE_INDEX)
		path->regs[PI_SP] = after;
	return mode == POST_INDEX ? before : after;
}

static bool access_pair(struct path *path, uint32_t instruction)
{
	unsigned size = bits(instruction, 30, 2);
	bool vector = bits(instruction, 26, 1), load = bits(instruction, 22, 1);
	int32_t scale = 4 << (vector ? size : size / 2);
	struct value address = index_stack(path, bits(instruction, 23, 2),
					   signed_bits(instruction, 15, 7) * scale);

	return vector || scale != 8 ||
	       (transfer(path, bits(instruction, 0, 5), address, load) &&
		transfer(path, bits(instruction, 10, 5), plus(address, 8), load));
}

static bool access_one(struct path *path, uint32_t instruction)
{
	bool whole = (instruction & 0xc4800000) == 0xc0000000;
	struct value address =
		bits(instruction, 24, 1)
			? plus(path->regs[PI_SP], (int32_t)bits(instruction, 10, 12) * 8)
			: index_stack(path, bits(instruction, 10, 2),
				      signed_bits(instruction, 12, 9));

	return !whole || transfer(path, bits(instruction, 0, 5), address, bits(instruction, 22, 1));
}

static void add_constant(struct path *path, uint32_t instruction, int32_t amount)
{
	unsigned to = bits(instruction, 0, 5), from = bits(instruction, 5, 5);
	bool subtracts = bits(instruction, 30, 1);

	if ((to == PI_SP && from == PI_FP) || ((to == PI_SP || to == PI_FP) && from == PI_SP))
		path->regs[to] = plus(path->regs[from], subtracts ? -amount : amount);
	else if (to == PI_SP)
		path->regs[to].known = false;
}

/* The size of a frame of over 4 KB is moved into a register shortly before it is added. */
static void add_register(struct path *path, uint32_t instruction)
{
	if (path->moved_to == bits(instruction, 16, 5) && bits(instruction, 10, 6) == UNSHIFTED)
		add_constant(path, instruction, path->moved);
	else
		path->regs[PI_SP].known = false;
}

/* Other changes of a kept register need no heed: the function loads it before it returns. */
static bool compute(struct path *path, uint32_t instruction)
{
	unsigned to = bits(instruction, 0, 5), from = bits(instruction, 5, 5);

	if (to == path->moved_to)
		path->moved_to = PI_REGS;
	if (from == PI_SP && (instruction & 0x3a000000) == 0x28000000)
		return access_pair(path, instruction);
	if (from == PI_SP &&
	    ((instruction & 0x3b000000) == 0x39000000 || (instruction & 0x3b200000) == 0x38000000))
		return access_one(path, instruction);

	if ((instruction & 0xffe00000) == 0xd2800000 && to >= FIRST_SCRATCH) { /* mov */
		path->moved_to = to;
		path->moved = (int32_t)bits(instruction, 5, 16);
	} else if ((instruction & 0xbf800000) == 0x91000000) { /* add, sub */
		add_constant(path, instruction,
			     (int32_t)(bits(instruction, 10, 12) << 12 * bits(instruction, 22, 1)));
	} else if (to == PI_SP && (instruction & 0xbfe00000) == 0x8b200000) { /* add, sub */
		add_register(path, instruction);
	} else if (to == PI_SP && ((instruction & 0xff800000) == 0x92000000 ||	/* and */
				   (instruction & 0xffa0f800) == 0x04205000)) { /* addvl, addpl */
		path->regs[PI_SP].known = false;
	}
	return true;
}

static enum outcome branch(struct search *search, struct path *path, int32_t distance,
			   bool conditional)
{
	uint64_t target = path->pc + (uint64_t)(distance - 1) * PI_INSTRUCTION;

	for (size_t i = 0; i < search->branch_count; i++)
		if (search->branches[i] == path->pc)
			return DEAD_END;
	if (search->branch_count == MAX_BRANCHES)
		return DEAD_END;
	search->branches[search->branch_count++] = path->pc;

	if (!conditional) {
		path->pc = target;
	} else if (search->waiting_count < MAX_WAITING) {
		search->waiting[search->waiting_count] = *path;
		search->waiting[search->waiting_count++].pc = target;
	}
	return GOES_ON;
}

static bool is_return(uint32_t instruction)
{
	return instruction == 0xd65f03c0 ||		   /* ret */
	       (instruction & 0xfffffbff) == 0xd65f0bff || /* retaa, retab */
	       instruction == 0xd61f0200 ||		   /* br x16 and br x17 are tail calls */
	       instruction == 0xd61f0220;
}

/* The path's pc is already past the instruction. */
static enum outcome execute(struct search *search, struct path *path, uint32_t instruction)
{
	if (is_return(instruction))
		return RETURNS;
	/* If the callee never returns, this also keeps us from returning from what follows. */
	if (pi_is_call(instruction)) {
		path->regs[PI_LR].known = false;
		return GOES_ON;
	}
	if ((instruction & 0xfc000000) == 0x14000000) /* b */
		return branch(search, path, signed_bits(instruction, 0, 26), false);
	if ((instruction & 0xff000000) == 0x54000000 || /* b.cond */
	    (instruction & 0x7e000000) == 0x34000000)	/* cbz, cbnz */
		return branch(search, path, signed_bits(instruction, 5, 19), true);
	if ((instruction & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return branch(search, path, signed_bits(instruction, 5, 14), true);
	if ((instruction & 0xfe000000) == 0xd6000000 || /* other jumps to a register */
	    (instruction & 0xffe00000) == 0xd4200000 || instruction >> 16 == 0) /* brk, udf */
		return DEAD_END;
	return compute(path, instruction) ? GOES_ON : DEAD_END;
}

static struct pi_cfi_column column_of(const struct path *path, unsigned number)
{
	struct value value = path->regs[number], cfa = path->regs[PI_SP];
	int64_t offset = (int64_t)value.offset - cfa.offset;

	if (value.known && !value.loaded && value.base == number && value.offset == 0)
		return (struct pi_cfi_column){ .how = PI_CFI_UNSTATED };
	if (value.known && value.loaded && value.base == cfa.base && offset < 0 &&
	    offset > INT32_MIN)
		return (struct pi_cfi_column){ .how = PI_CFI_AT_OFFSET, .number = (int32_t)offset };
	return (struct pi_cfi_column){ .how = PI_CFI_UNDEFINED };
}

static bool describe(const struct path *path, struct pi_cfi_row *row)
{
	struct value cfa = path->regs[PI_SP];
	struct pi_cfi_column pc = column_of(path, PI_LR);

	*row = (struct pi_cfi_row){ .cfa_register = cfa.base, .cfa_offset = cfa.offset };
	for (unsigned number = FIRST_KEPT; number < PI_LR; number++)
		row->columns[number] = column_of(path, number);
	if (pc.how == PI_CFI_UNSTATED)
		pc = (struct pi_cfi_column){ .how = PI_CFI_IN_REGISTER, .number = PI_LR };
	row->columns[PI_PC] = pc;
	return cfa.known && cfa.offset >= 0 && pc.how != PI_CFI_UNDEFINED;
}

bool pi_infer_row(pi_fetch_instruction *fetch, void *source, uint64_t pc, bool after_call,
		  struct pi_cfi_row *row)
{
	struct search search;
	struct path path = { .pc = pc, .moved_to = PI_REGS };

	search.waiting_count = search.branch_count = 0;
	for (unsigned number = FIRST_KEPT; number <= PI_SP; number++)
		path.regs[number] = (struct value){ .known = true, .base = (uint8_t)number };
	path.regs[PI_LR].known = !after_call;

	for (int step = 0; step < MAX_STEPS; step++) {
		uint32_t instruction = fetch(source, path.pc);
		path.pc += PI_INSTRUCTION;
		enum outcome outcome = execute(&search, &path, instruction);
		if (outcome == RETURNS && describe(&path, row))
			return true;
		if (outcome == GOES_ON)
			continue;
		if (search.waiting_count == 0)
			break;
		path = search.waiting[--search.waiting_count];
	}
	return false;
}
