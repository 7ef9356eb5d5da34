/* service.h: the detached process that traces from ITraceOn() to ITraceOff(). */
#ifndef PI_RECORD_ITRACE_SERVICE_H
#define PI_RECORD_ITRACE_SERVICE_H

/* `dir` is the trace facility's folder. Closes `ready` once tracing has begun, or cannot. */
void pi_itrace_serve(int dir, int ready);

#endif
