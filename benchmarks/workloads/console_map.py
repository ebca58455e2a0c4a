"""The console's map in Chromium, on a world where everything moves. `python -m` of this module serves that world."""

import math
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Findings, Plan, Study
from benchmarks.servers import running_server
from worldstore.server import serve

ENTITIES = 100_000
ARCHETYPES = 8
TICK_SECONDS = 0.05
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
VIEWS = {
    "density": ([], "by density"),
    "many points": (["+"] * 3, "in view"),
    "few points, inspecting": (["+", "+", "Enter"], "in view"),
}
"""The keys that lead to each from the one before, and what its legend then says."""

# Pans to and fro with the keyboard, once in each frame, and gives the time of each frame.
_PAN = """async (seconds) => {
    const canvas = document.querySelector("canvas");
    const times = [await new Promise(requestAnimationFrame)];
    while (times.at(-1) - times[0] < seconds * 1000) {
        const key = times.length % 20 < 10 ? "ArrowLeft" : "ArrowRight";
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey: true }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""


class Position(ws.Component, public=True, spatial=("x", "z"), durability="checkpoint"):
    x: float = 0.0
    z: float = 0.0


class Velocity(ws.Component):
    x: float = 0.0
    z: float = 0.0


@ws.reducer
def step(tx: ws.Transaction) -> None:
    _, position, velocity = tx.columns(Position, Velocity)
    position.x += velocity.x * TICK_SECONDS
    position.z += velocity.z * TICK_SECONDS


@ws.reducer
def populate(tx: ws.Transaction, count: int) -> None:
    random, each = np.random.default_rng(1), count // ARCHETYPES
    for number in range(ARCHETYPES):
        velocity = ws.patch(Velocity, x=random.normal(0, 3, each), z=random.normal(0, 3, each))
        tx.spawn_many(f"game:kind_{number}", each, velocity, at=random.uniform(-1, 1, (each, 2)) * (2000, 1400))
    tx.schedule(step, every=TICK_SECONDS)


def _watch(client: httpx.Client, label: str, meanwhile: Callable[[], object]) -> dict[str, float | None]:
    def read() -> tuple[float, float, float]:
        families = text_string_to_metric_families(client.get("/metrics").text)
        values = {sample.name: sample.value for family in families for sample in family.samples}
        cpu_seconds = values.get("process_cpu_seconds_total", math.nan)
        return time.perf_counter(), cpu_seconds, values["worldstore_schedule_runs_total"]

    before = read()
    meanwhile()
    seconds, cpu_seconds, ticks = (now - then for now, then in zip(read(), before, strict=True))
    share = None if math.isnan(cpu_seconds) else 100 * cpu_seconds / seconds
    return {f"{label}: server, % of a core": share, f"{label}: ticks per second": ticks / seconds}


def _run(plan: Plan, folder: Path) -> Findings:
    chromium = shutil.which("chromium")
    if chromium is None:
        return Findings({"frames, which need chromium on the PATH": None}, None)
    from playwright.sync_api import sync_playwright

    seconds = plan.rounds * plan.round_seconds
    with (
        running_server([sys.executable, "-m", __name__, str(folder), str(ENTITIES)]) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as browser,
    ):
        time.sleep(plan.warm_up_seconds)
        figures = _watch(client, "no map", lambda: time.sleep(seconds))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(str(client.base_url))
        profiler = page.context.new_cdp_session(page)
        profiler.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_seconds() -> float:
            metrics = profiler.send("Performance.getMetrics")["metrics"]
            return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

        legend = page.locator(".legend summary")
        legend.wait_for()
        for label, (keys, wanted) in VIEWS.items():
            for key in keys:
                page.get_by_role("application").press(key)
            time.sleep(plan.warm_up_seconds)
            legend.filter(has_text=wanted).wait_for()
            figures[f"{label}: entities"] = int(legend.inner_text().split()[0].replace(",", ""))
            times: list[float] = []
            busy_before = busy_seconds()
            figures |= _watch(client, label, lambda: times.extend(page.evaluate(_PAN, seconds)))  # noqa: B023
            frames = np.diff(times)
            figures[f"{label}: page's CPU per frame, ms"] = 1000 * (busy_seconds() - busy_before) / len(frames)
            figures[f"{label}: frames per second"] = 1000 / statistics.fmean(frames)
            figures[f"{label}: frame at p99, ms"] = float(np.percentile(frames, 99))
        if page.get_by_role("alert").count():
            raise BenchmarkFailed(f"The console shows an error: {page.get_by_role('alert').first.inner_text()}")
    return Findings(figures, None)


WORKLOADS = [Study("console-map", f"Panning the console's map while {ENTITIES:,} entities move at 20 Hz", None, _run)]

if __name__ == "__main__":
    kinds = [ws.Archetype(f"game:kind_{number}", Position(), Velocity()) for number in range(ARCHETYPES)]
    with ws.World.open(ws.Module(Position, Velocity, step, populate, *kinds), Path(sys.argv[1]) / "data") as world:
        world.call(populate, count=int(sys.argv[2]))
        serve(world, port=0, on_ready=lambda url: print(url, flush=True))
