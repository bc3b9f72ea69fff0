"""Which option of a labelling config stands for each of a model's labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ernie.inference.serving.label_studio.config import Option, listed
from reader.tables.cells import label_text

_JOINT = re.compile(r"(?<=[^\s_\-/>#|])[\s_\-/>#|]+(?=[^\s_\-/>#|])")  # only between words: -1 is not 1


def loose(*names: str) -> str:
    """The same for "Sci/Tech", "sci_tech" and the path from "Sci" to "Tech"."""
    return _JOINT.sub(" ", unicodedata.normalize("NFKC", " ".join(map(label_text, names))).casefold())


def match(paths: Mapping[str, Sequence[str]], options: Sequence[Option]) -> dict[str, Option]:
    """`paths` has each label's names from the top. A label is left out if no option fits it, or several do."""
    found = {name: one for one in options for name in listed(one.predicted_values) if name in paths}

    def pair_up(label_key: Callable[[str], str], option_keys: Callable[[Option], Iterable[str]]) -> None:
        """Among the labels and options that are still free, those that share a key with each other alone."""
        taken = set(found.values())
        by_key = _by_key([one for one in options if one not in taken], option_keys)
        keys = {label: label_key(label) for label in paths if label not in found}
        counts = Counter(keys.values())
        found.update({label: by_key[key][0] for label, key in keys.items() if len(by_key[key]) == counts[key] == 1})

    pair_up(str, lambda one: ["##".join(step.stored for step in one.path)])  # as a model learns it from an export
    pair_up(str, lambda one: ["##".join(step.value for step in one.path)])
    pair_up(lambda label: loose(*paths[label]), _whole_paths)
    # The config stops above the label's level. This comes first, since "Billing > Other" is no plain "Other".
    above = _by_key(options, _whole_paths)
    for label, names in paths.items():
        for depth in range(len(names) - 1, 0, -1):
            if len(fitting := above[loose(*names[:depth])]) == 1:
                found.setdefault(label, fitting[0])
    # One side has paths, and the other only their last names.
    pair_up(lambda label: loose(paths[label][-1]), lambda one: [] if one.parent else _whole_paths(one))
    pair_up(lambda label: loose(*paths[label]), lambda one: [loose(one.value), loose(one.stored)])
    return {label: one for label, one in found.items() if one.can_be_chosen}


def _whole_paths(option: Option) -> list[str]:
    return [loose(*(step.value for step in option.path)), loose(*(step.stored for step in option.path))]


def _by_key(options: Iterable[Option], keys_of: Callable[[Option], Iterable[str]]) -> dict[str, list[Option]]:
    by_key = defaultdict(list)
    for option in options:
        for key in set(keys_of(option)):
            by_key[key].append(option)
    return by_key
