"""`python _tether.py PARENT PROGRAM ARGUMENT...` becomes a program that the kernel kills when its parent ends.

It is a process of its own because the callers have threads, and so cannot safely run Python between fork and exec.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
        sys.exit(f"error: prctl: {os.strerror(ctypes.get_errno())}")
    if os.getppid() != int(sys.argv[1]):
        sys.exit("error: the caller has ended")
    os.execv(sys.argv[2], sys.argv[2:])
