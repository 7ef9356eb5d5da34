/* switch_alarm.h: a descriptor that becomes readable whenever a thread gets or leaves a CPU. */
#ifndef PI_SYS_PERF_SWITCH_ALARM_H
#define PI_SYS_PERF_SWITCH_ALARM_H

#include <stdbool.h>
#include <sys/types.h>

struct pi_switch_alarm {
	int fd; /* polling it resets it; it hangs up when the thread ends */
	void *ring;
};

/* Takes two pages of locked memory. */
bool pi_switch_alarm_open(struct pi_switch_alarm *alarm, pid_t tid);
void pi_switch_alarm_close(struct pi_switch_alarm *alarm);

#endif
