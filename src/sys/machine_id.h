/* machine_id.h: tells apart machines that have one name. */
#ifndef PI_SYS_MACHINE_ID_H
#define PI_SYS_MACHINE_ID_H

#include <stdint.h>

/* Of /etc/machine-id, or else of the boot's id; 0 without either. */
uint64_t pi_machine_id(void);

/* The hash does not reveal the id, which is confidential, and is exact as a number in JSON. */
uint64_t pi_hash_machine_id(const char *id);

#endif
