"""The findings of `drift` and `eval --against` in sentences, for the log and for the page of --report."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ernie.linear.comparison import MIN_DOCUMENTS, Verdict
from ernie.monitoring.options import ComparisonOptions, DriftOptions
from ernie.report.page import write_page
from reader.tables.table import listing

if TYPE_CHECKING:
    from ernie.monitoring.against import ModelComparison
    from ernie.monitoring.drift import Drift

log = logging.getLogger(__name__)

WEAK_LIMIT = 0.12  # so far above the expected share, a file of which a fifth is new may pass
_VERDICTS = {
    "better": "The new model is better",
    "worse": "The new model is worse",
    "unclear": "These documents cannot tell the two models apart",
}


def announce_comparison(found: ModelComparison, options: ComparisonOptions) -> None:
    result, kinds = found.result, f"{found.kind}s"
    findings = [Verdict(result["verdict"] == "worse", _lead_in_words(result, result["metric"]))]
    for side in ("new", "old"):
        if names := result.get(f"only_{side}"):
            findings.append(Verdict(side == "old", f"Only the {side} model has these {kinds}: {listing(names)}."))
    if shared := result.get("shared"):
        text = _lead_in_words(shared, result["metric"])
        findings.append(
            Verdict(shared["verdict"] == "worse", f"On the {kinds} that both have, {text[0].lower()}{text[1:]}")
        )
    if worse := [name for name, own in result["labels"].items() if own["verdict"] == "worse"]:
        findings.append(Verdict(True, f"The new model is worse on these {kinds}: {listing(worse)}."))
    if errors := found.root_mean_square_errors:
        text = f"A correlation ignores offset and scale. The rmse is {errors[0]:.4g} against {errors[1]:.4g}."
        findings.append(Verdict(errors[0] > errors[1] and result["verdict"] == "better", text))
    _announce(findings, "comparison.html", options, result=result, kind=found.kind)


def _lead_in_words(scored: dict[str, Any], metric: str) -> str:
    lead, count = scored["lead"], scored["independent_documents"]
    opening = _VERDICTS[scored["verdict"]]
    if count < MIN_DOCUMENTS:
        opening = f"A verdict needs {MIN_DOCUMENTS} independent documents, and the file has {count}"
    return (
        f"{opening}: {metric} {scored['new']:.3f} against {scored['old']:.3f}, a lead of {lead['value']:+.3f} "
        f"(95% interval {lead['low']:+.3f} to {lead['high']:+.3f})."
    )


def announce_drift(found: Drift, options: DriftOptions) -> None:
    result, tested = found.result, found.result["independent"]
    drifted, limit = result["drifted"], tested["limit"]
    opening = "The documents have drifted" if drifted else "There is no sign of drift"
    text = (
        f"{opening}: {tested['out_of_scope']:.1%} of {tested['documents']:,} independent documents are out of scope. "
        f"About {result['expected']:.1%} is expected, and up to {limit:.1%} can be chance."
    )
    findings = [Verdict(drifted, text + " Label some of them, and train again." * drifted)]
    if not drifted and result["out_of_scope"] > max(limit, tested["out_of_scope"]):
        text = f"With near-duplicates, {result['out_of_scope']:.1%} of all the documents are out of scope."
        findings.append(Verdict(True, f"{text} See the themes."))
    if not drifted and limit > result["expected"] + WEAK_LIMIT:
        text = "Only a large change would show, because the file or the model's training set has few documents."
        findings.append(Verdict(True, text))
    if moved := [name for name, own in result["labels"].items() if own["moved"]]:
        findings.append(Verdict(False, f"The shares of these labels have moved: {listing(moved)}."))
    _announce(findings, "drift.html", options, result=result, themes=found.themes)


def _announce(findings: list[Verdict], template: str, options: ComparisonOptions | DriftOptions, **values: Any) -> None:
    for warns, text in findings:
        log.log(logging.WARNING if warns else logging.INFO, "%s", text)
    if options.report:
        write_page(template, Path(options.report), findings=findings, options=options, **values)
        log.info("The report is in %s.", options.report)
