"""Makes throwaway certificates with the openssl command."""

import socket
import ssl
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.network import LOOPBACK


@dataclass(frozen=True)
class Certificate:
    """Two PEM files."""

    path: Path
    key: Path

    def issue(self, name: str, host: str = LOOPBACK) -> "Certificate":
        """A certificate for a server at `host`, or for a client, signed by this one."""
        names = f"subjectAltName=IP:{host},DNS:localhost"
        signer = ["-CA", str(self.path), "-CAkey", str(self.key)]
        leaf = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
        return _make(self.path.parent, name, [*signer, *leaf])

    def client_sockets(
        self,
        own: "Certificate | None" = None,
        newest: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3,
        plain: Callable[[], socket.socket] = socket.socket,
    ) -> Callable[[], socket.socket]:
        """Makes sockets that trust this authority, and show the certificate `own`."""
        context = ssl.create_default_context(cafile=self.path)
        context.maximum_version = newest
        if own:
            context.load_cert_chain(own.path, own.key)
        return lambda: context.wrap_socket(plain(), server_hostname="localhost")

    def ramjet_settings(self) -> dict[str, str]:
        return {"tls.certificate": str(self.path), "tls.key": str(self.key)}

    def apache_jvm_options(self) -> list[str]:
        """Its broker then serves TLS alone."""
        return [
            "-Dtls.test.mode.enable=false",
            "-Dtls.server.mode=enforcing",
            f"-Dtls.server.certPath={self.path}",
            f"-Dtls.server.keyPath={self.key}",
        ]


def authority(directory: Path, name: str = "authority") -> Certificate:
    return _make(directory, name, ["-addext", "keyUsage=keyCertSign"])


def _make(directory: Path, name: str, options: Sequence[str]) -> Certificate:
    made = Certificate(directory / f"{name}.pem", directory / f"{name}.key")
    command = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-keyout", str(made.key), "-out", str(made.path), *options]
    subprocess.run(command, check=True, capture_output=True)
    return made
