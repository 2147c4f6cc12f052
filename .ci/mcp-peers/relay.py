"""Runs a server as a child, as a launcher does, and shows each line that crosses to a function."""

import contextlib
import os
import signal
import subprocess
import threading


def relay(command, inspect):
    """Calls `inspect(server, sender, line)`, which returns whether to pass the line on."""
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    one_at_a_time = threading.Lock()

    def pump(sender, source, sink):
        with contextlib.suppress(BrokenPipeError), sink:
            for line in source:
                with one_at_a_time:
                    passes = inspect(server, sender, line)
                if passes:
                    sink.write(line)
                    sink.flush()

    threading.Thread(target=pump, args=("client", open(0, "rb"), server.stdin)).start()
    pump("server", server.stdout, open(1, "wb"))
    # The other thread may be waiting for a line that never comes.
    os._exit(1 if server.wait() else 0)
