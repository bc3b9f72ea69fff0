"""The order in which a page's words are read, from where they stand."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

CHINESE = re.compile("[\u3000-\u303f\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
MIN_COLUMN_LINES = 3
MAX_GUTTERS = 8  # how many places are tried for the space between two columns
MIN_GUTTER_SPACES = 2.4  # justified typewriting has double spaces, which may line up by chance
# Distances are in heights of a line.
MIN_GUTTER = 0.7
MAX_PARAGRAPH_GAP = 2.5
MAX_INDENT = 4


class Word(NamedTuple):
    """A word and its box, on a page that is turned so that its text is upright. `top` is less than `bottom`."""

    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top


Line = list[Word]  # never empty


def is_gutter(before: Word, after: Word) -> bool:
    return after.left - before.right > MIN_GUTTER * after.height


def has_gutter(line: Line) -> bool:
    spaces = _spaces(line)
    stands_out = len(spaces) < 4 or max(spaces) > MIN_GUTTER_SPACES * min(spaces)
    return stands_out and any(is_gutter(*pair) for pair in pairwise(line))


def _spaces(line: Line) -> list[float]:
    return [after.left - before.right for before, after in pairwise(line)]


def in_columns(lines: list[Line]) -> list[Line]:
    """Puts columns of prose that alternate line by line one after the other. Tables keep their rows."""
    for gutter in _gutters(lines):
        lines = [line for block in _blocks(lines, gutter) for line in _by_column(block, gutter)]
    return lines


def _gutters(lines: list[Line]) -> list[float]:
    """Places, from left to right, just after which a line or a part of one often starts."""
    margin = min((line[0].left for line in lines), default=0)
    starts = [line[0] for line in lines] + [b for line in lines for a, b in pairwise(line) if is_gutter(a, b)]
    starts = [word for word in starts if 0 < MAX_INDENT * word.height < word.left - margin]
    if not starts:
        return []
    step = median(word.height for word in starts) / 4
    places = Counter(round(word.left / step) for word in starts).most_common(MAX_GUTTERS)
    return sorted((place - 1.5) * step for place, count in places if count > 1)


def _blocks(lines: list[Line], gutter: float) -> Iterator[list[Line]]:
    """Runs of lines, which end at a jump up or far down, and at a line that crosses the gutter, such as a title."""
    block: list[Line] = []
    for line in lines:
        left, right = _halves(line, gutter)
        crosses = bool(left and (left[-1].right > gutter or (right and not is_gutter(left[-1], right[0]))))
        if block and (crosses or not _follows(block[-1][0], line[0])):
            yield block
            block = []
        if crosses:
            yield [line]
        else:
            block.append(line)
    yield block


def _follows(above: Word, word: Word) -> bool:
    return above.top - 1.5 * word.height < word.top < above.bottom + MAX_PARAGRAPH_GAP * word.height


def split_at_returns(line: Line) -> list[Line]:
    """PDFium runs lines together if they overlap in height, as those of staggered columns do."""
    returns = [
        index
        for index, (before, word) in enumerate(pairwise(line), 1)
        if word.right < before.left and abs(word.top - before.top) > word.height / 4
    ]
    return [line[start:end] for start, end in pairwise([0, *returns, len(line)])]


def _halves(line: Line, gutter: float) -> tuple[Line, Line]:
    return [word for word in line if word.left < gutter], [word for word in line if word.left >= gutter]


def _by_column(block: list[Line], gutter: float) -> list[Line]:
    parts = [(side, half) for line in block for side, half in enumerate(_halves(line, gutter)) if half]
    left, right = ([half for side, half in parts if side == wanted] for wanted in (0, 1))
    shorter = min(len(left), len(right))
    # A table whose cells are drawn one by one changes sides less often, and is in order already.
    alternates = sum(one[0] != other[0] for one, other in pairwise(parts)) > 1.5 * shorter
    if shorter < MIN_COLUMN_LINES or not alternates or not _are_apart(left, right) or not _is_prose(left):
        return block
    return left + right if _is_prose(right) or _is_prose(_first_column(right)) else block


def _first_column(lines: list[Line]) -> list[Line]:
    """Of what may be several."""
    edge, column = min(line[0].left for line in lines), []
    for line in lines:
        if line[0].left <= edge + MAX_INDENT * line[0].height:
            ends = (index for index, pair in enumerate(pairwise(line), 1) if is_gutter(*pair))
            column.append(line[: next(ends, None)])
    return column


def _are_apart(left: list[Line], right: list[Line]) -> bool:
    """Whether the band between them is clearly wider than a space. Chinese has too few spaces to compare with."""
    band = min(line[0].left for line in right) - max(line[-1].right for line in left)
    spaces = [space for line in left + right for space in _spaces(line)]
    return len(spaces) < len(left + right) or band > MIN_GUTTER_SPACES * median(spaces)


def _is_prose(column: list[Line]) -> bool:
    """Whether most lines are several words, fill the column, and run on into the next. Those of a table do not."""
    width = max(line[-1].right for line in column) - min(line[0].left for line in column)
    running_on = 0
    for line, following in pairwise(column):
        text = "".join(word.text for word in line)
        if len(CHINESE.findall(text)) >= 10:
            continues = bool(re.search("[，,。、；]", text + following[0].text)) and not text.endswith(("。", "；"))
        else:
            continues = len(line) >= 3 and (following[0].text[0].islower() or (text.isupper() and len(line) >= 6))
        is_full = line[-1].right - line[0].left > 0.7 * width
        running_on += continues and is_full and sum(map(str.isalpha, text)) > 0.7 * len(text)
    return running_on >= max(2, 0.4 * len(column))


def with_values(lines: list[Line], values: Sequence[Word]) -> list[Line]:
    """Puts each of a form's values into the line of its prompt, which is beside it or above it."""
    filled = [list(line) for line in lines]
    unprompted: list[Line] = []
    for value in sorted(values, key=lambda value: (value.top, value.left)):
        places = [(*place, index) for index, line in enumerate(lines) if (place := _place_in(line, value))]
        if not places:
            unprompted.append([value])
            continue
        _, edge, index = min(places)
        # It follows the words that start before the edge, and the values that were put after them.
        position = max((at + 1 for at, word in enumerate(filled[index]) if word.left < edge), default=0)
        filled[index].insert(position, value)
    return unprompted + filled


def _place_in(line: Line, value: Word) -> tuple[float, float] | None:
    """How far the line is from the value, and the left edge up to which its words would come before the value."""
    first = line[0]
    across = min(max(word.left - value.right, value.left - word.right, 0) for word in line)
    middle = (first.top + first.bottom) / 2
    if value.top <= middle <= value.bottom:
        # A prompt may stand far to the left of its box. A tall box belongs to the first line beside it.
        return min(across / 4, first.height) + across / 100 + (middle - value.top) / 4, value.left + first.height / 2
    if middle < value.top:
        return value.top - middle + across, value.right
    return None
