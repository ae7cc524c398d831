"""Draws a stretch of each simulated trace: the pods above, and how long jobs waited below."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from scaling.simulation import Result, Simulation
from scaling.traces import HOUR, MINUTE

COLOURS = ("#0072b2", "#d55e00", "#999999")
STRETCHES = {
    "scheduled burst": (15 * MINUTE, 25 * MINUTE),
    "unannounced burst": (15 * MINUTE, 25 * MINUTE),
    "daily wave": (8 * HOUR, 9 * HOUR),
    "trickle": (HOUR, 2 * HOUR),
    "long and short": (HOUR, 2 * HOUR),
}


def draw(
    outcomes: Mapping[str, Mapping[str, tuple[Result, Simulation]]], path: Path, *, caption: str
) -> None:
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    figure.suptitle(f"Simulation, not a measurement ({caption})")
    rows = figure.subplots(2, len(outcomes), sharex="col", sharey="row")
    for pods, waits, (trace, by_scaler) in zip(*rows, outcomes.items(), strict=True):
        start, end = STRETCHES[trace]
        minutes = [(second - start) / MINUTE for second in range(start, end)]
        for order, (colour, (scaler, (_, simulation))) in enumerate(
            zip(COLOURS, by_scaler.items(), strict=True)
        ):
            longest = [0.0] * (end - start)
            for job, wait in simulation.waits.items():
                if 0 <= (second := int(simulation.jobs[job].due) - start) < len(longest):
                    longest[second] = max(longest[second], wait)
            style = {"color": colour, "linewidth": 1.2, "zorder": 5 - order}
            pods.plot(minutes, simulation.pods_each_second[start:end], label=scaler, **style)
            waits.plot(minutes, longest, **style)
        pods.set_title(trace)
        waits.set_xlabel("minutes")
    rows[0][0].set_ylabel("pods")
    rows[0][0].locator_params(axis="y", integer=True)
    rows[1][0].set_ylabel("wait of jobs due then (s)")
    rows[1][0].set_yscale("symlog", linthresh=10)
    rows[1][0].set_yticks([0, 5, 10, 30, 100, 300], labels=["0", "5", "10", "30", "100", "300"])
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
