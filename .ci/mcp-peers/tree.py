"""A command and every process that descends from it."""

import contextlib
import tempfile

import psutil

from peers import PATIENCE, script


class Tree:
    """As a context, it kills what is left at the end, and adds the command's stderr to a failure."""

    def __init__(self, command, **options):
        self.stderr = tempfile.TemporaryFile("a+", errors="replace")
        self.reaper = psutil.Popen(script("reaper.py", *command), stderr=self.stderr, text=True, **options)

    def __enter__(self):
        return self

    def __exit__(self, _kind, error, _trace):
        while self.reaper.poll() is None:
            for process in self.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            with contextlib.suppress(psutil.TimeoutExpired):
                self.reaper.wait(1)
        with self.stderr:
            if error:
                self.stderr.seek(0)
                error.add_note(f"The end of stderr:\n{self.stderr.read()[-3000:]}")

    def processes(self):
        """Parents come before their children."""
        with contextlib.suppress(psutil.NoSuchProcess):
            return self.reaper.children(recursive=True)
        return []

    def wait(self, seconds=PATIENCE):
        """Returns the command's status once no process is left."""
        try:
            return self.reaper.wait(seconds)
        except psutil.TimeoutExpired:
            left = [process.as_dict(["cmdline", "status"]) for process in self.processes()]
            raise AssertionError(f"left behind: {left}") from None
