"""Runs a command, adopts its orphans, and exits when the last of them has: reaper.py COMMAND...

So "nothing is left behind" is "the reaper has exited", and whatever is left is among its descendants.
"""

import contextlib
import ctypes
import os
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36

if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
    sys.exit("cannot adopt orphans")
# A shell's background job inherits an ignored SIGINT, and Python ignores SIGPIPE.
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, setsid=True, setsigdef=[signal.SIGINT, signal.SIGPIPE])
os.close(0)
os.close(1)
with contextlib.suppress(ChildProcessError):
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
os._exit(code % 256)
