/* event_traits.h: the traits of an event whose file does not state them. */
#ifndef PI_FORMAT_EVENT_TRAITS_H
#define PI_FORMAT_EVENT_TRAITS_H

#include "format/record.h"

/* The first release wrote no traits, and neither do other tools. Their events go by name. */
uint32_t pi_implied_traits(const struct pi_event_record *event);

#endif
