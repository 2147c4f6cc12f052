"""The commands of the installed servers and clients, and of this folder's programs."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
INSTALLED = HERE.parent.parent / "target/mcp-peers"
NODE_MODULES = INSTALLED / "node_modules"
LEGACY, MODERN = "2025-11-25", "2026-07-28"
# Seconds to wait for anything. Only a failure takes this long, even on a loaded machine.
PATIENCE = 180


def script(name, *arguments):
    return [sys.executable, str(HERE / name), *map(str, arguments)]


def npm_server(name, *arguments):
    return ["node", str(NODE_MODULES / f".bin/mcp-server-{name}"), *map(str, arguments)]


def pypi_server(name, *arguments):
    return [sys.executable, "-m", f"mcp_server_{name}", *arguments]


def proxy(*options):
    """What goes before a server's command. Each check takes the binary as its first argument."""
    return [str(Path(sys.argv[1]).resolve()), "mcp", *map(str, options), "--"]
