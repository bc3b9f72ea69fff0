"""A model's answer -> the results that fill a project's controls, and a score to sort its tasks by."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from ernie.inference.serving.label_studio.config import Config, Control, Option, Shown
from ernie.inference.serving.label_studio.matching import loose, match
from ernie.tasks import Prediction
from ernie.tasks.token_labelling.tags import entities_in
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError

Result = dict[str, Any]  # what one control holds for a task, or one span
Filled = tuple[list[Result], float | None]  # and the score, if the model gives a probability


class Form(ABC):
    """The controls of one labelling config that one model can fill. It refuses a config that has none."""

    shown: Shown  # the text that they label
    missing: Sequence[str] = ()  # the model's labels that the config has no place for

    @abstractmethod
    def __init__(self, config: Config, task: Any, label_column: str) -> None: ...

    @abstractmethod
    def fill(self, answer: Prediction) -> Filled: ...


class OneChoice(Form):
    tags: tuple[str, ...] = ("choices", "taxonomy", "rating")

    def __init__(self, config: Config, task: Any, label_column: str) -> None:
        hierarchy = getattr(task, "hierarchy", None)
        paths = {name: hierarchy.parts(name) if hierarchy else name.split("##") for name in task.labels}
        matches = {one: match(paths, one.options) for one in config.controls if one.tag in self.tags}

        def fit(control: Control) -> tuple[bool, int]:
            return any(one.predicted_values for one in matches[control].values()), len(matches[control])

        if not (fitting := [control for control, found in matches.items() if found]):
            raise _no_label_fits("<Choices> or <Taxonomy>", "Choice", task.labels)
        best = max(map(fit, fitting))
        remedy = 'Mark a <Choice> of the right one with predicted_values="ITS LABEL"'
        # A revealed control and the one that reveals it are no rivals where they offer the same options.
        rivals = {frozenset(matches[one].items()): one for one in fitting if fit(one) == best}
        control = _only(list(rivals.values()), label_column, remedy)
        self.options, self.shown = matches[control], control.shown
        self.missing = [name for name in task.labels if name not in self.options]

    def fill(self, answer: Prediction) -> Filled:
        if (option := self.options.get(answer["label"])) is None:
            return [], 0.0  # the next likeliest label is not the model's answer
        chances = (chance for name, chance in answer["probabilities"].items() if self.options.get(name) is option)
        return _choices([option]), min(sum(chances), 1.0)


class SeveralChoices(OneChoice):
    tags = ("choices", "taxonomy")

    def __init__(self, config: Config, task: Any, label_column: str) -> None:
        super().__init__(config, task, label_column)
        for option in self.options.values():
            _check_multiple(option.control)

    def fill(self, answer: Prediction) -> Filled:
        given, chances = set(answer["labels"]), answer["probabilities"]
        score = min(chances[name] if name in given else 1 - chances[name] for name in self.options)
        return _choices(self.options[name] for name in answer["labels"] if name in self.options), score


class Number(Form):
    def __init__(self, config: Config, task: Any, label_column: str) -> None:
        if not (fitting := [one for one in config.controls if one.tag in ("number", "rating")]):
            raise InputError("The labelling config has no <Number> or <Rating> for a <Text>. Add one.")
        self.control = _only(fitting, label_column, "Name the right one as the column that the model learnt from")
        self.shown, bounds = self.control.shown, self.control.attributes
        try:
            self.least, self.most = float(bounds.get("min") or -math.inf), float(bounds.get("max") or math.inf)
        except ValueError:
            raise InputError(f"The min or max of {excerpt(self.control.name)} is not a number. Correct it.") from None

    def fill(self, answer: Prediction) -> Filled:
        if self.control.tag == "rating":
            return [_result(self.control, min(max(round(answer["value"]), 1), len(self.control.options)))], None
        return [_result(self.control, min(max(float(f"{answer['value']:.6g}"), self.least), self.most))], None


class Entities(Form):
    def __init__(self, config: Config, task: Any, label_column: str) -> None:
        names = list(dict.fromkeys(label for _, _, label in entities_in(task.tags)))
        self.options = _span_options(config, names)
        if not self.options:
            raise _no_label_fits("<Labels>", "Label", names)
        self.shown = next(iter(self.options.values())).control.shown
        self.missing = [name for name in names if name not in self.options]

    def fill(self, answer: Prediction) -> Filled:
        results = [_span(self.options[one["label"]], one) for one in answer["entities"] if one["label"] in self.options]
        return results, min((one["score"] for one in results), default=None)


class FieldValues(Form):
    """A value is a span whose label is its field. A field of choices fills the control that has the field's name."""

    def __init__(self, config: Config, task: Any, label_column: str) -> None:
        self.spans = _span_options(config, [field.name for field in task.schema if field.type != "choice"])
        named = {loose(one.name): one for one in config.controls if one.tag in OneChoice.tags}
        self.choices: dict[str, dict[str, Option]] = {}
        missing = []
        for field in task.schema:
            if field.type == "choice" and (control := named.get(loose(field.name))):
                values = {value: value.split("##") for value in field.spellings.values()}
                self.choices[field.name] = found = match(values, control.options)
                missing += [f"{field.name}: {value}" for value in values if value not in found]
                if field.several:
                    _check_multiple(control)
            elif field.name not in self.spans:
                missing.append(field.name)
        options = [*self.spans.values(), *(one for found in self.choices.values() for one in found.values())]
        if not options:
            raise _no_label_fits("<Labels>", "Label", [field.name for field in task.schema])
        self.shown, self.missing = options[0].control.shown, missing

    def fill(self, answer: Prediction) -> Filled:
        values = answer["fields"]
        results = [_span(option, one) for name, option in self.spans.items() for one in values[name] if "start" in one]
        for name, options in self.choices.items():
            results += _choices(options[one["value"]] for one in values[name] if one["value"] in options)
        judged = (one for name in (*self.spans, *self.choices) for one in values[name] or [answer["empty"][name]])
        return results, min(one["probability"] for one in judged)


