"""Accounts, their files, and the settings with which each broker requires them."""

import base64
import hmac
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Account(NamedTuple):
    name: str
    secret: str

    def sign(self, fields: Mapping[str, object], body: bytes) -> dict[str, object]:
        """The fields, with AccessKey and Signature."""
        signed = {**fields, "AccessKey": self.name}
        content = "".join(str(signed[name]) for name in sorted(signed)).encode() + body
        digest = hmac.digest(self.secret.encode(), content, "sha1")
        return {**signed, "Signature": base64.b64encode(digest).decode()}

    def write(self, path: Path) -> Path:
        """As ramjetd, ramjet-perf and mqadmin read it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(f"accessKey: {self.name}\nsecretKey: {self.secret}\n")
        return path

    def ramjet_settings(self, directory: Path) -> dict[str, str]:
        """They make this the first administrator, as do the next."""
        return {"auth.mode": "required", "auth.admin_file": str(self.write(directory / "admin"))}

    def apache_settings(self) -> dict[str, str]:
        settings = {
            "initAuthenticationUser": json.dumps({"username": self.name, "password": self.secret}),
            "innerClientAuthenticationCredentials": json.dumps(
                {"accessKey": self.name, "secretKey": self.secret}
            ),
        }
        for part in ("authentication", "authorization"):
            provider = f"{part}.provider.Local{part.title()}MetadataProvider"
            settings[f"{part}Enabled"] = "true"
            settings[f"{part}MetadataProvider"] = f"org.apache.rocketmq.auth.{provider}"
        return settings
