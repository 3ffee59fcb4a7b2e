"""Runs Prometheus's promtool."""

import shutil
import subprocess
from pathlib import Path

from harness.cache import cached
from harness.errors import HarnessError

# Installing the package would start a server.
_UNPACK = (
    "apt-get -qq download prometheus && dpkg-deb --fsys-tarfile prometheus_*.deb"
    " | tar -x --strip-components=3 ./usr/bin/promtool && rm prometheus_*.deb"
)


def _unpack(folder: Path) -> None:
    done = subprocess.run(["sh", "-c", _UNPACK], cwd=folder, capture_output=True, check=False)
    if done.returncode != 0:
        raise HarnessError(f"promtool is not on the PATH, nor to be had from apt:\n{done.stderr!r}")


def promtool(*arguments: str | Path, text: str = "") -> tuple[int, str]:
    """Returns its exit status and all that it printed. `text` is its input."""
    program = shutil.which("promtool") or cached("promtool", [_UNPACK], _unpack) / "promtool"
    done = subprocess.run(
        [program, *arguments], input=text, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr
