/* machine.h: facts about the machine and its kernel. */
#ifndef PI_SYS_MACHINE_H
#define PI_SYS_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

/* A few words on what shows that this is a virtual machine, or NULL if nothing does. */
const char *pi_virtual_machine_sign(void);

/* The lowest address of the kernel's half of the address space, or 0 if it cannot be found. */
uintptr_t pi_kernel_range_start(void);

#define PI_EVENT_SOURCES "/sys/bus/event_source/devices"

/* Whether that folder shows that all cores have the same counters. */
bool pi_cores_are_alike(const char *event_sources);

#endif
