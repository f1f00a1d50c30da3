// probe is the tests' guest. It runs the same way outside the jail, as their control.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <netinet/in.h>
#include <time.h>
#include <unistd.h>

static void fact(const char *name, long value) { printf("%s=%ld\n", name, value); }

static void limit(const char *name, int resource) {
	struct rlimit l;
	getrlimit(resource, &l);
	fact(name, l.rlim_max);
}

// facts PATH PORT SHMID reports what the process sees of itself, and which of three things of the host it can reach.
static int facts(char **arg) {
	long open_fds = 0, bounding = 0, ambient = 0;
	for (int fd = 3; fd < 1024; fd++) open_fds += fcntl(fd, F_GETFD) >= 0;
	for (int cap = 0; cap < 64; cap++) {
		bounding += prctl(PR_CAPBSET_READ, cap, 0, 0, 0) > 0;
		ambient += prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, cap, 0, 0) > 0;
	}
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2];
	syscall(SYS_capget, &header, sets);
	long held = 0;
	for (int i = 0; i < 2; i++) held |= sets[i].effective | sets[i].permitted | sets[i].inheritable;
	struct utsname names;
	uname(&names);
	struct shmid_ds segment;
	struct sockaddr_in server = {AF_INET, htons(atoi(arg[1])), {htonl(INADDR_LOOPBACK)}};
	char climb[4200];
	snprintf(climb, sizeof climb, "/../../../..%s", arg[0]);

	fact("pid_is_1", getpid() == 1);
	fact("own_hostname", strcmp(names.nodename, "jail") == 0);
	fact("host_file", access(arg[0], F_OK) == 0 || access(climb, F_OK) == 0);
	fact("host_port", connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&server, sizeof server) == 0);
	fact("host_shm", shmctl(atoi(arg[2]), IPC_STAT, &segment) == 0);
	fact("host_env", getenv("HOME") != NULL);
	fact("inherited", open_fds > 0);
	fact("no_new_privs", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
	fact("bounding", bounding > 0);
	fact("capabilities", held != 0 || ambient > 0);
	fact("securebits", prctl(PR_GET_SECUREBITS));
	fact("unlocked", prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0);
	fact("uid", getuid());
	fact("gid", getgid());
	fact("groups", getgroups(0, NULL));
	limit("core", RLIMIT_CORE);
	limit("cpu", RLIMIT_CPU);
	limit("memory", RLIMIT_AS);
	limit("files", RLIMIT_NOFILE);
	limit("file_size", RLIMIT_FSIZE);
	limit("processes", RLIMIT_NPROC);
	return 0;
}

static int report(int ok) {
	puts(ok ? "ok" : strerror(errno));
	return !ok;
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// ordinary does what a small C program does.
static int ordinary(const char *self) {
	int count = 1 << 18, *numbers = malloc(count * sizeof *numbers);
	for (int i = 0; i < count; i++) numbers[i] = rand();
	numbers = realloc(numbers, 2 * count * sizeof *numbers);
	qsort(numbers, count, sizeof *numbers, compare);
	time_t now = time(NULL);
	FILE *file = fopen(self, "r");
	isatty(1);
	usleep(1);
	getchar();
	return report(localtime(&now) && clock() >= 0 && file && fseek(file, 1, SEEK_SET) == 0 && fgetc(file) == 'E');
}

// under ACTION NUMBER COMMAND... runs a command with one system call refused, or held by a listener.
static int under(char **arg) {
	int listen = strcmp(arg[0], "listener") == 0;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(arg[1]), 0, 1),
		BPF_STMT(BPF_RET, listen ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof code / sizeof *code, code};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	int fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, listen ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &program);
	if (fd < 0) return report(0);
	if (listen) fcntl(fd, F_SETFD, 0);
	execvp(arg[2], arg + 2);
	return report(0);
}

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	const char *verb = argc > 1 ? argv[1] : "ok";
	char **arg = argv + 2;
#define ON(name) if (strcmp(verb, name) == 0)
	ON("ok") return report(1);
	ON("facts") return facts(arg);
	ON("ordinary") return ordinary(argv[0]);
	ON("under") return under(arg);
	ON("exit") return atoi(arg[0]);
	ON("crash") return *(volatile int *)NULL;
	ON("spin") for (;;) {}
	ON("env") {
		for (char **variable = environ; *variable; variable++) puts(*variable);
		return 0;
	}
	ON("allocate") return report(malloc(atol(arg[0]) << 20) != NULL);
	ON("create") return report(creat(arg[0], 0644) >= 0);
	ON("grow") return report(ftruncate(creat(arg[0], 0644), atol(arg[1])) == 0);
	ON("replace") return report(unlink(argv[0]) == 0 && creat(argv[0], 0755) >= 0);
	ON("socket") return report(socket(AF_INET, SOCK_STREAM, 0) >= 0);
	ON("unshare") return report(unshare(0) == 0);
	ON("code") return report(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	ON("terminal") return report(tcgetpgrp(0) >= 0); // only on its controlling terminal can a process fake input
	ON("open") {
		for (int i = 0; i < atoi(arg[0]); i++)
			if (dup(0) < 0) return report(0);
		return report(1);
	}
	ON("fork") {
		for (int i = 0; i < atoi(arg[0]); i++) {
			pid_t child = fork();
			if (child < 0) return report(0);
			if (child == 0) _exit(0); // counts until it is waited for
		}
		return report(1);
	}
	ON("stay") { // in two processes, neither of which asks to die with its parent
		prctl(PR_SET_PDEATHSIG, 0);
		if (fork() > 0) puts("staying");
		for (;;) pause();
	}
	return 99;
}
