"""Medians, spread and ratios, as JSON and as text."""

import os
import platform
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from benchmarks.measuring import Findings, Plan, Row, Sample, Study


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
    ours, peer = _side(row.ours), _side(row.peer)
    ratio = ours["median"] / peer["median"] if ours and peer else None
    return {
        "name": row.workload.name,
        "description": row.workload.description,
        "peer_name": row.workload.peer_name,
        "worldstore": ours,
        "peer": peer,
        "not_measured": row.not_measured,
        "ratio": ratio,
        "target": row.workload.target_ratio,
        "met": None if ratio is None else ratio >= row.workload.target_ratio,
    }


def _side(samples: Sequence[Sample]) -> dict[str, Any] | None:
    if not samples:
        return None
    rates = [sample.per_second for sample in samples]
    cpu = max((sample.generator_cpu for sample in samples if sample.generator_cpu is not None), default=None)
    return {"median": median(rates), "min": min(rates), "max": max(rates), "rounds": rates, "generator_cpu": cpu}


def to_text(results: dict[str, Any]) -> str:
    lines = [
        "{system}, {cores} cores, Python {python}, SQLite {sqlite}".format(**results["machine"]),
        "Per second: the median of {rounds} rounds of {round_seconds:g} s, and their range".format(**results["plan"]),
    ]
    for row in results["workloads"]:
        sides = {"worldstore": row["worldstore"], row["peer_name"]: row["peer"]}
        width = max(map(len, sides))
        lines += ["", row["description"]]
        for name, side in sides.items():
            lines.append(f"  {name:{width}}  {_figures(side) if side else 'not measured: ' + row['not_measured']}")
        if row["ratio"] is not None:
            verdict = "met" if row["met"] else "missed"
            lines.append(f"  {'ratio':{width}}  {row['ratio']:8.2f}x  (target {row['target']:.3g}x: {verdict})")
    for study in results["studies"]:
        lines += ["", study["description"], *_findings(study)]
    return "\n".join(lines)


def _findings(study: dict[str, Any]) -> list[str]:
    width = max(map(len, study["figures"]))
    shown = {
        label: "none" if value is None else f"{round(value, 1):,.10g}" for label, value in study["figures"].items()
    }
    verdict = f"  (target, {study['target']}: {'met' if study['met'] else 'missed'})"
    return [*(f"  {label:{width}}  {value:>9}" for label, value in shown.items()), verdict]


def _figures(side: dict[str, Any]) -> str:
    generator = "" if side["generator_cpu"] is None else f"; load generator up to {side['generator_cpu']:.0%} of a core"
    return f"{side['median']:9,.0f}  ({side['min']:,.0f} to {side['max']:,.0f}{generator})"
