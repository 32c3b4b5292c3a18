"""The library asks little of the process that it lives in, and leaves nothing behind."""

import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

SYSTEM_LIBRARIES = r"(libc|libm|libdl|librt|libpthread|libgcc_s|ld-linux[\w-]*)\.so\.\d+"
EXPORTS = (
    r"(nvrtc|(__)?nvJitLink|cl)[A-Z]\w+|lib(nvrtc|nvJitLink)\.so\.[\d.]+|OPENCL_\d\.\d|"
    r"(__)?cu(da)?[A-Z]\w+|nccl[A-Z]\w+|dlsym|getenv|prctl|_[eE]xit|InitializeInjectionNvtx(2|Extension)"
    r"|cuhang_(label|(begin|end)_section|dump)|__asan_default_options|__tsan_default_suppressions|CUHANG|libcudart\.so\.[\d.]+"
)


def output_of(*argv) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("binary", ["library", "tool"])
def test_needs_only_the_system_libraries(lab, binary):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", getattr(lab, binary)))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []


def test_exports_only_what_it_wraps(lab):
    listing = output_of("nm", "--dynamic", "--defined-only", lab.library)
    exports = {line.split()[-1].partition("@")[0] for line in listing.splitlines()}
    assert {"cuLaunchKernel", "cudaMalloc", "dlsym"} <= exports
    assert [name for name in exports if not re.fullmatch(EXPORTS, name)] == []


def test_library_copied_alone_writes_a_full_dump(lab):
    copy = shutil.copy(lab.library, lab.folder)
    dump = lab.watched("stuck_kernel", LD_PRELOAD=copy, PATH="").reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.frame_of_main()["file"].endswith("stuck_kernel.cpp")


def test_process_without_cuda_gets_no_thread_file_or_handler(lab):
    def traits(start):
        job = start(shutil.which("cat"))
        job.go_on()
        job.await_line("")
        process = Path(f"/proc/{job.pid}")
        status = re.findall(r"^(?:Threads|SigCgt|SigBlk):.*", (process / "status").read_text(), re.M)
        return status, sorted(path.name for path in (process / "fd").iterdir()), job.records()

    assert traits(lab.watched) == traits(lab.bare)


def test_record_is_private_and_goes_at_a_clean_exit(lab):
    job = lab.watched("unawaited_kernel", CUHANG_TIMEOUT=0)
    job.await_line("launched")
    (record,) = job.records()
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    job.go_on()
    assert job.status() == 0
    assert not record.exists()


def test_host_never_meets_the_collector_as_a_child(lab):
    job = lab.watched("childless")
    job.reported_dump()
    job.go_on()
    job.dump_where(lambda dump: dump["verdict"]["state"] == "recovered", "recovery")
    job.go_on()
    assert job.status() == 0, job.stderr
