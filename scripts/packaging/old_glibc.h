// What cuhang uses of Linux and glibc 2.17 has no name for. The packages' compiler includes this ahead of every file.
#pragma once

#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EM_CUDA 190
#define POSIX_SPAWN_SETSID 0x80  // The C library refuses it before 2.26.
#define PTRACE_EVENT_STOP 128

#ifdef __aarch64__
struct user_regs_struct {
  unsigned long long regs[31], sp, pc, pstate;
};
#endif

inline int memfd_create(const char* name, unsigned flags) { return syscall(SYS_memfd_create, name, flags); }
