import os

# Otherwise stomp.py looks this machine's name up when it is imported.
os.environ["STOMP_SKIP_HOSTNAME_SCAN"] = "1"
