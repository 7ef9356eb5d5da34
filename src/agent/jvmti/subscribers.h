/* subscribers.h: who listens to the engines of this folder. There is one engine for each kind of
 * event, so `record` and JProf can work in one JVM at the same time. */
#ifndef PI_AGENT_JVMTI_SUBSCRIBERS_H
#define PI_AGENT_JVMTI_SUBSCRIBERS_H

#include "agent/jprof/agent.h"
#include "agent/jvmti/java.h"

enum pi_subscriber {
	PI_SUBSCRIBER_RECORD,
	PI_SUBSCRIBER_OBJECTINFO,
	PI_SUBSCRIBER_SCS,
	PI_SUBSCRIBER_JLM,
	PI_SUBSCRIBERS
};

#endif
