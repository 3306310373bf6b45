"""Wording that several of a cell's tables share."""

from harness.analysis.cell import CellAnalysis
from harness.analysis.intervals import Rate
from harness.analysis.sweep import ALWAYS, NEVER
from harness.tables import percent, signed


def level(analysis: CellAnalysis) -> str:
    return f"{100 * (1 - analysis.rules.alpha):g}% interval"


def out_of(rate: Rate) -> str:
    return f"{percent(rate.value)} ({rate.count} of {rate.n})"


def gate_rule(signal: str | None, threshold: float) -> str:
    return {NEVER: "NEVER", ALWAYS: "ALWAYS"}.get(threshold, f"revise where {signal} < {threshold:.6g}")


def gating_verdict(analysis: CellAnalysis) -> str:
    gating, delta = analysis.gating, analysis.rules.delta
    if gating is None:
        return "no confidence signal"
    if gating.inconclusive:
        return f"inconclusive: {gating.inconclusive}"
    if gating.pays:
        return "gating pays"
    if gating.upper_bound is not None and gating.upper_bound < delta:
        return f"gating does not pay: its gain is under {delta:g}"
    return f"gating is not shown to pay: its gain is at most {signed(gating.upper_bound)}"


def probe_verdict(analysis: CellAnalysis) -> str:
    probe = analysis.probe
    if probe is None:
        return "not run"
    if not probe.enough_rows:
        return f"inconclusive: needs {analysis.rules.probe_rows} unparseable initial answers"
    if not probe.faithful:
        return "inconclusive: the fidelity control fails"
    if not (probe.probe_accuracy.count or probe.revision_accuracy.count):
        return "inconclusive: neither recovers an answer"
    return "passes: asking for the answer is enough" if probe.passes else "fails: revision recovers more"
