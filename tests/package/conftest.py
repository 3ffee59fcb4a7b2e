"""Builds a clone of the checkout once, and installs it in two ways on throwaway systems."""

import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 1200

# Changes to the system go to memory, and the host's service manager and network are out of reach.
# $1 is an empty directory, and $2 the one that becomes /srv.
SET_UP = """
set -e
mount -t tmpfs tmpfs "$1"
for top in usr etc var; do
    mkdir "$1/$top" "$1/$top.work"
    mount -t overlay overlay -o "lowerdir=/$top,upperdir=$1/$top,workdir=$1/$top.work" "/$top"
done
mount --bind "$2" /srv
mount -t tmpfs tmpfs /run
ip link set lo up
echo ready
exec cat
"""


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="build with full optimisation")


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options
    )
    assert done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


class System:
    """This host as a private view. `srv` is its /srv, which is on a real disk."""

    def __init__(self, directory):
        self.srv = directory / "srv"
        self.srv.mkdir()
        self.srv.chmod(0o1777)
        (directory / "layers").mkdir()
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "--net", "sh", "-c", SET_UP, "sh", "layers", "srv"],
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"

    def close(self):
        self._holder.communicate()

    def command(self, script, user="root"):
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", "--net"]
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        # A change of user clears the signal that ends a process with its parent.
        become = 'exec setpriv --reuid="$0" --regid="$(id -g "$0")" --clear-groups "$@"'
        shell = ["--pdeathsig=KILL", "sh", "-ec", f"cd /srv; {script}"]
        return [*enter, "env", "-i", path, "LANG=C.UTF-8", "sh", "-c", become, user, *shell]

    def run(self, script, user="root"):
        return run(*self.command(script, user))


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """Holds the checkout's files as they are now, committed or not."""
    origin, clone = tmp_path_factory.mktemp("origin"), tmp_path_factory.mktemp("clone")
    git = ["git", f"--git-dir={origin}", f"--work-tree={CHECKOUT}"]
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", "init", "--bare", origin)
    run(*git, "add", "--all", cwd=CHECKOUT)
    run(*git, *identity, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
    run("git", "clone", origin.as_uri(), clone)
    return clone


@pytest.fixture(scope="session")
def package(request, clone):
    cheaply = ["-Doptimization=0", "-Db_lto=false", "-Ddebug=false", "-Dc_args="]
    options = [] if request.config.getoption("long") else cheaply
    return Path(run("env", "RAMJET_WERROR=false", clone / "tools/packaging/deb", *options).strip())


@pytest.fixture
def bare_system(tmp_path):
    system = System(tmp_path)
    yield system
    system.close()


@pytest.fixture(scope="session", params=["package", "clone"])
def system(request, tmp_path_factory, clone, package):
    """Has Ramjet installed under `prefix`, and no sight of its sources."""
    system = System(tmp_path_factory.mktemp(request.param))
    if request.param == "package":
        system.prefix = "/usr"
        # Container images tell dpkg to leave manuals out.
        system.run(f"dpkg --path-include='*' --install {package}")
    else:
        system.prefix = "/usr/local"
        run("meson", "configure", "--prefix=/usr/local", package.parent)
        run("ninja", "-C", package.parent)
        system.run(f"meson install --no-rebuild -C {package.parent}; ldconfig; systemd-sysusers")
    system.run(f"for each in {clone} '{CHECKOUT}'; do mount -t tmpfs tmpfs \"$each\"; done")
    yield system
    system.close()
