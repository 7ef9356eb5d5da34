/* cfi_cpu.h: picks the CPU's part of unwinding by call frame information. */
#ifndef PI_UNWIND_DWARF_CFI_CPU_H
#define PI_UNWIND_DWARF_CFI_CPU_H

#include "base/machine.h"

#if PI_MACHINE == EM_X86_64
#include "unwind/dwarf/cfi_x86_64.h"
#else
#include "unwind/dwarf/cfi_aarch64.h"
#endif

#endif
