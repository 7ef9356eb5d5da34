/*
 * faces.h: who listens to the engines of this folder. There is one engine for each kind of event,
 * so `record` and JProf can work in one JVM at the same time.
 */
#ifndef PI_ENGINES_FACES_H
#define PI_ENGINES_FACES_H

#include "jprof/agent/agent.h"
#include "jprof/agent/java.h"

enum pi_face {
	PI_FACE_RECORD,
	PI_FACE_OBJECTINFO,
	PI_FACE_SCS,
	PI_FACE_JLM,
	PI_FACES
};

#endif
