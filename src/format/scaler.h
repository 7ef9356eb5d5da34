/* scaler.h: gives all samples of an event one interval, so that they add up by time, bytes or
 * occurrences. It first learns of every event record, and then adapts the records in a second pass.
 * A zeroed scaler changes nothing, and a scaler can be copied. */
#ifndef PI_FORMAT_SCALER_H
#define PI_FORMAT_SCALER_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"
#include "format/record.h"

struct pi_scaled_event {
	uint64_t name;			     /* a hash */
	uint64_t shortest, longest, divisor; /* of its intervals */
	uint8_t decimals;
	uint64_t remainder; /* what is carried on to the next sample, in the event's unit */
	uint64_t total;	    /* of the weights so far */
	double factors;	    /* the same sum, with each weight multiplied by its factor once more */
};

struct pi_scaler {
	struct pi_scaled_event events[PI_MAX_EVENTS];
	size_t count;
	struct {
		uint8_t event; /* its place above, from 1; 0 if its weights stay as they are */
		uint64_t step; /* what a stored weight of 1 is worth */
	} ids[PI_MAX_EVENTS];
	uint64_t weight_left; /* of the latest sample, beyond what one record holds */
	bool note_is_due;
	char note[320];
};

void pi_scaler_learn(struct pi_scaler *scaler, const struct pi_event_record *event);

bool pi_scaler_changes_weights(const struct pi_scaler *scaler);

/* Fails if the weights become too large. */
PI_MUST_CHECK int pi_scaler_adapt(struct pi_scaler *scaler, struct pi_record *record,
				  struct pi_err *err);

/* Makes the record that was adapted last into a further one that is due, if there is any. */
bool pi_scaler_continue(struct pi_scaler *scaler, struct pi_record *record);

/* How much weight stands for one sample of the event as it was taken, on average. */
double pi_scaler_factor(const struct pi_scaler *scaler, const char *event);

/* An interval that divides all others is exact, but one that is far shorter inflates the counts. */
static inline uint64_t pi_common_interval(uint64_t shortest, uint64_t divisor)
{
	return shortest / divisor <= 10 ? divisor : shortest;
}

/* How much weight makes a count of 1. */
static inline uint64_t pi_count_scale(unsigned decimals)
{
	uint64_t scale = 1;

	for (unsigned i = PI_MIN(decimals, PI_MAX_DECIMALS); i > 0; i--)
		scale *= 10;
	return scale;
}

#endif
