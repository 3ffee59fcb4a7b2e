"""Creates accounts, with the requests that mqadmin would send."""

import json
from collections.abc import Mapping

from harness.accounts import Account
from harness.errors import HarnessError
from harness.remoting import Command, Connection

_CREATE_USER, _CREATE_ACL = 3001, 3006


def create_account(connection: Connection, account: Account, rules: Mapping[str, str]) -> None:
    """`rules` maps resources to the actions that are allowed on them, as in "Pub,Sub"."""
    user, subject = {"username": account.name}, {"subject": f"User:{account.name}"}
    entries = [
        {"resource": resource, "actions": actions.split(","), "decision": "Allow"}
        for resource, actions in rules.items()
    ]
    for code, fields, body in (
        (_CREATE_USER, user, json.dumps({**user, "password": account.secret})),
        (_CREATE_ACL, subject, json.dumps({**subject, "policies": [{"entries": entries}]})),
    ):
        if (reply := connection.call(Command(code, fields, body.encode()))).code != 0:
            raise HarnessError(f"cannot create the account {account.name}: {reply.remark}")
