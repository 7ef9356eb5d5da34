/* continuations.h: tells an agent where its JVM keeps the frames of virtual threads. */
#ifndef PI_RECORD_SOURCES_JVM_CONTINUATIONS_H
#define PI_RECORD_SOURCES_JVM_CONTINUATIONS_H

#include "record/core/agents.h"
#include "unwind/process.h"

/* Sends the offsets once, as soon as unwinding has found the JVM. Call it within a round. */
void pi_link_offer_offsets(struct pi_link *link, struct pi_process *process);

#endif
