#!/usr/bin/env python3
"""Measure what resilient-tools adds to a project's build, and print it as Markdown.

Scratch projects are built in a temporary folder, with the versions in the workspace's Cargo.lock.
Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
OURS = f"resilient-tools = {{ path = {json.dumps(str(ROOT / 'runtime'))} }}\n"
USUAL = """\
tokio = { version = "1", features = ["full"] }
serde = { version = "1", features = ["derive"] }
serde_json = "1"
"""
QUICKSTART = """\
anyhow = "1"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
"""
ATTRIBUTE = (
    '#[resilient_tools::resilient(retry = "backoff(0.1,10,full_jitter)", '
    'breaker = "3/30s", loop_guard = 3)]\n'
)
FUNCTION_COUNTS = (125, 250, 500)
CHECKS = 5
MOST_CRATES, MOST_RATIO, MOST_QUICKSTART_SECONDS, MOST_CHECK_SECONDS = 20, 2, 120, 11.8


class Seconds(NamedTuple):
    cpu: float
    wall: float


def program(functions, attribute):
    """A program with this many tools, which calls the first."""
    tools = "".join(
        f"{attribute}pub async fn tool_{n}(query: &str, page: u32) -> std::io::Result<String> {{\n"
        f'    Ok(format!("{n} {{query}} {{page}}"))\n}}\n'
        for n in range(functions)
    )
    return f'{tools}#[tokio::main]\nasync fn main() {{ tool_0("rust", 1).await.unwrap(); }}\n'


class Project:
    def __init__(self, folder, dependencies, attribute):
        self.folder = folder
        self.programs = 0
        (folder / "src/bin").mkdir(parents=True)
        (folder / "Cargo.toml").write_text(
            '[package]\nname = "app"\nedition = "2024"\n[workspace]\n[dependencies]\n' + dependencies
        )
        (folder / "src/main.rs").write_text(program(1, attribute))
        shutil.copy(ROOT / "Cargo.lock", folder)
        self.cargo("fetch")

    def cargo(self, *arguments):
        # A shared target folder or a compiler cache would make a cold build warm.
        cold = {"CARGO_TARGET_DIR": str(self.folder / "target"), "RUSTC_WRAPPER": ""}
        command = ["cargo", "--quiet", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=os.environ | cold, text=True)

    def time(self, *arguments):
        before, start = os.times(), time.monotonic()
        self.cargo(*arguments)
        after = os.times()
        user = after.children_user - before.children_user
        system = after.children_system - before.children_system
        return Seconds(user + system, time.monotonic() - start)

    def crates(self):
        tree = self.cargo("tree", "--edges=normal,build", "--prefix=none")
        return {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}

    def check(self, functions, attribute):
        """CPU seconds to check a new program, with no incremental cache to draw on."""
        self.programs += 1
        name = f"program_{self.programs}"
        (self.folder / f"src/bin/{name}.rs").write_text(program(functions, attribute))
        return self.time("check", "--bin", name).cpu

    def compare(self, functions, attribute):
        """Pairs of times for the plain and the annotated program, which take turns."""
        return [[self.check(functions, each) for each in ("", attribute)] for _ in range(CHECKS)]


def cold_builds(scratch):
    without = Project(scratch / "without", USUAL, "")
    ours = Project(scratch / "with", USUAL + OURS, ATTRIBUTE)
    quickstart = Project(scratch / "quickstart", QUICKSTART + OURS, ATTRIBUTE)
    added = sorted(name for name, _ in ours.crates() - without.crates())
    times = {project: project.time("build") for project in (without, ours, quickstart)}

    print("| Cold debug build | Crates | CPU | Wall |\n|---|--:|--:|--:|")
    titles = ("tokio, serde and serde_json", "the same with resilient-tools", "the quickstart")
    for title, (project, took) in zip(titles, times.items()):
        print(f"| {title} | {len(project.crates())} | {took.cpu:.1f} s | {took.wall:.1f} s |")
    print(f"\nAdded: {', '.join(added)}.\n", flush=True)

    ratio = times[ours].cpu / times[without].cpu
    # CPU time does not depend on what else is running, and an idle machine takes about that or less.
    seconds = times[quickstart].cpu
    return [
        (f"at most {MOST_CRATES} crates added", len(added), len(added) <= MOST_CRATES),
        (f"cold build at most {MOST_RATIO}× as long", f"{ratio:.2f}×", ratio <= MOST_RATIO),
        (
            f"quickstart under {MOST_QUICKSTART_SECONDS} s",
            f"{seconds:.0f} s of CPU",
            seconds < MOST_QUICKSTART_SECONDS,
        ),
    ]


def checks(scratch):
    project = Project(scratch / "check", QUICKSTART + OURS, ATTRIBUTE)
    project.cargo("check")
    print("| Functions | `cargo check`, plain | Annotated | Added | Least and most | Added for each |")
    print("|--:|--:|--:|--:|--:|--:|")

    def row(count):
        pairs = project.compare(count, ATTRIBUTE)
        plain, annotated = map(statistics.median, zip(*pairs))
        gaps = sorted(slow - quick for quick, slow in pairs)
        added = statistics.median(gaps)
        print(
            f"| {count} | {plain:.2f} s | {annotated:.2f} s | {added:.2f} s "
            f"| {gaps[0]:.1f} to {gaps[-1]:.1f} s | {added / count * 1000:.1f} ms |"
        )
        return added

    for count in FUNCTION_COUNTS:
        added = row(count)
    print(flush=True)
    target = f"{count} functions add at most {MOST_CHECK_SECONDS} s"
    return [(target, f"{added:.1f} s", added <= MOST_CHECK_SECONDS)]


def main():
    parts = {"check": checks, "cold": cold_builds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="measure one part")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        chosen = [parts[only]] if only else parts.values()
        verdicts = [verdict for part in chosen for verdict in part(Path(scratch))]
    print("| Target | Measured | |\n|---|--:|---|")
    for target, measured, met in verdicts:
        print(f"| {target} | {measured} | {'met' if met else '**missed**'} |")
    return 0 if all(met for _, _, met in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
