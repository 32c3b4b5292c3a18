"""`cuhang run`."""

import signal

import pytest


def test_options_reach_the_library(lab):
    folder = lab.folder / "chosen"
    job = lab.command(lab.tool, "run", "--timeout", "400ms", "--dir", folder, "--", lab.programs / "stuck_kernel")
    job.dump_folder = folder
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump["settings"]["timeout"] == 0.4


def test_output_and_status_pass_through(lab):
    job = lab.cuhang("run", "--", lab.programs / "healthy_brief")
    assert (job.status(), job.stdout, job.stderr) == (3, "42 7\n", "")


def test_arguments_pass_through(lab):
    job = lab.cuhang("run", "--", "printf", "%s|", "--timeout", "two words", "", "--")
    assert job.stdout == "--timeout|two words||--|"


def test_death_by_a_signal_looks_the_same_to_a_shell(lab):
    job = lab.command("sh", "-c", "\"$0\" run -- sh -c 'kill -USR1 $$'; echo $?", lab.tool)
    assert (job.status(), job.stdout) == (0, f"{128 + signal.SIGUSR1}\n")


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_signal_is_passed_on(lab, name):
    script = f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.05; done"
    job = lab.command(lab.tool, "run", "--", "sh", "-c", script)
    job.await_line("ready")
    job.process.send_signal(signal.Signals[f"SIG{name}"])
    assert job.status() == 7


def test_other_preloads_are_kept(lab):
    neighbour = lab.programs / "libneighbour.so"
    job = lab.cuhang("run", "--", "cat", "/proc/self/maps", LD_PRELOAD=neighbour)
    assert "libneighbour.so" in job.stdout
    assert "libcuhang.so" in job.stdout


def test_missing_command(lab):
    job = lab.cuhang("run", "--", lab.folder / "absent")
    assert job.status() == 127
    assert str(lab.folder / "absent") in job.stderr


def test_bad_timeout_is_refused_before_the_program_starts(lab):
    job = lab.cuhang("run", "--timeout", "soon", "--", "echo", "started")
    assert job.status() > 0
    assert job.stdout == ""
    assert "soon" in job.stderr
