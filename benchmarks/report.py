"""Medians, spread and ratios, as JSON and as text."""

import os
import platform
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from benchmarks.measuring import Findings, Measured, Plan, Row, Study

_VERDICTS = {True: "met", False: "missed", None: "unknown, as a peer is missing"}


def to_json(rows: Sequence[Row], plan: Plan, studies: Sequence[tuple[Study, Findings]] = ()) -> dict[str, Any]:
    machine = {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
    }
    found = [
        {"name": study.name, "description": study.description, "target": study.target, **asdict(findings)}
        for study, findings in studies
    ]
    return {"machine": machine, "plan": asdict(plan), "workloads": [_row(row) for row in rows], "studies": found}


def _row(row: Row) -> dict[str, Any]:
    workload, ours = row.workload, _side(row.ours)
    peers = [
        {"name": peer.name, "counts": peer.counts, **_side(measured)}
        for peer, measured in zip(workload.peers, row.peers, strict=True)
    ]
    counted = [peer for peer in peers if peer["counts"]]
    best = max((peer for peer in counted if peer["median"]), key=lambda peer: peer["median"], default=None)
    ratio = ours["median"] / best["median"] if best else None
    # The peer that is missing may be the fastest, so without it a target can be missed, but not met.
    met = None if ratio is None or workload.target_ratio is None else ratio >= workload.target_ratio
    return {
        "name": workload.name,
        "description": workload.description,
        "worldstore": ours,
        "peers": peers,
        "ratio": ratio,
        "ratio_to": best and best["name"],
        "target": workload.target_ratio,
        "met": None if met and not all(peer["median"] for peer in counted) else met,
    }


def _side(measured: Measured) -> dict[str, Any]:
    rates = [sample.per_second for sample in measured.samples]
    p99s = [sample.p99_ms for sample in measured.samples if sample.p99_ms is not None]
    cpus = [sample.generator_cpu for sample in measured.samples if sample.generator_cpu is not None]
    return {
        "median": median(rates) if rates else None,
        "min": min(rates, default=None),
        "max": max(rates, default=None),
        "rounds": rates,
        "p99_ms": median(p99s) if p99s else None,
        "generator_cpu": max(cpus, default=None),
        "not_measured": measured.not_measured,
    }


def to_text(results: dict[str, Any]) -> str:
    lines = [
        "{system}, {cores} cores, Python {python}, SQLite {sqlite}".format(**results["machine"]),
        "Per second: the median of {rounds} rounds of {round_seconds:g} s, and their range".format(**results["plan"]),
    ]
    for row in results["workloads"]:
        sides = {"worldstore": row["worldstore"], **{peer["name"]: peer for peer in row["peers"]}}
        width = max(map(len, sides))
        lines += ["", row["description"]]
        for name, side in sides.items():
            lines.append(f"  {name:{width}}  {_figures(side)}")
        if row["ratio"] is not None:
            verdict = "" if row["target"] is None else f"  (target {row['target']:.3g}x: {_VERDICTS[row['met']]})"
            lines.append(f"  {'ratio':{width}}  {row['ratio']:10.2f}x{verdict}")
    for study in results["studies"]:
        lines += ["", study["description"], *_findings(study)]
    return "\n".join(lines)


def _findings(study: dict[str, Any]) -> list[str]:
    if study["not_measured"]:
        return [f"  not measured: {study['not_measured']}"]
    width = max(map(len, study["figures"]))
    shown = {
        label: "none" if value is None else f"{round(value, 2):,.10g}" for label, value in study["figures"].items()
    }
    verdict = [f"  (target, {study['target']}: {_VERDICTS[study['met']]})"] if study["target"] else []
    return [*(f"  {label:{width}}  {value:>9}" for label, value in shown.items()), *verdict]


def _figures(side: dict[str, Any]) -> str:
    if side["not_measured"]:
        return f"not measured: {side['not_measured']}"
    notes = [f"{rate(side['min'])} to {rate(side['max'])}"]
    notes += [] if side["p99_ms"] is None else [f"p99 {rate(side['p99_ms'])} ms"]
    notes += [] if side["generator_cpu"] is None else [f"load generator up to {side['generator_cpu']:.0%} of a core"]
    return f"{rate(side['median']):>11}  ({'; '.join(notes)})"


def rate(value: float) -> str:
    """To three significant digits, which is more than a run can tell."""
    return f"{float(f'{value:.3g}'):,.12g}"
