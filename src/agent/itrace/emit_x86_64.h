/* emit_x86_64.h: writes the few instructions that translations are made of. */
#ifndef PI_AGENT_ITRACE_EMIT_X86_64_H
#define PI_AGENT_ITRACE_EMIT_X86_64_H

#include <string.h>

#include "agent/itrace/thread.h"

enum {
	REX_W = 0x48,
	JUMP = 0xe9,
	JRCXZ = 0xe3,
	JUMP_LENGTH = 5
};

struct emitter {
	struct pi_translated_thread *thread;
	uint8_t *at;
	struct {
		uint8_t *distance;
		uint64_t target;
	} exits[2];
	unsigned exit_count;
};

static inline void emit(struct emitter *e, const void *bytes, size_t size)
{
	memcpy(e->at, bytes, size);
	e->at += size;
}

#define EMIT(e, ...) \
	emit((e), (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static inline void emit32(struct emitter *e, uint32_t value)
{
	emit(e, &value, sizeof(value));
}

static inline void emit64(struct emitter *e, uint64_t value)
{
	emit(e, &value, sizeof(value));
}

static inline void set_distance(uint8_t *at, const void *target)
{
	int32_t distance = (int32_t)((const uint8_t *)target - (at + sizeof(distance)));

	memcpy(at, &distance, sizeof(distance));
}

/* The last four bytes of an instruction. */
static inline void emit_distance(struct emitter *e, const void *target)
{
	set_distance(e->at, target);
	e->at += sizeof(int32_t);
}

static inline void jump(struct emitter *e, const void *target)
{
	EMIT(e, JUMP);
	emit_distance(e, target);
}

static inline void move(struct emitter *e, uint8_t opcode, int reg, const void *place)
{
	EMIT(e, REX_W | (reg >> 3) << 2, opcode, (reg & 7) << 3 | 5);
	emit_distance(e, place);
}

static inline void store(struct emitter *e, int reg, const void *place)
{
	move(e, 0x89, reg, place);
}

static inline void save(struct emitter *e, int reg)
{
	store(e, reg, &e->thread->regs[reg]);
}

static inline void restore(struct emitter *e, int reg)
{
	move(e, 0x8b, reg, &e->thread->regs[reg]);
}

static inline void set(struct emitter *e, int reg, uint64_t value)
{
	EMIT(e, REX_W | reg >> 3, 0xb8 | (reg & 7));
	emit64(e, value);
}

#endif
