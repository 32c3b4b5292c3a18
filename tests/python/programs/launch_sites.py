"""Runs in the interpreter under test, and prints each case's outcome."""

import asyncio
import ctypes
import gc
import sys
import threading
import traceback

from probe import check, launch, with_gil
from probe import without_gil as probe


def case_callers_of_one_helper():
    for library in (probe, with_gil) * 2:
        check(library)
        check(library)
        (lambda library=library: check(library))()


def case_methods_generators_and_coroutines():
    class Model:
        def __init__(self):
            check()

        def __getitem__(self, index):
            return check()

        @property
        def size(self):
            return check()

    def inner():
        yield check()
        yield check()

    def outer():
        yield from inner()

    async def step():
        await asyncio.sleep(0)
        check()

    async def main():
        await step()

    for _ in range(100):  # Enough for the interpreter to specialise the calls.
        assert Model()[0] and Model().size and [check() for _ in outer()]
    asyncio.run(main())


def case_names_of_every_width():
    class Name(str):
        pass

    for name in ("plain", "größe", "模型", "𠮷田"):
        for path in (f"/{name}/a.py", f"/{name}/\udcff.py", Name(f"/{name}/b.py")):
            exec(compile(f"def {name}():\n  check()\n{name}()", path, "exec"), {"check": check})


def case_long_name_is_cut_between_characters():
    name = "模" * 200
    scope = {"launch": launch}
    exec(f"def {name}(): return launch()", scope)
    assert scope[name]()[0][1][1] == name[: 256 // 3]


def case_lines_far_apart_and_out_of_order():
    gaps = "".join("\n" * gap + "check()\n" for gap in (0, 1, 2, 3, 126, 127, 128, 300, 70000))
    wide = "x = [" + "abs(1), " * 300 + "check()]\n"
    backwards = "check(\n" + "\n" * 400 + "*[check()][:0])\n"
    handlers = "try:\n  1 / 0\nexcept Exception as error:\n  check()\nfinally:\n  check()\n"
    exec(gaps + wide + backwards + handlers + "check()", {"check": check})


def case_code_born_where_other_code_died():
    addresses = set()
    for round_ in range(300):
        padding = "\n" * (round_ % 7)
        code = compile(f"def f{round_:03}():\n{padding}  check()", f"file{round_:03}.py", "exec")
        scope = {"check": check}
        exec(code, scope)
        addresses.add(id(scope[f"f{round_:03}"].__code__))
        scope[f"f{round_:03}"]()
        scope.clear()
        del code
        if hasattr(sys, "_is_gil_enabled") and not sys._is_gil_enabled():
            gc.collect(0)  # There, only the collector frees code.
    assert len(addresses) < 300, "no address was used twice"


def intern_calls_by_round(between):
    calls = []
    for _ in range(3):
        probe.probe_take_intern_calls()
        depth = len(check())
        calls.append(probe.probe_take_intern_calls() / depth)
        between()
    return calls


def case_a_stack_is_interned_once():
    assert intern_calls_by_round(lambda: None) == [1, 0, 0]
    assert intern_calls_by_round(probe.probe_clear) == [1, 1, 1]


def case_other_deaths_leave_most_sites_alone():
    calls = [call for _ in range(30) for call in intern_calls_by_round(lambda: eval("0"))]
    assert calls.count(0) > len(calls) / 2, calls


def case_no_room_is_not_remembered():
    for full in (True, False, False):
        probe.probe_set_full(full)
        seen, _, expected = launch()
        assert seen == ([] if full else expected)


def case_more_sites_than_fit():
    code = compile("check()\n" * 2500, "many.py", "exec")
    for _ in range(2):
        exec(code, {"check": check})


def case_deep_recursion_keeps_the_innermost():
    def descend(depth):
        return descend(depth - 1) if depth else launch()

    seen, _, expected = descend(500)
    assert len(seen) == 160 and seen == expected[:160]


def case_entry_flags():
    def from_c(_):
        return check()

    entries = next(map(from_c, [0]))
    inlines_calls = sys.version_info >= (3, 11)
    assert entries[:4] == ([False, False, True, False] if inlines_calls else [True] * 4)
    assert entries[-1]


def case_threads():
    done = []

    def work():
        for _ in range(50):
            check()
        done.append(True)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(done) == 4


def case_thread_that_python_does_not_know():
    assert probe.probe_depth_on_new_thread() == 0


def case_destructor_replaced_by_another_tool():
    slot = ctypes.c_void_p.from_address(id(type(check.__code__)) + object.__basicsize__ + 32)
    ours = slot.value
    wrapper = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(ours))
    slot.value = ctypes.cast(wrapper, ctypes.c_void_p).value
    try:
        assert intern_calls_by_round(lambda: None) == [1, 1, 1]
    finally:
        slot.value = ours


assert probe.probe_known()
for name, case in list(globals().items()):
    if name.startswith("case_"):
        try:
            case()
            print(name, "passed")
        except Exception:
            print(name, "FAILED", traceback.format_exc()[-2000:])
