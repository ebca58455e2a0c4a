"""What `up` refuses before it has started or written anything."""

from contextlib import ExitStack
from pathlib import Path

from worldstore.catalog.catalog import Catalog
from worldstore.cluster.plan import Plan
from worldstore.declare.loader import load_folder
from worldstore.errors import UsageError
from worldstore.server.listener import listen
from worldstore.storage import takeover
from worldstore.storage.files import Files
from worldstore.storage.lock import FolderLock, read_holder


def regions_of(world: Path) -> tuple[int, ...]:
    """Raises `InvalidWorld`."""
    module = load_folder(world)
    Catalog(module)
    return tuple(module.config.region_ids)


def check_plan(plan: Plan) -> None:
    if not 0 <= plan.port <= 65535 or plan.port_of(last := max(plan.regions)) > 65535:
        hint = "Region N is served on the port N + 1 above it, and a port is at most 65535."
        raise UsageError("cannot_listen", f"The cluster's ports cannot begin at {plan.port}.", hint)
    if plan.root.exists() and not plan.root.is_dir():
        raise UsageError("not_a_folder", f"{plan.root} is not a folder.")
    takeover.refuse_single_save(plan.root, last)
    for name in Files().names(plan.root / takeover.REGIONS):
        if name.isdecimal() and int(name) not in plan.regions:
            hint = f"Its entities would be out of reach. List it again, or move {takeover.REGIONS}/{name} away."
            raise UsageError("unlisted_region", f"{plan.root} has region {name}, which world.toml does not.", hint)


def check_unheld(plan: Plan) -> None:
    """An actor would fence whoever has its folder open, and two clusters would fence each other without end."""
    for region in plan.regions:
        if (folder := takeover.current_folder(plan.root, region)) and read_holder(folder):
            FolderLock(folder).release()


def check_ports(plan: Plan) -> None:
    """On this machine."""
    with ExitStack() as held:
        for port in (plan.port, *map(plan.port_of, plan.regions)):
            held.enter_context(listen(plan.host, port))
