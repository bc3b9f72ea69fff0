"""What the labelled documents show of each field, as `ernie auto` would find it."""

from collections.abc import Sequence

from ernie.tasks import Example
from ernie.tasks.fields.schema import FieldSurvey, survey_fields, why_unusable
from tokenization.errors import InputError


def survey(examples: Sequence[Example]) -> tuple[list[FieldSurvey], list[str]]:
    """Also the fields that are taken as text, since nothing settles whether 03/04/2025 is in March or in April."""
    try:
        return survey_fields(examples, None, None, None), []
    except InputError:
        if len(names := list(examples[0].label)) == 1:
            return survey_fields(examples, _as_text(names), None, None), names
    each = [survey([one._replace(label={name: one.label[name]}) for one in examples]) for name in names]
    return [own for [own], _ in each], [name for _, as_text in each for name in as_text]


def learnable_fields(examples: Sequence[Example]) -> tuple[list[str], str | None]:
    """Those of which some value is stated in its document, or that are choices; and their --field_types."""
    surveys, as_text = survey(examples)
    names = [one.field.name for one in surveys if not why_unusable(one)]
    return names, _as_text([name for name in as_text if name in names])


def _as_text(names: Sequence[str]) -> str | None:
    """The flag is split at commas, and finds a column also by a full-width one."""
    return ",".join(f"{name.replace(',', '，')}=text" for name in names) or None
