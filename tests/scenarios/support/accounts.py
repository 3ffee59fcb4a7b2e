"""Brokers that require accounts."""

from harness.accounts import Account
from harness.acl import create_account
from support.stage import unique

ADMIN = Account("root", "hush-root")


def guarded_broker(stage, settings=None, **options):
    """Not yet started. A Wire to it signs as ADMIN."""
    broker = stage.new_broker(settings, **options)
    broker.require_accounts(ADMIN)
    return broker


def add_account(wire, rules):
    account = Account(unique("user"), unique("hush"))
    create_account(wire.connection, account, rules)
    return account
