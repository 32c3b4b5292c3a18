"""cuhang sees the driver however a program finds it, and sends every caller where it would have gone."""

import pytest

THREE_KERNELS = [("prepare", "finished"), ("count_down", "head"), ("finish", "queued")]


@pytest.mark.parametrize(
    ("route", "stream_kind"),
    [
        ("dlsym", "legacy"),
        ("proc_address", "legacy"),
        ("proc_address_v2", "legacy"),
        ("proc_address_per_thread", "per_thread"),
    ],
)
def test_driver_loaded_at_run_time(lab, route, stream_kind):
    dump = lab.watched("looked_up", route).reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.kernels_beside("count_down") == THREE_KERNELS
    assert dump.find("count_down")[0]["kind"] == stream_kind
    assert dump.main_thread["call"]["name"].startswith("cuCtxSynchronize")


@pytest.mark.parametrize("route", ["dlsym", "proc_address_v2"])
@pytest.mark.parametrize("settings", [{}, {"HAS_RPATH": 1}], ids=["stand-ins", "driver"])
def test_under_a_profiler_that_stands_in_for_the_driver(lab, route, settings):
    preloads = f"{lab.library} {lab.programs / 'libstand_in_tool.so'}"
    dump = lab.watched("looked_up", route, LD_PRELOAD=preloads, **settings).reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.kernels_beside("count_down") == THREE_KERNELS


def test_linked_with_per_thread_streams(lab):
    dump = lab.watched("stuck_kernel_per_thread").reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.find("count_down")[0]["kind"] == "per_thread"


@pytest.mark.parametrize("command", [["stuck_kernel"], ["looked_up", "proc_address"]], ids=" ".join)
def test_old_driver_that_cannot_name_kernels(lab, command):
    dump = lab.watched(*command, LD_LIBRARY_PATH=lab.driver_folder / "old").reported_dump()
    assert dump["driver"]["cuda_version"] == "11.8"
    dump.assert_blames("kernel_stuck", "count_down")


def test_static_runtime_reaches_the_driver_through_cuhang(lab):
    job = lab.watched("runtimes/real_runtime_static", FAKE_CUDA_BLOCK="cuInit")
    job.reported_dump().assert_blames("driver_call_stuck", "cuInit")
    assert "cudaMalloc" in job.stderr


def test_shared_runtime_shows_the_call_that_the_user_wrote_and_the_one_that_blocks(lab):
    dump = lab.watched("runtimes/real_runtime_shared", FAKE_CUDA_BLOCK="cuInit").reported_dump()
    dump.assert_blames("driver_call_stuck", "cuInit")
    assert dump.main_thread["call"]["name"] == "cudaMalloc"
    assert dump.main_thread["inner_call"]["name"] == "cuInit"


@pytest.mark.parametrize(("linkage", "call"), [("static", "cuInit"), ("shared", "cudaMalloc")])
def test_real_runtime_gives_the_same_result_and_is_recorded(lab, linkage, call):
    bare, watched = (start(f"runtimes/real_runtime_{linkage}", CUHANG_TIMEOUT=0) for start in (lab.bare, lab.watched))
    watched.await_line(bare.until(lambda: bare.stdout.strip(), "result"))
    assert call in [recent["name"] for recent in lab.requested_dump(watched).main_thread["recent_calls"]]


def test_runtime_call_and_its_driver_call_count_once(lab):
    dump = lab.watched("runtimes/stuck_in_runtime").reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump["counts"]["kernel_launches"] == 2
    assert dump.kernels_beside("count_down") == THREE_KERNELS[:2]
    _, kernel = dump.find("count_down")
    assert (kernel["call"], kernel["launch"]["grid"]) == ("cudaLaunchKernel", [3, 2, 1])
    assert dump.main_thread["call"]["name"] == "cudaDeviceSynchronize"
    launches = [call["name"] for call in dump.main_thread["recent_calls"] if "Launch" in call["name"]]
    assert launches == ["cudaLaunchKernel"] * 2


@pytest.mark.parametrize("runtimes", [["v11", "v12", "v13"], ["v13", "v12"], ["v13", "v13_copy"]], ids=" ".join)
def test_each_caller_reaches_its_own_runtime(lab, runtimes):
    clients = [lab.programs / f"runtimes/libclient_{runtime}.so" for runtime in runtimes]
    job = lab.watched("runtimes/load_clients", *clients)
    assert (job.status(), job.stdout.split(), job.stderr) == (0, runtimes * 2, "")


@pytest.mark.parametrize(
    ("signs", "reached"),
    [
        (("", "+"), ["v13", "v13_copy", "v13", "v13_copy"]),
        (("-", "+"), ["v13_copy", "v13", "v13_copy"]),
        (("+", ""), ["v13"] * 4),
    ],
)
def test_a_global_copy_serves_only_what_is_loaded_after_it(lab, signs, reached):
    names = ("v13", "v13_copy")
    clients = [f"{sign}{lab.programs}/runtimes/libclient_{name}.so" for sign, name in zip(signs, names, strict=True)]
    for start in (lab.bare, lab.watched):
        job = start("runtimes/load_clients", *clients)
        assert (job.status(), job.stdout.split(), job.stderr) == (0, reached, "")


@pytest.mark.parametrize("cuhang_first", [True, False])
def test_dlsym_and_dlerror_are_unharmed(lab, cuhang_first):
    preloads = [str(lab.library), str(lab.programs / "libneighbour.so")]
    preload = ":".join(preloads if cuhang_first else reversed(preloads))
    job = lab.watched("dlsym_manners", lab.programs / "libplugin.so", LD_PRELOAD=preload)
    assert (job.status(), job.stdout, job.stderr) == (0, "neighbour\n" * 2, "")
