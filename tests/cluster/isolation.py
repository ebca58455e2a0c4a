"""Ray probes outside addresses when it starts, so it runs only where there is nothing but loopback.

`python -m tests.cluster.isolation COMMAND...` runs a command in such a network namespace.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

REASON_VARIABLE = "WORLDSTORE_NO_NAMESPACE"
INSIDE_VARIABLE = "WORLDSTORE_IN_NAMESPACE"


def why_not_isolated() -> str | None:
    """None inside a namespace that has only loopback."""
    if not os.environ.get(INSIDE_VARIABLE):
        return os.environ.get(REASON_VARIABLE, "Ray runs only under `make test-cluster`")
    # A kernel may put its own tunnel devices in every namespace. They are down, and so have no address.
    addressed = subprocess.run(["ip", "-o", "address"], capture_output=True, text=True, check=True).stdout
    others = {line.split()[1] for line in addressed.splitlines()} - {"lo"}
    return f"the namespace has {sorted(others)} besides loopback" if others else None


def _problem(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else None


def _enter(held: ExitStack) -> tuple[list[str], str | None]:
    """The words to put before a command, or none and the reason."""
    name = f"worldstore-{os.getpid()}"
    if not (first := _problem("ip", "netns", "add", name)):
        held.callback(_problem, "ip", "netns", "delete", name)
        prefix = ["ip", "netns", "exec", name]
        if not (first := _problem(*prefix, "ip", "link", "set", "lo", "up")):
            return prefix, None
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not (second := _problem(*prefix, "true")):
        return prefix, None
    return [], f"no network namespace can be made here (ip netns: {first}; unshare: {second})"


@contextmanager
def namespace() -> Iterator[tuple[list[str], dict[str, str]]]:
    """The words to put before a command, and its environment.

    Where no namespace can be made the command still runs, and must ask `why_not_isolated` before it starts Ray.
    """
    os.environ["PATH"] += f"{os.pathsep}/usr/sbin{os.pathsep}/sbin"
    with ExitStack() as held:
        prefix, reason = _enter(held)
        told = {REASON_VARIABLE: reason} if reason else {INSIDE_VARIABLE: "1"}
        yield prefix, {**os.environ, **told, "RAY_USAGE_STATS_ENABLED": "0"}


def run(command: list[str]) -> int:
    with namespace() as (prefix, environment):
        return subprocess.call([*prefix, *command], env=environment)


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
