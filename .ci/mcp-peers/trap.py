"""Signals a server at a chosen message: trap.py TRAPS COMMAND...

TRAPS is a JSON file that lists `[signal, messages to let by first]`. It is counted down and emptied
in place, so the next trap falls to the server's replacement.
"""

import json
import sys
from pathlib import Path

from relay import relay

traps_file = Path(sys.argv[1])
sprung = False


def inspect(server, sender, _line):
    global sprung
    if sprung:
        return sender == "client"
    if not (traps := json.loads(traps_file.read_text())):
        return True
    signal, left = traps.pop(0)
    sprung = left == 0
    traps_file.with_suffix(".next").write_text(json.dumps(traps if sprung else [[signal, left - 1], *traps]))
    traps_file.with_suffix(".next").replace(traps_file)
    if sprung:
        server.send_signal(signal)
    # Holding an answer back puts the signal between a tool's effect and the report of it.
    return not sprung or sender == "client"


relay(sys.argv[2:], inspect)
