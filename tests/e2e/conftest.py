import itertools
import json

import pytest
from harness import Run, vramscope


@pytest.fixture
def run(tmp_path):
    """Traces a command, on the simulator unless `gpu` is None, and checks its exit status."""
    numbers = itertools.count()

    def run(*command, gpu="80GiB", options=(), status=0, **settings):
        trace = tmp_path / f"trace{next(numbers)}"
        report = trace.with_suffix(".json")
        flags = [*([f"--simulate={gpu}"] if gpu else []), "-o", trace, "--json", report, *options]
        result = vramscope("run", *flags, "--", *command, cwd=tmp_path, **settings)
        assert result.returncode == status, result.stderr
        return Run(result, trace, json.loads(report.read_text()))

    return run