FORMS: dict[str, Callable[[Config, Any, str], Form]] = {
    "classification": OneChoice,
    "multi_label": SeveralChoices,
    "regression": Number,
    "token_labelling": Entities,
    "fields": FieldValues,
}


def _span_options(config: Config, names: Sequence[str]) -> dict[str, Option]:
    """From all the <Labels> of the text that has the most of them. Offsets in HTML are not the model's."""
    by_text: dict[Shown, list[Option]] = {}
    for control in config.controls:
        if control.tag == "labels" and control.shown.tag == "text":
            by_text.setdefault(control.shown, []).extend(control.options)
    paths = {name: [name] for name in names}
    return max((match(paths, options) for options in by_text.values()), key=len, default={})


def _only(controls: list[Control], label_column: str, remedy: str) -> Control:
    """Of controls that fit equally well, the one with the name of the column that the model learnt from."""
    named = [one for one in controls if loose(one.name) == loose(label_column)]
    if len(named or controls) > 1:
        raise InputError(f"The controls {listing([one.name for one in controls])} fit the model alike. {remedy}.")
    return (named or controls)[0]


def _no_label_fits(controls: str, option: str, labels: Sequence[str]) -> InputError:
    return InputError(
        f"The labelling config has no {controls} for a <Text> that lists any of the model's labels: {listing(labels)}. "
        f'Add them, or tie yours to them, as in <{option} value="..." predicted_values="{labels[0]}"/>.'
    )


def _check_multiple(control: Control) -> None:
    if control.tag == "choices" and control.attributes.get("choice") != "multiple":
        raise InputError(f'The model may give several labels. Give {excerpt(control.name)} choice="multiple".')


def _choices(options: Iterable[Option]) -> list[Result]:
    """A result for each control that holds one of the options, or a choice that reveals one."""
    chosen: dict[Control, list[Any]] = {}
    for option in options:
        for control, steps in groupby(option.path, attrgetter("control")):
            path = [step.stored for step in steps]
            if (held := path if control.holds_paths else path[0]) not in chosen.setdefault(control, []):
                chosen[control].append(held)
    return [_result(control, int(own[0]) if control.tag == "rating" else own) for control, own in chosen.items()]


def _span(option: Option, found: Prediction) -> Result:
    """Label Studio's editor counts code points, and CR LF as two, just as Python does."""
    place = {key: found[key] for key in ("start", "end", "text")}
    return _result(option.control, [option.stored], **place) | {"score": found["probability"]}


def _result(control: Control, held: object, **place: object) -> Result:
    names = {"from_name": control.name, "to_name": control.shown.name, "type": control.tag}
    return names | {"value": place | {control.tag: held}}
