"""Results of models.py as a Markdown table and a chart. `report.py RESULTS.json [CHART]` makes them again."""

from __future__ import annotations

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Results = dict[str, Any]
Row = dict[str, Any]


def columns(results: Results) -> list[str]:
    return ["Tegula", *(["Tegula, one thread"] if results["busy"] else []), *results["peers"]]


def conditions(results: Results) -> str:
    threads = f"{results['threads']} thread{'s' if results['threads'] > 1 else ''}"
    modes = {"first_answer": "load to first answer", "fast_math": "fast math", "busy": "one CPU busy"}
    chosen = [words for mode, words in modes.items() if results[mode]]
    return ", ".join([f"{results['cpu']} ({results['isa']})", threads, f"batch {results['batch']}", *chosen])


def heading(results: Results) -> str:
    versions = ", ".join(f"{name} {results['versions'][name]}" for name in ["Tegula", *results["peers"]])
    peak = {name: rate / 1e9 for name, rate in results["ceilings"].items()}
    return (
        f"{conditions(results)}. {versions}.\n"
        f"One core's ceilings: {peak['int8']:.0f} G multiply-adds a second in int8, {peak['float32']:.0f} in float32, "
        f"and copies at {peak['copy']:.0f} GB/s. Times are in milliseconds.\n\n"
        f"| Model | {' | '.join(columns(results))} | Floor | Ratio | Notes |\n"
        f"|---|{'---:|' * (len(columns(results)) + 2)}---|"
    )


def milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table_row(results: Results, row: Row) -> str:
    times = [milliseconds(row.get("ms", {}).get(name)) for name in columns(results)]
    ratio = f"**{row['ratio']:.2f}×**" if row.get("ratio") else "-"
    cells = [f"`{row['name']}`", *times, milliseconds(row.get("floor_ms")), ratio, "; ".join(row["notes"])]
    return f"| {' | '.join(cells)} |"


def geometric_means(rows: list[Row]) -> dict[str, float]:
    """Of the ratios to the best peer, for each suite and for all."""
    ratios: dict[str, list[float]] = {}
    for row in rows:
        if row.get("ratio"):
            ratios.setdefault(row["suite"], []).append(row["ratio"])
    if len(ratios) > 1:
        ratios["all"] = [ratio for suite in ratios.values() for ratio in suite]
    return {suite: statistics.geometric_mean(values) for suite, values in ratios.items()}


def footing(results: Results) -> str:
    means = ", ".join(f"{suite} **{mean:.2f}×**" for suite, mean in results["geometric_means"].items())
    return f"\nGeometric mean of the ratios to the best peer: {means or 'none'}."


def draw_chart(results: Results, path: Path) -> None:
    """One bar for each model, coloured by suite, against a line for the best peer."""
    import matplotlib
    from matplotlib.figure import Figure

    rows = [row for row in results["models"] if row.get("ratio")]
    suites = list(dict.fromkeys(row["suite"] for row in rows))
    rows.sort(key=lambda row: (suites.index(row["suite"]), -row["ratio"]))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tegula", "font.size": 9}):
        figure = Figure(figsize=(8.5, 1.3 + 0.22 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for suite, colour in zip(suites, ["#b5482a", "#33689e", "#5b8a4c", "#777777"], strict=False):
            own = [row for row in rows if row["suite"] == suite]
            label = f"{suite}: geometric mean {results['geometric_means'][suite]:.2f}×"
            bars = axes.barh([row["name"] for row in own], [row["ratio"] for row in own], color=colour, label=label)
            axes.bar_label(bars, fmt="%.2f×", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.margins(x=0.08, y=0.01)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel(f"Tegula's speed over the best of {', '.join(results['peers'])}")
        axes.legend(loc="lower right", frameon=False)
        figure.suptitle(conditions(results))
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


if __name__ == "__main__":
    saved = json.loads(Path(sys.argv[1]).read_text())
    print(heading(saved), *(table_row(saved, row) for row in saved["models"]), footing(saved), sep="\n")
    for chart in sys.argv[2:]:
        draw_chart(saved, Path(chart))
