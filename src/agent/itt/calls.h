/* calls.h: the collector's pi_itt_NAME() for each __itt_NAME(), and what they share. */
#ifndef PI_AGENT_ITT_CALLS_H
#define PI_AGENT_ITT_CALLS_H

#include "agent/itt/names.h"
#include "agent/itt/stream.h"

#define PI_ITT_DECLARE_VOID(name, group, parameters, arguments) void pi_itt_##name parameters;
#define PI_ITT_DECLARE_DATA(type, name, group, parameters, arguments) type pi_itt_##name parameters;
ITTNOTIFY_CALLS(PI_ITT_DECLARE_VOID, PI_ITT_DECLARE_DATA)

void pi_itt_formatted_metadata_add(const __itt_domain *domain, __itt_string_handle *format, ...);
void pi_itt_formatted_metadata_add_overlapped(const __itt_domain *domain, __itt_id id,
					      __itt_string_handle *format, ...);

/* A timestamp on our clock, or 0 for now. */
uint64_t pi_itt_time(const __itt_clock_domain *clock, unsigned long long timestamp);

/* For a counter that a static part made before it had a collector. */
void pi_itt_adopt_counter(__itt_counter counter);

/* A nested task without ids. The arguments are the numbers of names. */
void pi_itt_push(uint32_t domain, uint32_t name);

static inline struct pi_instance pi_itt_instance(__itt_id id)
{
	return (struct pi_instance){ id.d1, id.d2, id.d3 };
}

/* A call with its names and id filled in. */
static inline struct pi_journal_call pi_itt_call(const __itt_domain *domain,
						 const __itt_string_handle *name, __itt_id id)
{
	return (struct pi_journal_call){
		.step.what =
			pi_step_what(0, pi_itt_domain_number(domain), pi_itt_string_number(name)),
		.id = pi_itt_instance(id),
	};
}

#endif
