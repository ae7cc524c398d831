"""Runs the operator's scaling and a model of KEDA on the same traces."""

from pathlib import Path

import click

from scaling import keda, picture
from scaling.ours import Operator
from scaling.simulation import Result, Simulation
from scaling.traces import Trace, all_traces


def compare(trace: Trace, pod_start_seconds: float) -> dict[str, tuple[Result, Simulation]]:
    def run(model: keda.Keda | None) -> tuple[Result, Simulation]:
        simulation = Simulation(trace, pod_start_seconds=pod_start_seconds)
        return simulation.run(model or Operator(simulation)), simulation

    return {
        "rq-delayed": run(None),
        "KEDA, defaults": run(keda.Keda()),
        "KEDA, tuned": min(map(run, keda.tunings()), key=lambda outcome: outcome[0]),
    }


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--pod-start", default=10.0, show_default=True, help="Seconds until a new pod claims jobs.")
@click.option("--picture", "picture_path", type=click.Path(path_type=Path), help="Draw the result here.")
def main(seed: int, pod_start: float, picture_path: Path | None) -> None:
    """Compare the operator's scaling with a model of KEDA, in simulation."""
    click.echo("| Trace | Scaler | p99 wait (s) | Pod-seconds | Interrupted jobs | Replica changes |")
    click.echo("| --- | --- | ---: | ---: | ---: | ---: |")
    outcomes = {}
    for trace in all_traces(seed):
        outcomes[trace.name] = compare(trace, pod_start)
        for scaler, (result, _) in outcomes[trace.name].items():
            click.echo(
                f"| {trace.name} | {scaler} | {result.p99_wait:,.1f} | {result.pod_seconds:,.0f} "
                f"| {result.interrupted:,} | {result.replica_changes:,} |"
            )
    if picture_path:
        picture.draw(outcomes, picture_path, caption=f"seed {seed}, pods start in {pod_start:g} s")


if __name__ == "__main__":
    main()
