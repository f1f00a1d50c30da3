"""Runs a command whose pwritev on descriptor 1 fails with ESPIPE, as it does on a terminal under Linux.

opencode draws its screen with pwritev, and with plain writes once that fails with ESPIPE. On a terminal runsc 20260224
says EINVAL instead, and the screen stays blank.
"""

import ctypes
import errno
import os
import signal
import struct
import sys

PWRITEV = {"x86_64": 296, "aarch64": 70}[os.uname().machine]
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER, FIRST_ARGUMENT = 0, 16  # offsets in struct seccomp_data
FAIL, ALLOW = 0x00050000, 0x7FFF0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2

steps = [
    (LOAD, 0, 0, NUMBER),
    (JUMP_IF_EQUAL, 0, 3, PWRITEV),
    (LOAD, 0, 0, FIRST_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 1, 1),
    (RETURN, 0, 0, FAIL | errno.ESPIPE),
    (RETURN, 0, 0, ALLOW),
]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
word = ctypes.c_ulong
prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
prctl(PR_SET_SECCOMP, word(SECCOMP_MODE_FILTER), struct.pack("HP", len(steps), ctypes.addressof(program)))

# Python ignores these two, and the command would inherit that.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
