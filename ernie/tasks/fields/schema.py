"""Works out each field's type and conventions from the sheet and its documents, and lists the values not found."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ernie.tasks.base import Example
from ernie.tasks.fields.field import CURRENCIES, TYPES, Field, as_stated, comma_items, has_text, mentions_in_cell
from ernie.tasks.fields.mentions import FINDERS, Value
from ernie.tasks.fields.text import FieldText, text_key
from reader.tables.columns import column_key
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError, suggest

log = logging.getLogger(__name__)

SAMPLE = 200  # filled cells of a column, that its type is inferred from
MIN_TYPED_SHARE = 0.8  # of the values must be of a type for the field to have it
MAX_CHOICES = 30
MIN_LIST_SHARE = 0.2  # of the cells must be lists with commas for commas to count as separators
MIN_SEVERAL_SHARE = 0.03  # of the filled cells must have several values for the field to get several
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "是", "否", "有"}


class Cell(NamedTuple):
    place: str
    content: str | list[str]
    text: FieldText


class FieldSurvey(NamedTuple):
    """A field, and how much of it the documents state."""

    field: Field
    filled: int  # rows
    values: int
    missing: list[tuple[str, str]]  # the place and the spelling of each value that its document lacks
    mistyped: list[tuple[str, str]]  # the same, of each that is not of the field's type

    @property
    def found_share(self) -> float | None:
        return None if self.field.type == "choice" else 1 - len(self.missing) / max(self.values, 1)


def survey_fields(
    examples: Sequence[Example], types: str | None, date_order: str | None, separator: str | None
) -> list[FieldSurvey]:
    """`types` is --field_types."""
    names, texts, surveys = list(examples[0].label), [FieldText(example.text) for example in examples], []
    given = _given_types(types, names)
    for name in names:
        cells = [
            Cell(one.place, one.label[name], text) for one, text in zip(examples, texts, strict=True) if one.label[name]
        ]
        field = Field(name, given.get(name, "text"), separator=separator)
        if cells and name not in given:
            field = replace(field, type=_infer_type(field, cells, texts))
        surveys.append(_survey(_with_conventions(field, cells, date_order), cells))
    return surveys


def usable_fields(surveys: Sequence[FieldSurvey], types: str | None, lenient: bool) -> list[Field]:
    """Refuses a field that cannot be learnt, and reports the values that cannot. `lenient` is --skip_bad_rows."""
    given = _given_types(types, [survey.field.name for survey in surveys])
    for survey in surveys:
        if refusal := why_unusable(survey):
            raise InputError(refusal)
        if survey.mistyped and survey.field.name in given and not lenient:
            (place, item), field = survey.mistyped[0], survey.field
            raise InputError(
                f"{place}: {excerpt(item)} in column {excerpt(field.name)} is not a {field.type}, as --field_types "
                "says. Correct it, or pass --skip_bad_rows true to read such values as plain text."
            )
    for survey in surveys:
        field, name = survey.field, excerpt(survey.field.name)
        found = "" if survey.found_share is None else f", {survey.found_share:.1%} of them found in their documents"
        log.info("Field %s: %s, %s values%s.", name, field.type, f"{survey.values:,}", found)
        for cases, cause in (
            (survey.mistyped, f"are not a {field.type}, and are read as plain text"),
            (survey.missing, "were not found in their documents, so they cannot be learnt from, and count as missed"),
        ):
            if cases:
                log.warning(
                    "Field %s: %d value(s) %s. The first is %s at %s; `ernie check --task fields` lists them.",
                    name, len(cases), cause, excerpt(cases[0][1]), cases[0][0],
                )  # fmt: skip
    return [survey.field for survey in surveys]


def why_unusable(survey: FieldSurvey) -> str | None:
    name = survey.field.name
    if not survey.values:
        return f"Column {excerpt(name)} is empty in every row. Fill some in, or name the fields with --label_column."
    if survey.found_share == 0:
        place, item = survey.missing[0]
        return (
            f"{place}: no value of column {excerpt(name)} occurs in its document, such as {excerpt(item)} here. "
            f"If it is a judgement, give --field_types {name}=choice; otherwise name the fields without it, with "
            "--label_column."
        )
    return None


def _given_types(flag: str | None, names: Sequence[str]) -> dict[str, str]:
    given = {}
    for part in flag.split(",") if flag else ():
        name, _, kind = (side.strip() for side in part.rpartition("="))
        if kind.lower() not in TYPES:
            raise InputError(f"--field_types {part}: write NAME=TYPE, where the type is one of {', '.join(TYPES)}.")
        if not (matches := [own for own in names if column_key(own) == column_key(name)]):
            raise InputError(f"--field_types {part}: the fields are {listing(names)}.{suggest(name, names)}")
        given[matches[0]] = kind.lower()
    return given


def _items(field: Field, cell: Cell) -> list[Value]:
    return replace(field, type="text").values(cell.content, cell.text.text)


def _infer_type(field: Field, cells: Sequence[Cell], texts: Sequence[FieldText]) -> str:
    """The first type that the cells can have, unless the documents state far more of them as another."""
    sample, trials = cells[:: 1 + len(cells) // SAMPLE], {}
    items = [value.shown for cell in sample for value in _items(field, cell)]
    if len(items) < len(sample) / 2:  # marks without letters or digits, such as ticks
        return "choice"
    for kind in (*FINDERS, "text"):
        typed = sum(kind == "text" or bool(mentions_in_cell(kind, item)) for item in items)
        if typed >= MIN_TYPED_SHARE * len(items) and not (kind == "number" and _are_codes(items)):
            trial = _with_conventions(replace(field, type=kind), sample, None, strict=False)
            trials[kind] = trial, _survey(trial, sample).found_share or 0.0
    best = max(share for _, share in trials.values())
    kind = next(kind for kind, (_, share) in trials.items() if share >= 0.8 * best and (best or kind == "text"))
    return "choice" if _is_choice(*trials[kind], sample, texts) else kind


def _are_codes(items: Sequence[str]) -> bool:
    """Such as account numbers, which must keep their zeros, and INV-1042. Amounts with Chinese units keep those too."""
    return sum(map(_is_code, items)) > 0.1 * len(items)


def _is_code(item: str) -> bool:
    if re.search(r"^[0#]\d|^\d{10,}$|^\+[\d ]{8,}$|[万亿元]", item):
        return True
    letters = re.findall(r"[A-Z]{2,}(?![A-Z$])", item)
    is_whole_number = bool(mentions_in_cell("number", item)) and not re.search(r"\d[.,]\d", item)
    return is_whole_number and any(own not in CURRENCIES for own in letters)


def _is_choice(field: Field, found_share: float, cells: Sequence[Cell], texts: Sequence[FieldText]) -> bool:
    """Few values that recur, and that their own documents state hardly more often than the others do."""
    values = [field.values(cell.content, cell.text.text) for cell in cells]
    distinct = {value.key: value for own in values for value in own}
    if distinct.keys() <= _YES_OR_NO:
        return True
    if len(distinct) > min(MAX_CHOICES, len(cells) / 2) or field.type == "date":
        return False
    others = [
        bool(field.locate(value, cell.text))
        for cell, own in zip(cells[:50], values, strict=False)
        for value in distinct.values()
        if value.key not in {one.key for one in own}
    ]
    is_rating = field.type == "number" and all(len(key) == 1 for key in distinct)  # its digits are everywhere
    chance = sum(others) / len(others) if others else 0.0
    return found_share < 0.5 or (found_share < chance + 0.2 and (found_share < 0.9 or is_rating))


def _with_conventions(field: Field, cells: Sequence[Cell], date_order: str | None, strict: bool = True) -> Field:
    """With `strict`, an order of day and month that nothing settles is refused."""
    if field.type in ("text", "choice"):
        return replace(field, splits_at_commas=_lists_with_commas(field, cells))
    in_sheet, in_texts, doubtful = Counter[str](), Counter[str](), None
    certain: dict[str, str] = {}
    for cell in cells:
        mentions = cell.text.mentions(field.type)
        plain = {value for one in mentions if len(set(one.readings.values())) == 1 for value in one.readings.values()}
        for item in _items(field, cell):
            for typed in mentions_in_cell(field.type, item.shown):
                if len(set(typed.readings.values())) > 1:
                    doubtful = doubtful or (cell.place, item.shown)
                    in_sheet.update(name for name, value in typed.readings.items() if value in plain)
                    continue
                in_sheet.update(list(typed.readings))
                if len(typed.readings) == 1:
                    certain.setdefault(next(iter(typed.readings)), item.shown)
                for one in mentions:
                    if shown := [name for name, value in one.readings.items() if value in typed.readings.values()]:
                        in_texts.update(shown)
    sheet = (date_order if field.type == "date" else None) or _winner(in_sheet)
    if field.type == "date" and doubtful and not sheet and strict:
        raise InputError(
            f"{doubtful[0]}: {excerpt(doubtful[1])} in column {excerpt(field.name)} can be read in more than one "
            "order of day and month, and neither the other rows nor the documents settle it. Give --date_order dmy, "
            "mdy or ymd."
        )
    if doubtful and strict:
        _warn_of_guess(field, *doubtful, sheet, certain)
    usual = "point" if field.type == "number" else None
    return replace(field, sheet_convention=sheet or usual, text_convention=_winner(in_texts) or sheet or usual)


def _warn_of_guess(field: Field, place: str, item: str, convention: str | None, certain: dict[str, str]) -> None:
    """`item` has several readings. `certain` has, for some conventions, a value that makes sense under no other."""
    where = f"{place}: {excerpt(item)} in column {excerpt(field.name)}"
    if convention is None and "." in item:
        log.warning("%s is read with a decimal point. If the point marks thousands, write it without one.", where)
    elif convention and (others := [own for name, own in certain.items() if name != convention]):
        way = f"in the order {convention}" if field.type == "date" else f"with a decimal {convention}"
        log.warning("%s is read %s, but %s is written another way. Write them alike.", where, way, excerpt(others[0]))


def _winner(votes: Counter[str]) -> str | None:
    """The convention that fits more cases than any other, and has clearly fewer against it."""
    (name, most), (_, second) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
    return name if most > second else None


def _lists_with_commas(field: Field, cells: Sequence[Cell]) -> bool:
    """Only a sheet that has no plainer way of listing values."""
    if field.separator or any(isinstance(cell.content, list) or re.search("[;；|]", cell.content) for cell in cells):
        return False
    sample = [(str(cell.content), cell.text.text) for cell in cells[:: 1 + len(cells) // SAMPLE]]
    if field.type == "choice":
        parts = Counter(text_key(part) for cell in {cell for cell, _ in sample} for part in re.split("[,，、]", cell))
        return len(parts) < len({text_key(cell) for cell, _ in sample})
    sample = [(as_stated(cell, text), text) for cell, text in sample]
    lists = sum(len(comma_items(cell, text, "text") or ()) > 1 and not has_text(text, cell) for cell, text in sample)
    return lists >= max(MIN_LIST_SHARE * len(sample), 1)


def _survey(field: Field, cells: Sequence[Cell]) -> FieldSurvey:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    counts, missing, mistyped = [], [], []
    for cell in cells:
        counts.append(len(values := field.values(cell.content, cell.text.text)))
        for value in values:
            if field.is_plain_text(value):
                spellings[value.key][value.shown] += 1
                mistyped += [(cell.place, value.shown)] * (field.type in FINDERS)
            elif field.type == "duration":  # by its unit, since the sheet may say 1 year or 12 months as the text does
                spellings[mentions_in_cell("duration", value.shown)[0].readings[""].shown][value.shown] += 1
            if field.type != "choice" and not field.locate(value, cell.text):
                missing.append((cell.place, value.shown))
    field = replace(
        field,
        several=sum(count > 1 for count in counts) > MIN_SEVERAL_SHARE * len(counts),
        has_other_values=bool(set(mistyped) - set(missing)),
        spellings={key: own.most_common(1)[0][0] for key, own in spellings.items()},
    )
    return FieldSurvey(field, len(cells), sum(counts), missing, mistyped)
