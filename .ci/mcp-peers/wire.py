"""Reads a record that tap.py made, with each id replaced by a label that any run would give it."""

import json
from collections import Counter
from typing import NamedTuple

OTHER = {"client": "server", "server": "client"}
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


class Message(NamedTuple):
    sender: str
    # For an answer, the method of its request.
    method: str
    body: dict


def read(text):
    """A request's label is its sender, method and place among those, such as `client tools/call 2`.

    An id that no request gave raises `KeyError`.
    """
    counts, requests, tokens, messages = Counter(), {}, {}, []
    for line in text.split("\n")[:-1]:
        sender, line = line.split(" ", 1)
        body = json.loads(line)
        method = body.get("method")
        content = body.get("params") or body.get("result") or {}
        meta = content.get("_meta", {})
        if method is None:
            method, body["id"] = requests[OTHER[sender], body["id"]]
        elif "id" in body:
            counts[sender, method] += 1
            label = f"{sender} {method} {counts[sender, method]}"
            requests[sender, body["id"]] = method, label
            body["id"] = label
            if "progressToken" in meta:
                tokens[sender, meta["progressToken"]] = label
                meta["progressToken"] = label
        elif method == "notifications/progress":
            content["progressToken"] = tokens[OTHER[sender], content["progressToken"]]
        elif method == "notifications/cancelled":
            content["requestId"] = requests[sender, content["requestId"]][1]
        if SUBSCRIPTION in meta:
            meta[SUBSCRIPTION] = requests["client", meta[SUBSCRIPTION]][1]
        messages.append(Message(sender, method, body))
    return messages


def methods(messages):
    """Every method that crossed, with the questions that a modern server puts inside a result."""
    questions = (message.body.get("result", {}).get("inputRequests", {}) for message in messages)
    asked = {question["method"] for round in questions for question in round.values()}
    return asked | {message.method for message in messages}


def era(messages):
    """The version of the protocol that was agreed on, or else that the last request named."""
    for message in messages:
        if (message.sender, message.method) == ("server", "initialize"):
            return message.body["result"]["protocolVersion"]
    *_, last = (message for message in messages if (message.sender, message.method) == ("client", "tools/call"))
    return last.body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"]
