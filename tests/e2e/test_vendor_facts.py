"""A driver call that does not return comes with what a vendor asks for."""

import platform
import subprocess

import pytest


def test_drivers_log_holds_the_programs_errors_and_none_of_cuhangs(lab):
    job = lab.watched("sick_driver", FAKE_CUDA_BLOCK="cuMemHostAlloc")
    dump = job.reported_dump()
    dump.assert_blames("driver_call_stuck", "cuMemHostAlloc")
    error = "Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2"
    assert [message["text"] for message in dump["machine"]["driver_messages"]] == [error]
    job.assert_says(error, "Fake GPU 0", platform.release(), "sleeping", "cuhang doctor")


@pytest.mark.parametrize(
    ("driver", "call", "words"),
    [("old", "cuMemHostAlloc", "from CUDA 12.9 on"), (".", "cuInit", "since CUDA has not started")],
    ids=["old", "unstarted"],  # A report names its test, which must not hold the words.
)
def test_log_that_cannot_be_read_is_said_to_be_so(lab, driver, call, words):
    job = lab.watched("sick_driver", FAKE_CUDA_BLOCK=call, LD_LIBRARY_PATH=lab.driver_folder / driver)
    dump = job.reported_dump()
    assert (dump["machine"]["driver_log"], dump["driver"]["library"].rsplit("/")[-1]) == ("absent", "libcuda.so.1")
    job.assert_says(words)


def test_xid_reaches_the_report(lab, tmp_path):
    log = tmp_path / "kmsg"
    log.write_text("4,1,1000,-;NVRM: Xid (PCI:0000:01:00): 119, pid=7, name=other, Timeout waiting for RPC from GSP\n")
    with_that_log = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /dev/kmsg && exec "$@"', log]
    if subprocess.run([*with_that_log, "true"], capture_output=True).returncode != 0:
        pytest.skip("a mount namespace with another /dev/kmsg cannot be made here")
    command = [lab.tool, "run", "-t", "500ms", "--", lab.programs / "sick_driver"]
    job = lab.command(*with_that_log, *command, FAKE_CUDA_BLOCK="cuInit")
    (message,) = job.reported_dump()["machine"]["kernel_messages"]
    assert (message["xid"], message["pci_bus"]) == (119, "0000:01:00")
    job.assert_says("Timeout waiting for RPC", "Xid 119 (the GPU's firmware does not answer)")
