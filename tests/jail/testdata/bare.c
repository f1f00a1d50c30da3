// bare needs no C library, so it can run under whitelist-v1. It says hello, then makes the system call that its
// standard input describes as seven machine words, and says so if it survives.
#include <sys/syscall.h>

static long call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
	return x0;
#endif
}

static long w[7];

void _start(void) {
	call(SYS_write, 1, (long)"hello\n", 6, 0, 0, 0);
	if (call(SYS_read, 0, (long)w, sizeof w, 0, 0, 0) == sizeof w) {
		call(w[0], w[1], w[2], w[3], w[4], w[5], w[6]);
		call(SYS_write, 1, (long)"survived\n", 9, 0, 0, 0);
	}
	call(SYS_exit_group, 0, 0, 0, 0, 0, 0);
}
