"""Runs programs under the built vramscope."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VRAMSCOPE_BUILD", ROOT / "build"))
CACHE = Path(os.environ.get("VRAMSCOPE_CACHE", Path.home() / ".cache/vramscope"))
VRAMSCOPE = BUILD / "bin/vramscope"
TRACER = BUILD / "lib/libvramscope.so"
SIMULATOR = BUILD / "lib/vramscope/simulator"
BUILT = BUILD / "tests"
PROGRAMS = ROOT / "tests/programs"
SAMPLES = ROOT / "samples"

# To run the PyTorch tests on another build of it.
PYTHON = os.environ.get("VRAMSCOPE_TEST_PYTHON", sys.executable)

KIB, MIB, GIB = 2**10, 2**20, 2**30


def execute(*command, env=None, **options):
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **options,
    )


def vramscope(*arguments, **options):
    return execute(VRAMSCOPE, *arguments, **options)


def report_of(trace, *options):
    result = vramscope("report", trace, "--format", "json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def marked_lines(source, mark):
    """The numbers of the lines whose closing comment holds `mark`."""
    lines = [
        number
        for number, line in enumerate(Path(source).read_text().splitlines(), 1)
        for opener in ("  # ", "  // ")
        if line.partition(opener)[0].strip() and f" {mark} " in f" {line.partition(opener)[2]} "
    ]
    assert lines, f"{source} marks no line with {mark}"
    return lines


def assert_site(site, source, mark):
    assert site["file"] == str(source)
    assert site["line"] in marked_lines(source, mark)


@dataclass
class Run:
    result: subprocess.CompletedProcess
    trace: Path
    report: dict

    @property
    def verdict(self):
        return self.report["verdict"]

    @property
    def finding(self):
        return self.report["findings"][0]

    @property
    def process(self):
        return self.report["processes"][0]

    @property
    def screen(self):
        """What was printed on stderr, however it was wrapped."""
        return " ".join(self.result.stderr.split())

    def findings(self, kind):
        return [finding for finding in self.report["findings"] if finding["kind"] == kind]

    def stacks(self):
        dumped = execute(BUILT / "dump_stacks", self.trace, check=True)
        return [json.loads(line) for line in dumped.stdout.splitlines()]
