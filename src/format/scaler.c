#include "format/scaler.h"

#include <stdio.h>
#include <string.h>

#include "base/divisor.h"
#include "base/hash.h"

/* A weight takes a record for each 2^32, so their sum bounds the time. */
#define MAX_TOTAL ((uint64_t)1 << 53)

/* The place of the event, or `count`. */
static size_t find(const struct pi_scaler *scaler, const char *name)
{
	uint64_t hash = pi_hash_bytes(name, strlen(name), 0);
	size_t i = 0;

	while (i < scaler->count && scaler->events[i].name != hash)
		i++;
	return i;
}

static bool has_interval(const struct pi_event_record *event)
{
	return event->unit != PI_UNIT_NONE && event->unit != PI_UNIT_CALLS && event->interval > 0;
}

void pi_scaler_learn(struct pi_scaler *scaler, const struct pi_event_record *event)
{
	size_t i = find(scaler, event->name);

	if (!has_interval(event) || i == PI_MAX_EVENTS)
		return;

	struct pi_scaled_event *known = &scaler->events[i];
	if (i == scaler->count)
		scaler->events[scaler->count++] = (struct pi_scaled_event){
			.name = pi_hash_bytes(event->name, strlen(event->name), 0),
			.shortest = UINT64_MAX,
		};
	known->shortest = PI_MIN(known->shortest, event->interval);
	known->longest = PI_MAX(known->longest, event->interval);
	known->divisor = pi_common_divisor(known->divisor, event->interval);
	known->decimals = PI_MAX(known->decimals, PI_MIN(event->decimals, PI_MAX_DECIMALS));
}

static uint64_t common_interval(const struct pi_scaled_event *known)
{
	return pi_common_interval(known->shortest, known->divisor);
}

static int too_large(struct pi_err *err)
{
	return pi_fail(err, EOVERFLOW,
		       "the values add up to more than 2^53 in the finest unit that they use");
}

static void write_note(struct pi_scaler *scaler, const struct pi_event_record *event)
{
	if (event->decimals > 0)
		snprintf(scaler->note, sizeof(scaler->note),
			 "The counts have fractions, so a sample here is 0.%0*d of a count.",
			 event->decimals, 1);
	else
		snprintf(scaler->note, sizeof(scaler->note),
			 "The sampling interval changed, or differs between the files, for %.64s. "
			 "Each sample counts as so many of the one that is shown, so the shares "
			 "are right.",
			 event->name);
	scaler->note_is_due = true;
}

static int adapt_event(struct pi_scaler *scaler, struct pi_event_record *event, struct pi_err *err)
{
	size_t i = find(scaler, event->name);
	const struct pi_scaled_event *known = &scaler->events[i];

	scaler->ids[event->id].event = 0;
	/* A file that grows may have an interval by now that it lacked in the first pass. */
	if (i == scaler->count || !has_interval(event) || event->interval < known->shortest ||
	    event->decimals > known->decimals ||
	    (known->shortest == known->longest && known->decimals == 0))
		return 0;
	if (__builtin_mul_overflow(event->interval,
				   pi_count_scale(known->decimals - event->decimals),
				   &scaler->ids[event->id].step))
		return too_large(err);
	scaler->ids[event->id].event = (uint8_t)(i + 1);
	event->interval = common_interval(known);
	event->decimals = known->decimals;
	write_note(scaler, event);
	return 0;
}

/* What does not come out even goes to the next sample, so that no rounding adds up. */
static int scale(struct pi_scaler *scaler, uint32_t id, uint64_t *weight, struct pi_err *err)
{
	if (scaler->ids[id].event == 0)
		return 0;

	struct pi_scaled_event *known = &scaler->events[scaler->ids[id].event - 1];
	uint64_t step = scaler->ids[id].step, interval = common_interval(known), amount;
	if (__builtin_mul_overflow(*weight, step, &amount) ||
	    __builtin_add_overflow(amount, known->remainder, &amount) ||
	    amount / interval > MAX_TOTAL - known->total)
		return too_large(err);
	*weight = amount / interval;
	known->remainder = amount % interval;
	known->total += *weight;
	known->factors += (double)*weight * (double)step / (double)interval;
	return 0;
}

static void take_weight(struct pi_scaler *scaler, struct pi_sample_record *sample)
{
	sample->weight = (uint32_t)PI_MIN(scaler->weight_left, UINT32_MAX);
	scaler->weight_left -= sample->weight;
}

int pi_scaler_adapt(struct pi_scaler *scaler, struct pi_record *record, struct pi_err *err)
{
	if (record->type == PI_RECORD_EVENT)
		return adapt_event(scaler, &record->event, err);
	if (record->type == PI_RECORD_LOST)
		return scale(scaler, record->lost.event, &record->lost.weight, err);
	if (record->type != PI_RECORD_SAMPLE)
		return 0;
	scaler->weight_left = record->sample.weight;

	int rc = scale(scaler, record->sample.event, &scaler->weight_left, err);
	take_weight(scaler, &record->sample);
	return rc;
}

bool pi_scaler_continue(struct pi_scaler *scaler, struct pi_record *record)
{
	if (scaler->weight_left > 0) {
		take_weight(scaler, &record->sample);
		return true;
	}
	if (!scaler->note_is_due)
		return false;
	scaler->note_is_due = false;
	record->type = PI_RECORD_NOTE;
	record->note.text = scaler->note;
	return true;
}

double pi_scaler_factor(const struct pi_scaler *scaler, const char *event)
{
	size_t i = find(scaler, event);
	const struct pi_scaled_event *known = &scaler->events[i];

	if (i == scaler->count || known->total == 0)
		return 1;
	return known->decimals > 0 ? (double)pi_count_scale(known->decimals)
				   : known->factors / (double)known->total;
}

bool pi_scaler_changes_weights(const struct pi_scaler *scaler)
{
	for (const struct pi_scaled_event *known = scaler->events;
	     known < scaler->events + scaler->count; known++)
		if (known->shortest != known->longest || known->decimals > 0)
			return true;
	return false;
}
