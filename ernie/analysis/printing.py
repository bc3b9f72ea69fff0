"""The report as text for a terminal."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from ernie.analysis.options import CheckOptions
from ernie.analysis.problems import KINDS
from reader.feature_cells import leak_warning
from reader.tables import place
from reader.tables.table import excerpt, file_name

MAX_LABELS = 20
METRICS = (
    ("accuracy", "accuracy", "6.1%"),
    ("micro_f1", "micro-F1", "6.1%"),
    ("macro_f1", "macro-F1", "6.1%"),
    ("pearson", "Pearson", "6.3f"),
    ("rmse", "RMSE", ".4g"),
)


def format_report(report: dict[str, Any], flags: dict[str, Any]) -> str:
    lines = [json.dumps(report, ensure_ascii=False)] if CheckOptions.parse(flags).json else _lines(report)
    return "\n".join(map(_escaped, lines))


def _escaped(line: str) -> str:
    """Control characters in the data must not reach the terminal. JSON's escapes suit both forms."""
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in line)


def _lines(report: dict[str, Any]) -> Iterator[str]:
    for file in report["files"]:
        unusable = f", and {_counted(file['bad_rows'], 'unusable row')}" if file["bad_rows"] else ""
        documents = _counted(file["documents"], "pair" if file["pairs"] else "document")
        yield f"{file_name(file['path'])}: {documents}{unusable}"
        if file["documents"]:
            if file["labels"] or not file["labelled"]:  # answers and numbers are not counted
                yield from _label_lines(file["labels"], file["documents"], report["task"] == "classification")
            yield from _field_lines(file.get("fields", {}))
            yield from _token_lines(file["tokens"], report["tokens_estimated"])
        yield from _problem_lines(file["problems"], file["path"])
        yield ""
    if report["baseline"]:
        yield from _baseline_lines(report["baseline"])
        yield ""
        yield from _column_lines(report["baseline"].get("columns", ()))
    for one in report.get("suggestions", ()):
        yield f"Column {excerpt(one['column'])}: {one['reason']}, with --{one['flag']} {shlex.quote(one['column'])}."
    if report["tokens_estimated"]:
        yield "Token counts are an estimate. Give --model to count with its tokenizer."
    total = sum(found["count"] for file in report["files"] for found in file["problems"].values())
    yield f"{_counted(total, 'problem') if total else 'No problems'} found."


def _label_lines(labels: dict[str, int], documents: int, weighable: bool) -> Iterator[str]:
    yield f"  Labels: {len(labels):,}" if labels else "  Labels: none"
    rows = [f"    {count:>9,} {count / documents:>6.1%}  {excerpt(label)}" for label, count in labels.items()]
    if len(rows) > MAX_LABELS:  # the rarest are often typing mistakes
        rows[MAX_LABELS - 5 : -5] = [f"    {'...':>9} {len(rows) - MAX_LABELS:,} more"]
    yield from rows
    if weighable and labels and (ratio := max(labels.values()) / min(labels.values())) >= 10:
        yield f"    The commonest is {ratio:,.0f} times the rarest. Consider --class_weights balanced."


def _field_lines(fields: dict[str, dict[str, Any]]) -> Iterator[str]:
    if fields:
        yield f"  Fields: {len(fields):,}"
        yield f"    {'type':<18} {'rows':>7} {'values':>7} {'found':>7}  name"
    for name, own in fields.items():
        kind, found = own["type"] + ", several" * own["several"], "" if own["found"] is None else f"{own['found']:.1%}"
        yield f"    {kind:<18} {own['filled']:>7,} {own['values']:>7,} {found:>7}  {excerpt(name)}"


def _token_lines(tokens: dict[str, Any], estimated: bool) -> Iterator[str]:
    yield (
        f"  Tokens{' (estimated)' * estimated}: {tokens['total']:,}; shortest {tokens['shortest']:,}, "
        f"median {tokens['median']:,}, 90% up to {tokens['p90']:,}, longest {tokens['longest']:,}"
    )
    if longer := tokens["documents_beyond_512"]:
        yield (
            f"    A 512-token model would cut {_counted(longer, 'document')} "
            f"and never see {tokens['share_beyond_512']:.1%} of the tokens."
        )
    else:
        yield "    Every document fits a 512-token model."


def _problem_lines(problems: dict[str, Any], path: str) -> Iterator[str]:
    for kind, found in problems.items():
        title, remedy = KINDS[kind]
        yield f"  {title}: {found['count']:,}. {remedy}"
        for case in found["first"]:
            where = case.get("place") or (file_name(path) if case["line"] is None else place(path, case["line"]))
            yield f"    {where}: {case['detail']}" if case["detail"] else f"    {where}"
        if unlisted := found["count"] - len(found["first"]):
            yield f"    and {unlisted:,} more"


def _baseline_lines(baseline: dict[str, Any]) -> Iterator[str]:
    if not baseline["scores"]:
        yield from baseline["notes"]
        return
    yield f"Baseline to beat ({baseline['method']})"
    for scores in baseline["scores"]:
        yield f"  {file_name(scores['path'])}, {_counted(scores['documents'], 'document')}"
        constant = "Majority class" if "accuracy" in scores["majority"] else "Constant answer"
        for key, name in (("tfidf", "Tuned TF-IDF"), ("majority", constant)):
            shown = (
                f"{title} {scores[key][metric]:>{form}}" for metric, title, form in METRICS if metric in scores[key]
            )
            yield f"    {name:<18} {'  '.join(shown)}"
        if interval := scores.get("interval"):
            title, form = next(own[1:] for own in METRICS if own[0] == interval["metric"])
            low, high = (format(interval[end], form).strip() for end in ("low", "high"))
            independent = f", from {interval['groups']:,} independent documents" * (
                interval["groups"] < scores["documents"]
            )
            yield f"    The 95% interval of TF-IDF's {title} is {low} to {high}{independent}."
    yield from (f"  {note}" for note in baseline["notes"])


def _column_lines(columns: Sequence[dict[str, Any]]) -> Iterator[str]:
    if helpful := [one for one in columns if one["helps"]]:
        title, form = next(own[1:] for own in METRICS if own[0] == helpful[0]["metric"])
        yield f"Unused columns that would help ({title} out of fold, without and with each)"
        for one in helpful:
            yield f"  {one['without']:>{form}} to {one['with']:>{form}}  {excerpt(one['column'])} ({one['type']})"
        yield f"  Give `ernie auto` --feature_columns {shlex.quote(','.join(one['column'] for one in helpful))}."
        yield ""
    yield from (leak_warning(one["column"]) for one in columns if one["gives_label_away"])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
