"""`cuhang show`."""

import json

import pytest
from dumps import line_of, names


@pytest.fixture
def dump(lab):
    return lab.watched("stuck_kernel").last_dump()


def test_text_names_the_culprit_first_and_verbose_adds_to_it(lab, dump):
    plain, verbose = lab.cuhang("show", dump.path), lab.cuhang("show", "--verbose", dump.path)
    assert (plain.status(), verbose.status()) == (0, 0)
    assert names("\n".join(plain.stdout.splitlines()[:4]), "count_down")
    assert f"stuck_kernel.cpp:{line_of('stuck_kernel.cpp', 'cuCtxSynchronize')}" in plain.stdout
    assert len(verbose.stdout) > len(plain.stdout)


def test_json_verdict_of_a_file_a_folder_or_the_default(lab, dump):
    folder = dump.path.parents[1]
    for paths in ([dump.path], [dump.path.parent], [folder], []):
        shown = lab.cuhang("show", "--json", *paths, CUHANG_DIR=folder)
        assert json.loads(shown.stdout)["verdict"] == dump["verdict"], shown.stderr


def test_verdict_is_worked_out_afresh(lab, dump):
    edited = lab.folder / "edited.json"
    edited.write_text(json.dumps(dump | {"verdict": dump["verdict"] | {"kind": "healthy", "culprit": ""}}))
    assert json.loads(lab.cuhang("show", "--json", edited).stdout)["verdict"] == dump["verdict"]


def test_dump_that_an_editor_saved_again_shows_the_same(lab, dump):
    original = lab.cuhang("show", "--verbose", dump.path)
    dump.path.write_text(json.dumps(dump, indent=4, sort_keys=True), encoding="utf-8-sig", newline="\r\n")
    saved_again = lab.cuhang("show", "--verbose", dump.path)
    assert names(original.stdout, "count_down")
    assert (saved_again.status(), saved_again.stdout) == (0, original.stdout)


def assert_refused(lab, path, cause):
    shown = lab.cuhang("show", path)
    assert shown.status() > 0
    assert shown.stdout == ""
    assert str(path) in shown.stderr
    assert cause in shown.stderr.replace(str(path), "").lower()


DAMAGE = {
    "truncated": lambda dump: json.dumps(dump)[:1000],
    "not a cuhang dump": lambda dump: json.dumps({"name": "left-pad", "version": "1.3.0"}),
    "newer": lambda dump: json.dumps(dump | {"schema_version": dump["schema_version"] + 1}),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_unreadable_dump_gets_an_error_that_names_the_cause(lab, dump, cause):
    path = lab.folder / "input.json"
    path.write_text(DAMAGE[cause](dump))
    assert_refused(lab, path, cause)


def test_missing_file(lab):
    assert_refused(lab, lab.folder / "absent.json", "no such file")


def test_folder_without_dumps(lab):
    assert_refused(lab, lab.folder, "no dump")
