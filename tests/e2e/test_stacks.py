"""Recorded stacks against Python's `traceback` and glibc's unwinder."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILT, CACHE, PROGRAMS, execute

VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]


def interpreters(version):
    """Every build that can be found, since some link libpython statically and some do not."""
    candidates = [
        CACHE / f"cpython-{version}/bin/python",
        *Path.home().glob(f".pyenv/versions/*/bin/python{version}"),
        Path(f"/usr/bin/python{version}"),
        Path(shutil.which(f"python{version}") or "/absent"),
        Path(sys.executable).with_name(f"python{version}"),
    ]
    existing = {
        path.resolve() for path in candidates if path.exists() and path.parent.name != "shims"
    }
    return sorted(path for path in existing if execute(path, "-c", "import ctypes").returncode == 0)


@pytest.mark.parametrize("version", VERSIONS)
def test_python_stacks_equal_tracebacks(run, version):
    found = interpreters(version)
    if not found:
        pytest.skip(f"CPython {version} is not installed")
    script = PROGRAMS / "python_stacks.py"
    for python in found:
        job = run(
            python, script, gpu=None, status=1, env={"LD_LIBRARY_PATH": BUILT / "minimal_driver"}
        )
        expected = json.loads(job.result.stdout)
        assert len(expected) > 1900
        assert {str(one["bytes"]): one["python"][::-1] for one in job.stacks()} == expected
        exception = job.process["exception"]
        assert exception["type"] == "LookupError"
        assert exception["site"]["source"] == 'raise LookupError("the end")'


def test_remembered_native_stacks_equal_fresh_unwinds(run):
    program = BUILT / "native_stacks"
    job = run(program)
    expected = [[int(word) for word in line.split()] for line in job.result.stdout.splitlines()]
    recorded = [
        [
            one["bytes"],
            *[address for module, address in one["native"] if module == str(program)][1:],
        ]
        for one in job.stacks()
    ]
    assert len(expected) == 20_000
    assert recorded == expected
