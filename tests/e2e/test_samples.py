"""Every sample gives the verdict that it is there to show."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, GIB, MIB, PYTHON, SAMPLES, assert_site, execute

STORIES = SAMPLES / "stories"


def test_leaking_training_script(run):
    leaking = run(PYTHON, SAMPLES / "leak.py")
    assert leaking.verdict == "leak"
    assert_site(leaking.finding["site"], SAMPLES / "leak.py", "leaks")
    assert (leaking.finding["bytes_per_step"], leaking.finding["bytes"]) == (MIB, 100 * MIB)
    assert (leaking.process["steps"], leaking.process["epochs"]) == (100, None)
    assert leaking.report["simulated"] and leaking.report["complete"]
    assert leaking.screen.startswith("LEAK 1.0 MiB per step, 100.0 MiB so far.")
    assert "history.append(logits.detach().softmax(dim=1))" in leaking.screen
    assert "Simulated" in leaking.screen
    assert len(leaking.result.stderr.splitlines()) <= 24


def test_mended_training_script(run):
    mended = run(PYTHON, SAMPLES / "leak_mended.py")
    assert (mended.verdict, mended.report["findings"]) == ("healthy", [])


def test_cuda_sample(run):
    leaking = run(BUILD / "samples/leak")
    assert leaking.verdict == "leak"
    assert_site(leaking.finding["site"], SAMPLES / "leak.cu", "leaks")
    assert (leaking.finding["bytes_per_step"], leaking.finding["bytes"]) == (MIB, 200 * MIB)
    assert run(BUILD / "samples/leak", "--mended").verdict == "healthy"


def test_driver_sample(run):
    leaking = run(BUILD / "samples/driver_leak")
    assert_site(leaking.finding["site"], SAMPLES / "driver_leak.cpp", "leaks")
    assert leaking.finding["bytes_per_step"] == 2 * MIB


def test_cache_sample(run):
    cached = run(PYTHON, SAMPLES / "cache.py")
    assert cached.verdict == "cache_retention"
    assert_site(cached.finding["site"], SAMPLES / "cache.py", "grows")
    assert cached.finding["releasable_bytes"] >= GIB


def test_fragmentation_sample(run):
    ascending = run(PYTHON, SAMPLES / "fragmentation.py")
    assert ascending.verdict == "fragmentation" and not ascending.findings("leak")
    assert_site(ascending.finding["site"], SAMPLES / "fragmentation.py", "outgrows")
    assert not run(PYTHON, SAMPLES / "fragmentation.py", "--longest-first").findings(
        "fragmentation"
    )


def test_the_advice_for_fragmentation_works(run):
    setting = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    assert run(PYTHON, SAMPLES / "fragmentation.py", env=setting).verdict == "healthy"


def test_ocr_accumulates_through_each_epoch(run):
    ocr = run(PYTHON, STORIES / "ocr.py")
    assert ocr.verdict == "accumulation" and not ocr.findings("leak")
    assert_site(ocr.finding["site"], STORIES / "ocr.py", "accumulates")
    assert (ocr.process["steps"], ocr.process["epochs"]) == (180, 3)
    assert ocr.process["devices"][0]["last_step"]["fragmented_bytes"] > 0


def test_ocr_dies_in_its_first_epoch(run):
    ocr = run(PYTHON, STORIES / "ocr.py", gpu="512MiB", status=1)
    assert ocr.verdict == "leak" and ocr.finding["fatal"]
    assert_site(ocr.finding["site"], STORIES / "ocr.py", "accumulates")
    assert "no epoch end was seen" in ocr.screen


@pytest.mark.parametrize(
    ("rows", "status", "verdict"), [(8192, 0, "cache_retention"), (65536, 1, "working_set")]
)
def test_validation_with_autograd_on(run, rows, status, verdict):
    job = run(PYTHON, STORIES / "validation.py", rows, gpu="2GiB", status=status)
    assert job.verdict == verdict and not job.findings("leak")
    assert_site(job.finding["site"], STORIES / "validation.py", "records")
    assert "graph that no backward pass used, which cost about" in job.screen
    if status == 0:
        first, second = job.process["devices"][0]["growth"]
        assert first["cached_bytes"] > 500 * MIB and second["held_bytes"] == 0


def test_speech_dies_in_an_extensions_thread(run, tmp_path):
    launcher = [
        PYTHON,
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        "--master-port=29631",
    ]
    job = run(*launcher, STORIES / "speech/train.py", tmp_path, gpu="4GiB", status=1)
    assert (job.verdict, job.finding["rank"]) == ("working_set", 0)
    assert_site(job.finding["site"], STORIES / "speech/lattice.cpp", "asks")
    (error,) = job.process["out_of_memory"]
    assert (error["requested_bytes"], error["usual_request_bytes"]) == (128 * GIB, 64 * MIB)
    assert job.report["complete"] and "no exit seen" in job.screen


@pytest.mark.parametrize("variant", ["loses-queues", "starved"])
def test_embedded_python_dies_in_a_library(run, tmp_path, variant):
    query = "import sysconfig as s; print(*s.get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"
    libpython = Path(execute(PYTHON, "-c", query).stdout.strip())
    if ".so" not in libpython.name or not libpython.exists():
        pytest.skip("this Python has no shared library to embed")
    library = tmp_path / "site-packages/solver/libsolver.so"
    library.parent.mkdir(parents=True)
    shutil.copy(BUILD / "samples/libsolver.so", library)
    script = STORIES / "embedded/train.py"
    job = run(
        BUILD / "samples/embedding_host",
        libpython,
        PYTHON,
        script,
        library,
        variant,
        gpu="2GiB",
        status=1,
    )
    if variant == "starved":
        assert job.verdict == "cache_retention"
        assert_site(job.finding["site"], script, "fills")
    else:
        assert (job.verdict, job.finding["bytes_per_step"]) == ("leak", 32 * MIB)
        assert_site(job.finding["site"], script, "calls")
        assert job.finding["library_frame"]["module"] == str(library)
        assert "outside PyTorch's pool" in job.screen and "destroy the handle" in job.screen
    assert job.finding["fatal"] and job.process["exception"]["type"] == "RuntimeError"
