/* cfi_cpu.h: picks the CPU's part of unwinding by call frame information. */
#ifndef PI_CFI_CPU_H
#define PI_CFI_CPU_H

#if defined(__x86_64__)
#include "target/unwind/cfi_x86_64.h"
#else
#include "target/unwind/cfi_aarch64.h"
#endif

#endif
