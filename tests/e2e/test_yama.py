"""Under Ubuntu's default rules for ptrace, where only an ancestor or a named process may attach."""

import shlex
import sys
from pathlib import Path

import pytest
from dumps import Dump
from inside import PIPELINE, says, stand_in

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(
    not SCOPE.exists() or SCOPE.read_text() != "1\n", reason="this kernel does not have Yama's ptrace_scope at 1"
)

# Root is above the rules until it drops CAP_SYS_PTRACE.
UNPRIVILEGED = "import ctypes, os, sys; ctypes.CDLL(None).prctl(24, 19, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"
SEIZE = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[-1]), None, None) != 0)"


def unprivileged(lab, *command, **variables):
    return lab.command(sys.executable, "-c", UNPRIVILEGED, *command, **variables)


def seizing_debugger(lab):
    """The stand-in for cuda-gdb, which goes on only if the kernel would let it attach."""
    folder = stand_in(lab, "barrier")
    first, rest = (folder / "cuda-gdb").read_text().split("\n", 1)
    (folder / "cuda-gdb").write_text(f'{first}\n{sys.executable} -c {shlex.quote(SEIZE)} "$@" || exit\n{rest}')
    return folder


def stuck(lab, **variables):
    settings = {"LD_PRELOAD": lab.library, "CUHANG_TIMEOUT": "500ms", "CUHANG_DIR": "dumps"} | variables
    return unprivileged(lab, lab.programs / "../inside/subject", "spin", *PIPELINE, **settings)


def test_another_shell_gets_stacks_and_warps_only_through_cuhang(lab):
    job = stuck(lab)
    job.reported_dump()
    assert unprivileged(lab, sys.executable, "-c", SEIZE, job.pid).status() == 1
    output = lab.folder / "asked.json"
    request = unprivileged(lab, lab.tool, "dump", "--gpu", "-o", output, job.pid, PATH=seizing_debugger(lab))
    assert (request.status(), says(request, "12 warps at places.cu:13")) == (0, True), request.stdout
    assert Dump(output).main_thread["stack_method"] == "ptrace"
    assert unprivileged(lab, sys.executable, "-c", SEIZE, job.pid).status() == 1


def test_the_collector_and_its_debugger_may_attach(lab):
    job = stuck(lab, CUHANG_GPU_DUMP="attach", PATH=seizing_debugger(lab))
    job.until(lambda: says(job, "12 warps at places.cu:13"), "warps")
    assert Dump(job.dump_files()[0]).main_thread["stack_method"] == "ptrace"
