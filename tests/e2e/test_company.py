"""Other languages, sanitizers and preloads do as they do without cuhang, through a stall and its dump too."""

import ctypes.util
import os
import shutil
import subprocess
import sys

import pytest
import twins
from dumps import ROOT

SOURCES = ROOT / "tests/programs/guest"
GUEST_OUTPUT = "200\nwaiting\n200\n0\n"

SCRIPT = r"""
printf 'b\na\nb\n' | sort | uniq -c | tee counts | sha256sum
seq 1000 | xargs -n 300 echo | wc -l
(exec 3>three; echo "to three" >&3); cat three
mkdir -p a/b && cp counts a/b && find a -type f && ls /proc/self/fd
env | grep -v '^LD_PRELOAD=\|^CUHANG_\|PWD=' | sort
trap 'echo trapped' USR1; kill -USR1 $$
yes | head -1; timeout 0.05 sleep 5; echo $?
printf 'all: x y\n\t@false\nx y:\n\t@touch $@\n' >Makefile; make -j2; echo $?
cat missing; exit 7
"""


def tool(name: str) -> str:
    return shutil.which(name) or pytest.skip(f"needs {name}")


def build(lab, *argv: object) -> None:
    libraries = {"LIBRARY_PATH": str(lab.programs / "guest"), "LD_LIBRARY_PATH": str(lab.driver_folder)}
    environment = os.environ | libraries | {"GOCACHE": str(lab.folder / "cache"), "CGO_CFLAGS": "-O0"}
    subprocess.run(list(map(str, argv)), cwd=lab.folder, env=environment, check=True)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shells_coreutils_and_make(lab, shell):
    pair = twins.start(lab, tool(shell), "-c", SCRIPT, CUHANG_LOG=None)
    pair.assert_alike(status=7)
    assert pair.bare.stdout.endswith("trapped\ny\n124\n2\n")


def test_python_with_multiprocessing(lab):
    pair = twins.start(lab, sys.executable, "-W", "ignore::DeprecationWarning", SOURCES / "guest.py")
    pair.go_through_stall()
    pair.assert_alike("fork [10, 20]\nforkserver [10, 20]\nspawn [10, 20]\n200\nwaiting\n", 3)


def test_go(lab):
    build(lab, tool("go"), "build", "-ldflags=-s -w", SOURCES / "guest.go")
    pair = twins.start(lab, lab.folder / "guest")
    pair.go_through_stall()
    pair.assert_alike("200\nwaiting\n", 3)


def test_rust(lab):
    build(lab, tool("rustc"), "-Clink-arg=-s", SOURCES / "guest.rs")
    pair = twins.start(lab, lab.folder / "guest")
    pair.go_through_stall()
    pair.assert_alike(status=3)
    assert pair.bare.stdout.startswith("200\nwaiting\n5\ntrue")


def test_java(lab):
    lean = ["-Xmx32m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    build(lab, tool("javac"), *(f"-J{flag}" for flag in lean), "-d", ".", SOURCES / "Guest.java")
    pair = twins.start(lab, tool("java"), *lean, "-cp", lab.folder, "Guest")
    pair.go_through_stall()
    pair.assert_alike("200\nwaiting\n", 3)


@pytest.mark.parametrize(
    ("sanitizer", "status", "finding"), [("address", 1, "heap-buffer-overflow"), ("thread", 66, "data race")]
)
def test_sanitizer_finds_the_programs_bug_and_no_other(lab, sanitizer, status, finding):
    build(lab, tool("g++"), f"-fsanitize={sanitizer}", SOURCES / "guest.cpp", "-lwork", "-pthread")
    options = {"TSAN_OPTIONS": "atexit_sleep_ms=0"}
    sound, buggy = (twins.start(lab, lab.folder / "a.out", *words, **options) for words in ([], ["bug"]))
    sound.go_through_stall()
    buggy.go_through_stall()
    for job in (sound.bare, sound.watched):
        # In a forked child, LeakSanitizer has a line for each of the parent's other threads, cuhang's included.
        said = [line for line in job.stderr.splitlines() if "was not suspended" not in line]
        assert (job.status(), job.stdout, said) == (0, GUEST_OUTPUT, [])
    for job in (buggy.bare, buggy.watched):
        assert (job.status(), job.stderr.count("SUMMARY:")) == (status, 1), job.stderr
        assert finding in job.stderr


@pytest.mark.parametrize("place", ["before", "after"])
def test_jemalloc(lab, place):
    pair = twins.start(lab, "guest", **{place: ctypes.util.find_library("jemalloc") or pytest.skip("needs jemalloc")})
    pair.go_through_stall()
    pair.assert_alike(GUEST_OUTPUT)


@pytest.mark.parametrize("place", ["before", "after"])
def test_another_hook_sees_every_call(lab, place):
    pair = twins.start(lab, "habits", "use_hooked_calls", **{place: lab.programs / "guest/libhook.so"})
    pair.assert_alike("20\ndone\nhook: 20 launches, 1 look-ups, 1 controls\n")


def test_plugin_that_loads_the_driver_from_stubs_of_its_own(lab):
    script = "import ctypes; print(ctypes.CDLL('libstub.so').start_cuda())"
    twins.start(lab, sys.executable, "-S", "-c", script).assert_alike("0\n")
