"""The healthy exchanges. A step is the name of a method in client.py and client.cjs, and its arguments.

`call` must succeed and `fail` must not. `cancel` gives a call up once a later one has been answered,
and `notification` waits until one of that method has come.
"""

from typing import NamedTuple

from peers import LEGACY, MODERN, npm_server, pypi_server, script

UPDATED = "notifications/resources/updated"
INTERACTIVE = {"notifications/progress", "sampling/createMessage", "elicitation/create", "notifications/cancelled"}


class Scenario(NamedTuple):
    server: list
    steps: list
    # The era that must be agreed on, and the methods that must cross the wire.
    era: str
    methods: set = frozenset()
    root: str | None = None


def everything(_era, folder, _site):
    document = "demo://resource/static/document/features.md"
    steps = [
        # The server asks for the roots on a timer, and logs that it has them.
        ["notification", "notifications/message"],
        *(["list", kind] for kind in ["tools", "prompts", "resources"]),
        ["ping"],
        ["level", "debug"],
        ["call", "echo", {"message": 'naïve "text"\n\u2028 🦀 503 timed out'}],
        ["call", "echo", {"message": "long " * 60_000}],
        ["call", "get-sum", {"a": 0.1, "b": 1e21}],
        ["call", "get-tiny-image", {}],
        ["call", "get-structured-content", {"location": "Chicago"}],
        ["fail", "get-sum", {"a": "one"}],
        ["fail", "no-such-tool", {}],
        ["call", "trigger-long-running-operation", {"duration": 0.1, "steps": 4}],
        ["call", "trigger-sampling-request", {"prompt": "Greet Ann"}],
        ["call", "trigger-elicitation-request", {}],
        ["prompt", "args-prompt", {"city": "Oslo"}],
        ["complete", "completable-prompt", {"name": "department", "value": "E"}],
        ["read", document],
        ["subscribe", document],
        ["call", "toggle-subscriber-updates", {}],
        ["notification", UPDATED],
        ["call", "toggle-subscriber-updates", {}],
        ["unsubscribe"],
        ["cancel", "trigger-long-running-operation", {"duration": 3600, "steps": 1}],
    ]
    methods = INTERACTIVE | {"resources/subscribe", UPDATED, "roots/list", "notifications/tools/list_changed"}
    return Scenario(npm_server("everything"), steps, LEGACY, methods, folder.as_uri())


def filesystem(_era, folder, _site):
    note = str(folder / "note.txt")
    # The tools are not listed first, so the proxy has to read their marks by itself.
    steps = [
        ["call", "write_file", {"path": note, "content": "one\n"}],
        ["call", "edit_file", {"path": note, "edits": [{"oldText": "one", "newText": "one two"}]}],
        ["call", "read_text_file", {"path": note}],
        ["fail", "read_text_file", {"path": str(folder / "connection timed out.txt")}],
        ["call", "move_file", {"source": note, "destination": str(folder / "moved.txt")}],
        ["call", "list_directory", {"path": str(folder)}],
        ["list", "tools"],
    ]
    return Scenario(npm_server("filesystem", folder), steps, LEGACY)


def fetch(era, _folder, site):
    steps = [
        ["list", "tools"],
        ["call", "fetch", {"url": f"{site}/page"}],
        ["fail", "fetch", {"url": f"{site}/missing"}],
        ["prompt", "fetch", {"url": f"{site}/page"}],
    ]
    return Scenario(pypi_server("fetch", "--allow-private-ips"), steps, era)


def time(era, _folder, _site):
    steps = [
        ["call", "get_current_time", {"timezone": "Asia/Tokyo"}],
        ["call", "convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}],
        ["fail", "get_current_time", {"timezone": "Nowhere/Land"}],
        ["fail", "no-such-tool", {}],
        ["list", "tools"],
    ]
    return Scenario(pypi_server("time", "--local-timezone", "UTC"), steps, era)


def sdk(era, folder, _site):
    steps = [
        ["list", "tools"],
        ["call", "count", {"to": 5}],
        # In the modern era these are six requests with the same arguments, and still no loop.
        ["call", "greet", {}],
        ["call", "greet", {}],
    ]
    methods = INTERACTIVE
    if era == MODERN:
        methods = methods | {"subscriptions/listen", UPDATED}
        steps += [
            ["subscribe", "files://names"],
            ["call", "append", {"name": "note"}],
            ["notification", UPDATED],
            ["unsubscribe"],
        ]
    steps += [["cancel", "wait", {}], ["read", "files://names"]]
    return Scenario(script("sdk_server.py", folder), steps, era, methods)


ALL = [everything, filesystem, fetch, time, sdk]
