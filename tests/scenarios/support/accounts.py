"""Brokers that require accounts, and the requests that manage them."""

import json

from harness.accounts import Account
from harness.remoting import Command
from support.stage import unique
from support.wire import ok

ADMIN = Account("root", "hush-root")
_CREATE_USER, _CREATE_ACL = 3001, 3006


def guarded_broker(stage, settings=None, **options):
    """Not yet started. A Wire to it signs as ADMIN."""
    broker = stage.new_broker(settings, **options)
    broker.require_accounts(ADMIN)
    return broker


def add_account(wire, rules):
    """`rules` maps resources to the actions that are allowed on them, as in "Pub,Sub"."""
    account = Account(unique("user"), unique("hush"))
    user = {"username": account.name, "password": account.secret}
    ok(wire.call(Command(_CREATE_USER, {"username": account.name}, json.dumps(user).encode())))
    entries = [
        {"resource": resource, "actions": actions.split(","), "decision": "Allow"}
        for resource, actions in rules.items()
    ]
    acl = {"subject": f"User:{account.name}", "policies": [{"entries": entries}]}
    ok(wire.call(Command(_CREATE_ACL, {"subject": acl["subject"]}, json.dumps(acl).encode())))
    return account
