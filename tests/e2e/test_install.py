"""What `meson install` leaves, which is also what the tarball holds. scripts/packaging/try tests the packages."""

import json
import re
import subprocess

import pytest
from dumps import ROOT


def install(lab, root):
    """Returns the prefix."""
    build = lab.tool.parent
    subprocess.run(["meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", root], check=True)
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    return root / next(option["value"] for option in options if option["name"] == "prefix").lstrip("/")


def test_an_installation_can_be_moved(lab):
    prefix = install(lab, lab.folder / "stage").rename(lab.folder / "my tools")
    lab.tool = prefix / "bin/cuhang"
    assert lab.cuhang("--library").stdout == f"{next(prefix.rglob('libcuhang.so'))}\n"
    assert lab.cuhang("--include").stdout == f"{next(prefix.rglob('cuhang.h')).parent}\n"
    assert {"cuhang.1", "LICENSE", "NOTICE", "CHANGELOG.md"} <= {path.name for path in prefix.rglob("*")}
    job = lab.command(lab.tool, "run", "-t", "500ms", lab.programs / "stuck_kernel")
    job.reported_dump().assert_blames("kernel_stuck", "count_down")


def test_a_command_without_its_library_says_where_it_looked(lab):
    prefix = install(lab, lab.folder / "stage")
    next(prefix.rglob("libcuhang.so")).unlink()
    lab.tool = prefix / "bin/cuhang"
    job = lab.cuhang("--library")
    assert (job.status(), job.stdout) == (1, "")
    job.assert_says("cannot find libcuhang.so", "../lib")


def test_a_bare_preload_works_after_a_system_wide_install(lab):
    for folder in ("upper", "work"):
        (lab.folder / folder).mkdir()
    private_system = (
        f"mount -t overlay -o lowerdir=/etc,upperdir={lab.folder}/upper,workdir={lab.folder}/work none /etc"
        ' && mount -t tmpfs none /usr/local && mount -t tmpfs none /var/cache && eval "$0"'
    )
    apart = ["unshare", "--mount", "sh", "-c", private_system]
    if subprocess.run([*apart, "meson --version"], capture_output=True).returncode != 0:
        pytest.skip("it takes root to mount a private /etc and /usr/local, and a meson outside the latter")
    script = 'meson install -C "$1" --no-rebuild --quiet && LD_PRELOAD=libcuhang.so "$2"'
    job = lab.command(*apart, script, lab.tool.parent, lab.programs / "stuck_kernel", CUHANG_TIMEOUT="500ms")
    job.reported_dump().assert_blames("kernel_stuck", "count_down")


def test_the_version_has_its_entry_in_the_changelog(lab):
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert lab.cuhang("--version").stdout == f"cuhang {newest}\n"


def test_the_man_page_has_every_verb_option_and_variable(lab):
    page = (ROOT / "docs/cuhang.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S[SH] )", page, re.MULTILINE | re.DOTALL))
    overview = lab.cuhang("--help").stdout
    assert set(sections) == set(re.findall(r"^  (\w+) ", overview.partition("Subcommands:")[2], re.MULTILINE))
    for verb, text in {"--help": page, **sections}.items():
        options = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", lab.cuhang(verb, "--help").stdout, re.MULTILINE))
        assert [option for option in options - {"--help"} if option not in text] == [], verb
    variables = re.findall(r"^\| `(CUHANG_\w+)`", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert variables
    assert [variable for variable in variables if variable not in page] == []
