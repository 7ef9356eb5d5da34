/* exec.h: hands the recording on to the programs that this one starts. */
#ifndef PI_AGENT_EXEC_H
#define PI_AGENT_EXEC_H

void pi_exec_init(void);

#endif
