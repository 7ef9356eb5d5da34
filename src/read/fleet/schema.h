/*
 * schema.h: the tables. docs/guides/fleet.md explains them.
 *
 * Each row's key follows from the recording alone, and queries read with FINAL. So a row counts
 * once, however often and however late it is sent.
 */
#ifndef PI_READ_FLEET_SCHEMA_H
#define PI_READ_FLEET_SCHEMA_H

#include "read/fleet/database.h"

#define PI_SCHEMA_VERSION 1
#define PI_MINUTE_S 60
#define PI_DAY_S 86400

/* The label that tells machines of one name apart. Rows from release 0.1.0 lack it. */
#define PI_MACHINE_KEY "machine-id="

/* About the stacks in one row of `profiles`. Merges take thousands of rows at a time into
 * memory. */
#define PI_PIECE_STACKS 256

/* A stack's id is a hash of its functions' ids. Its lowest bits are its class: the status and the
 * state of its samples. The hash of a stack without frames is 0. */
#define PI_CLASS_MASK UINT64_C(31)

static inline uint64_t pi_stack_id(uint64_t hash, unsigned status, unsigned state)
{
	return (hash & ~PI_CLASS_MASK) | state << 2 | status;
}

static inline uint8_t pi_stack_status(uint64_t id)
{
	return id & 3;
}

static inline uint8_t pi_stack_state(uint64_t id)
{
	return id >> 2 & 7;
}

static inline bool pi_stack_has_frames(uint64_t id)
{
	return id > PI_CLASS_MASK;
}

struct pi_schema {
	uint64_t identity;		   /* new whenever the tables are made anew */
	char cluster[PI_MAX_SQL_NAME + 1]; /* "" on a single server */
};

/* Fails with -ENOENT if there are no tables, and with -EPROTO if they are of a later version. */
PI_MUST_CHECK int pi_schema_read(struct pi_database *database, struct pi_schema *schema,
				 struct pi_err *err);

/* Like pi_schema_read(), but creates missing tables: on every server of `cluster`, unless that is
 * NULL. */
PI_MUST_CHECK int pi_schema_ensure(struct pi_database *database, const char *cluster,
				   struct pi_schema *schema, struct pi_err *err);

/* Drops the days before that one, counted from 1970. Returns how many had profiles, or -errno. */
PI_MUST_CHECK int pi_schema_drop_days(struct pi_database *database, const struct pi_schema *schema,
				      uint32_t first_kept, struct pi_err *err);

#endif
