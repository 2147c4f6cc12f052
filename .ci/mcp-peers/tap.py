"""Records what crosses a server's stdin and stdout: tap.py RECORD COMMAND..."""

import sys
from pathlib import Path

from relay import relay

# The TypeScript client first probes a spare copy of the server, whose record this one replaces.
Path(sys.argv[1]).unlink(missing_ok=True)
record = open(sys.argv[1], "xb", buffering=0)
relay(sys.argv[2:], lambda _, sender, line: record.write(sender.encode() + b" " + line))
