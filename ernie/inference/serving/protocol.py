"""A request's bytes -> the model's predictions -> the answer's bytes."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.batching import ClientLeft
from ernie.tasks import Prediction
from reader.tables.table import excerpt
from tokenization.errors import InputError

MOST_DEPTH = 32
INPUTS = ("texts", "rows")  # a question has exactly one of them
_EXAMPLE: dict[str, Any] = {"texts": ["a whole document", "another"]}
_TOO_DEEP = f"The body is nested more than {MOST_DEPTH} deep."

Shape = TypeVar("Shape", bound=BaseModel)


class Question(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        json_schema_extra={"examples": [_EXAMPLE], "oneOf": [{"required": [name]} for name in INPUTS]},
    )

    texts: list[Any] = Field(
        [], description="Texts, two-item lists for pairs, or the objects that the model's task takes."
    )
    explain: bool = Field(False, description="Add each predicted label's passages, and each segment's score.")
    top_k: int | None = Field(None, ge=1, description="Keep only this many labels, likeliest first.")
    rows: list[dict[str, Any]] = Field([], description="In place of `texts`: for each document, its cells by column.")

    @property
    def documents(self) -> list[Any]:
        return self.rows or self.texts


class Predictions(BaseModel):
    predictions: list[dict[str, Any]] = Field(
        description="One for each text, in order. Its `id` is its position, or its file's name."
    )


class Refusal(BaseModel):
    detail: str


def respond(
    predictor: BasePredictor,
    body: bytes,
    max_texts: int,
    count: Callable[[int], object] = int,
    left: threading.Event | None = None,
    observe: Callable[[list[Prediction]], object] = len,
) -> bytes:
    """`count` is told how many documents were answered, and `observe` their answers.

    Once `left` is set, the work ends with ClientLeft.
    """
    question = _question_in(body)
    if len(question.documents) > max_texts:
        kind = "rows" if question.rows else "texts"
        raise HTTPException(413, f"There are more than {max_texts:,} {kind}. Send fewer, or raise --max_texts.")
    return reply(predictor, question, count, left, observe=observe)


def reply(
    predictor: BasePredictor,
    question: Question,
    count: Callable[[int], object],
    left: threading.Event | None,
    ids: Sequence[str] = (),
    observe: Callable[[list[Prediction]], object] = len,
) -> bytes:
    predictions = answers_to(predictor, question, count, left, ids, observe)
    return json.dumps({"predictions": predictions}, ensure_ascii=False).encode()


def answers_to(
    predictor: BasePredictor,
    question: Question,
    count: Callable[[int], object],
    left: threading.Event | None,
    ids: Sequence[str] = (),
    observe: Callable[[list[Prediction]], object] = len,
) -> list[Prediction]:
    """Texts that came from files have `ids`. Others are known by their positions."""
    try:
        if left is None:
            predictions = predictor.predict(question.documents, explain=question.explain, top_k=question.top_k)
            predictions = [one | {"id": ids[at]} for at, one in enumerate(predictions)] if ids else predictions
        else:
            predictions = list(_answers_while_wanted(predictor, question, left, ids))
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    count(len(predictions))
    observe(predictions)
    return predictions


def _answers_while_wanted(
    predictor: BasePredictor, question: Question, left: threading.Event, ids: Sequence[str]
) -> Iterator[Prediction]:
    """A stream reads a chunk of documents at a time, so this also stops word models, which have no engine to stop."""
    examples = [predictor.example_of(item, index) for index, item in enumerate(question.documents)]
    if ids:
        examples = [example._replace(id=name, place=name) for example, name in zip(examples, ids, strict=True)]
    answers = predictor.stream(examples, explain=question.explain, top_k=question.top_k)
    while not left.is_set():
        if (answer := next(answers, None)) is None:
            return
        yield answer
    raise ClientLeft


def _question_in(body: bytes) -> Question:
    remedy = f"Send UTF-8 JSON such as {json.dumps(_EXAMPLE)}."
    content = object_in(body, remedy)
    question = validated(Question, content, remedy)
    if sum(name in content for name in INPUTS) != 1:
        raise HTTPException(422, f"The body needs exactly one of `texts` and `rows`. {remedy}")
    return question


def object_in(body: bytes, remedy: str) -> dict[str, Any]:
    try:
        content = json.loads(body, parse_constant=_refuse_constant)
    except RecursionError:
        raise HTTPException(400, _TOO_DEEP) from None
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON ({error}). {remedy}") from None
    _check_depth_and_unicode(content)
    if not isinstance(content, dict):
        raise HTTPException(422, f"The body is not a JSON object. {remedy}")
    return content


def validated(shape: type[Shape], content: dict[str, Any], remedy: str) -> Shape:
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(422, f"{excerpt(str(first['loc'][0]))}: {first['msg']}. {remedy}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def _check_depth_and_unicode(content: Any) -> None:
    level = [content]
    for _ in range(MOST_DEPTH + 1):
        try:
            "".join(value for value in level if isinstance(value, str)).encode()
        except UnicodeEncodeError:
            raise HTTPException(422, "A string holds half of a surrogate pair. Send valid Unicode.") from None
        inner: list[Any] = []
        for value in level:
            if isinstance(value, list | dict):
                inner += value if isinstance(value, list) else [*value, *value.values()]
        if not (level := inner):
            return
    raise HTTPException(400, _TOO_DEEP)
