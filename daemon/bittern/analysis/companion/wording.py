"""A run's states, warnings and figures, in words for people."""

from enum import StrEnum
from typing import Any

from bittern.text import as_line, as_time


class State(StrEnum):
    CLUSTERED = "clustered"
    NO_CLUSTERS = "no clusters"
    TOO_FEW = "too few events"
    IDENTICAL = "identical vectors"
    UNUSABLE = "no usable vectors"


EXPLANATIONS = {
    State.CLUSTERED: "",
    State.NO_CLUSTERS: "the events do not fall into separate groups yet",
    State.TOO_FEW: "clustering needs more sounds that rise above the background",
    State.IDENTICAL: "the events are all the same; check the microphone and the model",
    State.UNUSABLE: "every event's vector is zero or not finite; check the model",
}
CONTROLS = {"aru": "ARU", "site": "site", "hour": "hour", "month": "month"}


def summary_lines(summary: list[dict[str, Any]]) -> list[str]:
    lines = [line for space in summary for line in _space_lines(space)]
    return [as_line(line).replace("\n", " ") for line in lines] or ["No analysis yet."]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(run: dict[str, Any]) -> str:
    found = f"{counted(run['events'], 'event')} in {counted(run['windows'], 'window')}"
    if run["state"] != State.CLUSTERED:
        return f"{run['state']} ({found}): {EXPLANATIONS[run['state']]}"
    return f"{counted(run['clusters'], 'cluster')} from {found}; {run['noise']:,} in no cluster"


def _space_lines(run: dict[str, Any]) -> list[str]:
    metrics, now = run["metrics"], run["now"]
    since = now["events"] - run["events"]
    details = [
        f"analysed {as_time(run['time'])}"
        + (f"; {counted(since, 'event')} since" if since > 0 else "")
        + (f"; {counted(now['new_sounds'], 'new sound')}" if now["new_sounds"] else ""),
        _figures(metrics, {"silhouette": "silhouette", "intra_cosine": "intra-cluster cosine"}),
    ]
    if ami := _figures(metrics.get("ami", {}), CONTROLS):
        details.append(f"AMI against {ami}")
    if metrics.get("v_measure") is not None:
        details.append(
            f"on {counted(metrics['labelled'], 'labelled event')}: "
            f"V-measure {metrics['v_measure']:.2f}"
        )
    if probe := metrics.get("probe"):
        details.append(
            f"probe accuracy {probe['accuracy']:.2f}, "
            f"against {probe['majority_baseline']:.2f} for always giving the commonest label"
        )
    if found := metrics.get("detection"):
        details.append(
            f"in {counted(found['recordings'], 'annotated recording')}: "
            f"{found['calls_found']:,} of {counted(found['calls'], 'call')} found, "
            f"{found['false_per_hour']:.1f} false events an hour"
        )
    details += [f"Warning: {warning['text']}" for warning in run["warnings"]]
    title = f"{run['encoder']} (space {run['space']}): {headline(run)}"
    return [title, *(f"  {line}" for line in details if line)]


def _figures(values: dict[str, Any], names: dict[str, str]) -> str:
    known = ((name, values.get(key)) for key, name in names.items())
    return ", ".join(f"{name} {value:.2f}" for name, value in known if value is not None)
