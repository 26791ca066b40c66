import json
import shutil
import stat

import pytest
from harness import BUILD, BUILT, GIB, ROOT, assert_site, execute, report_of, vramscope

LEAK = BUILD / "samples/driver_leak"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("run -- no-such-program", 127, "cannot run no-such-program: command not found"),
        ("run -- ./notes.txt", 126, "Permission denied"),
        ("run", 2, "run needs a command"),
        ("run --", 2, "run needs a command"),
        ("run touch ran", 2, "put -- before the command"),
        ("run --simulated -- touch ran", 2, "no option --simulated"),
        ("run -o /proc/trace -- touch ran", 2, "cannot write the trace to /proc/trace"),
        (
            "run -o notes.txt -- touch ran",
            2,
            "cannot write the trace to notes.txt: Not a directory",
        ),
        ("run --json absent/report.json -- touch ran", 2, "cannot write absent/report.json"),
        ("run --simulate=lots -- touch ran", 2, "--simulate=lots is not a size"),
        ("run --simulate=24 -- touch ran", 2, "--simulate=24 is not a size"),
        ("run --simulate=1 -- touch ran", 2, "--simulate=1 is not a size"),
        ("run --simulate 24GiB -- touch ran", 2, "--simulate=24GiB"),
        ("run --since soon -- touch ran", 2, "--since soon is neither"),
        ("report absent", 2, "cannot read absent: No such file"),
        ("report notes.txt", 2, "notes.txt is not a trace"),
        ("report empty", 2, "empty is not a trace"),
        ("report .", 2, "fake.stream is not a vramscope trace file"),
        ("report . -o fake.stream", 2, "will not write a report over"),
        ("report . --format xml", 2, "xml"),
        ("report . --run other", 2, "no run named other"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(tmp_path, arguments, status, said):
    for name in ("notes.txt", "fake.stream"):
        (tmp_path / name).write_text("Not what vramscope wants.\n")
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    result = vramscope(*arguments.split(), cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert line.startswith("vramscope: ") and said in line
    assert sorted(tmp_path.rglob("*")) == before


def test_a_command_that_never_used_cuda_is_told_so(tmp_path):
    result = vramscope("run", "--", "sh", "-c", "echo out; exit 7", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, "out\n")
    assert result.stderr.split()[:6] == ["The", "command", "exited", "with", "status", "7."]
    assert "INCONCLUSIVE   The command never used CUDA" in result.stderr
    assert not list(tmp_path.iterdir())


def test_run_never_falls_back_to_the_simulator(run):
    job = run("printenv", "LD_PRELOAD", gpu=None)
    assert "simulator" not in job.result.stdout and not job.report["simulated"]


def test_runs_in_one_directory_are_kept_apart(tmp_path):
    commands = [[LEAK], [BUILT / "driver_cases", "inner_loop"], ["true"]]
    for command in commands:
        vramscope("run", "--simulate", "-o", tmp_path, "--", *command, check=True)
    newest = report_of(tmp_path)
    assert (newest["verdict"], newest["processes"]) == ("inconclusive", [])
    earlier = [report_of(tmp_path, "--run", run) for run in newest["other_runs"]]
    assert [(report["verdict"], len(report["processes"])) for report in earlier] == [
        ("healthy", 1),
        ("leak", 1),
    ]


def test_default_directories_are_new_and_private(tmp_path):
    for _ in range(2):
        vramscope("run", "--simulate", "--", LEAK, cwd=tmp_path, check=True)
    assert [stat.S_IMODE(trace.stat().st_mode) for trace in tmp_path.iterdir()] == [0o700, 0o700]


@pytest.mark.parametrize(("size", "total"), [("1.5g", 1.5 * GIB), ("24 GB", 24 * GIB)])
def test_simulated_size(run, size, total):
    assert run(LEAK, gpu=size).process["devices"][0]["total_bytes"] == total


def test_report_prints_what_run_did(run, tmp_path):
    job = run(LEAK)
    assert vramscope("report", job.trace).stdout == job.result.stderr.lstrip("\n")
    vramscope("report", job.trace, "--format", "json", "-o", tmp_path / "again.json", check=True)
    assert json.loads((tmp_path / "again.json").read_text()) == job.report
    assert "__libc_start_main" in vramscope("report", job.trace, "--full").stdout


def test_an_install_and_a_trace_can_move_to_paths_with_spaces(tmp_path):
    home = tmp_path / "my tools"
    shutil.copytree(BUILD / "bin", home / "bin")
    shutil.copytree(BUILD / "lib", home / "lib", symlinks=True)
    program = shutil.copy(LEAK, home / "program")
    execute(
        home / "bin/vramscope",
        "run",
        "--simulate",
        "-o",
        home / "a trace",
        "--",
        program,
        check=True,
    )
    shutil.move(home / "a trace", tmp_path / "moved")
    shutil.rmtree(home)
    assert_site(
        report_of(tmp_path / "moved")["findings"][0]["site"],
        ROOT / "samples/driver_leak.cpp",
        "leaks",
    )


def test_a_rebuilt_binary_is_not_used_for_names(tmp_path):
    program = shutil.copy(LEAK, tmp_path / "program")
    library = BUILD / "lib"
    env = {
        "LD_PRELOAD": library / "libvramscope.so",
        "LD_LIBRARY_PATH": library / "vramscope/simulator",
    }
    execute(program, env={**env, "VRAMSCOPE_OUTPUT": tmp_path / "trace"}, check=True)
    assert report_of(tmp_path / "trace")["findings"][0]["site"]["function"] == "answer_request"
    shutil.copy(BUILT / "driver_cases", program)
    site = report_of(tmp_path / "trace")["findings"][0]["site"]
    assert (
        site["line"] is None
        and site["function"].startswith("0x")
        and site["module"] == str(program)
    )


def test_names_and_source_stay_text(run, tmp_path):
    script = tmp_path / "tr\x1b[2Jain.py"
    script.write_bytes(
        b"\xef\xbb\xbfimport ctypes as c\r\ndriver = c.CDLL('libcuda.so.1')\r\n"
        b"for _ in range(9):\r\n\tdriver.cuMemAlloc_v2(c.byref(c.c_uint64()), 8192)"
        b"  # \x1b]0;x\x07 {} \xc3\xa9\r\n"
    )
    job = run("python3", script, gpu=None, env={"LD_LIBRARY_PATH": BUILT / "minimal_driver"})
    assert "\x1b" not in job.result.stderr and "tr\\x1b[2Jain.py:4" in job.screen
    assert job.finding["site"]["source"].endswith("# \x1b]0;x\x07 {} é")
