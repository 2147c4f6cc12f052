"""Plays scenarios with the official Python client: client.py PLAN

client.cjs is its twin, and scenarios.py describes the steps.
"""

import asyncio
import contextlib
import json
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import mcp.client.session
from mcp import Client, MCPError, StdioServerParameters, types

from peers import MODERN, PATIENCE

# Otherwise a server that is slow to start is taken for a legacy one.
mcp.client.session.DISCOVER_TIMEOUT_SECONDS = PATIENCE
# The legacy era's methods are deprecated.
warnings.simplefilter("ignore")


class Steps:
    def __init__(self, command, mode, root):
        self.notified = defaultdict(asyncio.Event)
        self.listening = contextlib.AsyncExitStack()

        async def sample(*_):
            return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="Hello"))

        async def elicit(*_):
            return types.ElicitResult(action="accept", content={"name": "Ann"})

        async def list_roots(*_):
            return types.ListRootsResult(roots=[types.Root(uri=root)])

        async def note(message):
            if isinstance(message, Exception):
                raise message
            self.notified[message.method].set()

        self.client = Client(
            StdioServerParameters(command=command[0], args=command[1:]),
            mode=mode,
            read_timeout_seconds=PATIENCE,
            sampling_callback=sample,
            elicitation_callback=elicit,
            list_roots_callback=list_roots if root else None,
            message_handler=note,
        )

    async def list(self, kind):
        await getattr(self.client, f"list_{kind}")()

    async def call(self, name, arguments):
        async def ignore(*_):
            pass

        result = await self.client.call_tool(name, arguments, progress_callback=ignore)
        if result.is_error:
            raise MCPError(code=0, message=str(result.content))

    async def fail(self, name, arguments):
        with contextlib.suppress(MCPError):
            await self.call(name, arguments)
            raise AssertionError(f"{name} succeeded")

    async def cancel(self, name, arguments):
        call = asyncio.create_task(self.call(name, arguments))
        await asyncio.sleep(0)
        await self.call("echo", {"message": "before cancelling"})
        call.cancel()
        await asyncio.wait([call])
        await self.call("echo", {"message": "after cancelling"})

    async def read(self, uri):
        await self.client.read_resource(uri)

    async def prompt(self, name, arguments):
        await self.client.get_prompt(name, arguments)

    async def complete(self, name, argument):
        await self.client.complete(types.PromptReference(name=name), argument)

    async def ping(self):
        await self.client.send_ping()

    async def level(self, level):
        await self.client.set_logging_level(level)

    async def subscribe(self, uri):
        if self.client.protocol_version == MODERN:
            await self.listening.enter_async_context(self.client.listen(resource_subscriptions=[uri]))
        else:
            await self.client.subscribe_resource(uri)
            self.listening.push_async_callback(self.client.unsubscribe_resource, uri)

    async def unsubscribe(self):
        await self.listening.aclose()

    async def notification(self, method):
        await asyncio.wait_for(self.notified[method].wait(), PATIENCE)


async def main():
    for run in json.loads(Path(sys.argv[1]).read_text()):
        print("playing", run["name"], file=sys.stderr)
        steps = Steps(run["command"], run["mode"], run["root"])
        async with steps.client:
            for step, *arguments in run["steps"]:
                await getattr(steps, step)(*arguments)


asyncio.run(main())
