/* continuations.h: tells an agent what the recorder has found out about its JVM. */
#ifndef PI_RECORD_SOURCES_JVM_CONTINUATIONS_H
#define PI_RECORD_SOURCES_JVM_CONTINUATIONS_H

#include "record/core/agents.h"
#include "unwind/process.h"

/* Does so once, as soon as unwinding has come upon the JVM. Call it within a round. */
void pi_link_offer_offsets(struct pi_link *link, struct pi_process *process);

#endif
