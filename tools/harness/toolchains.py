"""Fetches libraries with Maven, Go, npm, conda and apt, and builds programs, in the cache."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cache_root, cached
from harness.errors import HarnessError

_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ramjet</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def _run(command: Sequence[str], cwd: Path) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise HarnessError(f"{command[0]} is not installed") from error
    if done.returncode != 0:
        raise HarnessError(f"{command[0]} failed in {cwd}:\n{done.stdout}{done.stderr}")
    return done.stdout


def maven_class_path(name: str, artifacts: Sequence[str]) -> str:
    """A class path that holds each `group:artifact:version` and all that it needs."""

    def fetch(folder: Path) -> None:
        dependencies = "".join(_DEPENDENCY.format(*each.split(":")) for each in artifacts)
        (folder / "pom.xml").write_text(_POM.format(dependencies))
        _run(["mvn", "-B", "-q", _COPY_GOAL, "-DoutputDirectory=jars"], folder)

    return str(cached(name, artifacts, fetch) / "jars" / "*")


def java_class_path(name: str, sources: Sequence[Path], libraries: str) -> str:
    """Compiles `sources` against the class path `libraries`; returns a class path of both."""

    def build(folder: Path) -> None:
        options = ["-encoding", "UTF-8", "-Xlint:all,-path,-try", "-Werror", "-proc:none"]
        _run(["javac", *options, "-cp", libraries, "-d", ".", *map(str, sources)], folder)

    return f"{cached(name, [libraries, *sources], build)}:{libraries}"


def go_program(name: str, module: Path) -> Path:
    """Builds the main package in the folder `module`; returns the executable.

    With a Go that is too old for `go.mod`, it takes the libraries that `old.mod` names.
    """
    needs = _go_release((module / "go.mod").read_text(), r"(?m)^go 1\.(\d+)")
    modfile = module / ("go.mod" if go_release() >= needs else "old.mod")

    def build(folder: Path) -> None:
        options = ["-buildvcs=false", f"-modfile={modfile}"]
        _run(["go", "build", *options, "-o", str(folder / name), "."], module)

    inputs = [modfile, modfile.with_suffix(".sum"), *sorted(module.rglob("*.go"))]
    return cached(name, inputs, build) / name


def go_installed(name: str, package: str) -> Path:
    """Builds `package`, which is `MODULE@VERSION`; returns its executable, called `name`."""

    def install(folder: Path) -> None:
        _run(["env", f"GOBIN={folder}", "go", "install", package], folder)

    return cached(name, [package], install) / name


def go_release() -> int:
    """The N of the installed Go 1.N."""
    return _go_release(_run(["go", "env", "GOVERSION"], Path("/")), r"go1\.(\d+)")


def _go_release(text: str, pattern: str) -> int:
    if not (found := re.search(pattern, text)):
        raise HarnessError(f"no release of Go is named in {text!r}")
    return int(found[1])


def conda_environment(package: str, version: str) -> Path:
    """Installs a package of conda-forge with micromamba; returns the environment's folder."""
    prefix = cache_root() / f"{package}-{version}"  # It cannot be moved once it is made.

    def install(folder: Path) -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--yes", "--quiet", f"--prefix={prefix}"]
        _run([*command, "--override-channels", "-c", "conda-forge", f"{package}={version}"], folder)

    cached(package, [version], install)
    return prefix


def node_modules(name: str, package: Path) -> Path:
    """Installs what the lock file in the folder `package` lists; returns a `NODE_PATH`."""
    inputs = [package / "package.json", package / "package-lock.json"]

    def install(folder: Path) -> None:
        for each in inputs:
            shutil.copy(each, folder)
        _run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], folder)

    return cached(name, inputs, install) / "node_modules"


def debian_program(package: str, name: str) -> Path:
    """From the PATH, or else unpacked from a package that would start a server if installed."""

    def unpack(folder: Path) -> None:
        _run(["apt-get", "-qq", "download", package], folder)
        (archive,) = folder.glob("*.deb")
        script = 'dpkg-deb --fsys-tarfile "$0" | tar -x --strip-components=3 "./usr/bin/$1"'
        _run(["sh", "-c", script, str(archive), name], folder)
        archive.unlink()

    return Path(shutil.which(name) or cached(name, [package], unpack) / name)


def python_with(package: str) -> str:
    """An interpreter that has this package, in the release that tools/requirements.txt names."""
    requirements = Path(__file__).resolve().parents[1] / "requirements.txt"

    def install(folder: Path) -> None:
        _run([sys.executable, "-m", "venv", "."], folder)
        _run(["bin/python", "-m", "pip", "install", "-q", "-c", str(requirements), package], folder)

    return str(cached(package, [sys.version, requirements], install) / "bin" / "python")
