/* receiver.h: sends recordings to an OTLP endpoint or to Pyroscope. Neither can tell that it has a
 * profile already, so a piece is sent again only if no answer has accepted it. */
#ifndef PI_READ_FLEET_RECEIVER_H
#define PI_READ_FLEET_RECEIVER_H

#include "read/fleet/database.h"
#include "read/fleet/outbox.h"

enum pi_protocol {
	PI_CLICKHOUSE,
	PI_OTLP,
	PI_PYROSCOPE,
};

/* Set the first four in a zeroed struct. */
struct pi_receiver {
	enum pi_protocol protocol;
	struct pi_database *server; /* for its addresses and its connection */
	const struct pi_tags *tags;
	void (*warn)(const char *text);
	uint64_t retry_after_ns; /* as it has last asked */
	bool rejected_some;
};

/* Adds the samples of the file's first event to *samples. Fails with -EAGAIN if a later try may
 * help, and with -EBADMSG if only this file is at fault. */
PI_MUST_CHECK int pi_receiver_send(struct pi_receiver *receiver, struct pi_outgoing *file,
				   uint64_t *samples, struct pi_err *err);

#endif
