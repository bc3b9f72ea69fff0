"""Every released import path and name that has since moved or been renamed, and the import hook that serves them.

It lives in the lowest package, which `reader` and `ernie` both import, and names the others only in strings.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any

_LOADING, _NN = "ernie.models.loading", "ernie.models.nn"

# A released module -> the modules where its names are now, if it no longer has them itself.
MOVED: dict[str, list[str]] = {
    "ernie.blueprint": ["ernie.tasks.spec"],
    "ernie.checking": ["ernie.analysis"],
    **{
        f"ernie.checking.{name}": [f"ernie.analysis.{name}"]
        for name in ("baseline", "lengths", "options", "printing", "problems", "report", "sample", "survey")
    },
    "ernie.config": ["ernie.models.config", "ernie.models.families"],
    "ernie.encoders": ["ernie.models", f"{_NN}.bert", f"{_NN}.ernie_doc"],
    "ernie.encoders.base": [f"{_NN}.encoder"],
    "ernie.encoders.ernie": [f"{_NN}.bert"],
    "ernie.encoders.ernie_doc": [f"{_NN}.ernie_doc"],
    "ernie.encoders.ops": [f"{_NN}.layers"],
    "ernie.encoders.packing": [f"{_NN}.packing"],
    "ernie.logs": ["ernie.runtime.logs"],
    "ernie.network": [f"{_NN}.model"],
    "ernie.options": [f"ernie.options.{name}" for name in ("base", "common", "training", "inference")],
    "ernie.report.intervals": [],
    "ernie.tasks": [],
    "ernie.tasks.base": [],
    "ernie.tasks.literals": ["reader.tables.literals"],
    "ernie.tasks.multi_label": ["ernie.tasks.multi_label.task"],
    "ernie.tasks.token_labelling.reading": ["ernie.tasks.token_labelling.conll"],
    "ernie.threads": ["ernie.runtime.threads"],
    "ernie.training.progress": [],
    "ernie.training.recipe": ["ernie.training.hyperparameters"],
    "ernie.weights": [_LOADING],
    "ernie.weights.checks": [f"{_LOADING}.checks"],
    "ernie.weights.configuration": [
        f"{_LOADING}.configuration",
        "ernie.weights.json_files",
        "ernie.models.families.bert",
    ],
    "ernie.weights.fitting": [f"{_LOADING}.fitting"],
    "ernie.weights.folder": [f"{_LOADING}.folder", "ernie.weights.json_files"],
    "ernie.weights.huggingface": [f"{_LOADING}.layouts"],
    "ernie.weights.loading": [f"{_LOADING}.pretrained"],
    "ernie.weights.original": [f"{_LOADING}.layouts", "ernie.models.families.ernie_doc"],
    "ernie.weights.paddlenlp": [f"{_LOADING}.layouts"],
    "ernie.weights.records": [f"{_LOADING}.records"],
    "ernie.weights.vocabularies": [f"{_LOADING}.vocabularies"],
    "ernie.workload": ["ernie.tasks.collator"],
    "reader.segments": [],
}

# In any of those modules.
RENAMED = {
    "Answer": "Prediction",
    "Blueprint": "ModelSpec",
    "Dense": "Linear",
    "Ernie": "BertEncoder",
    "ErnieDoc": "ErnieDocEncoder",
    "ErnieLayer": "BertLayer",
    "Journal": "EventLog",
    "Layer": "TransformerLayer",
    "Network": "Model",
    "Occasion": "Context",
    "Reading": "SegmentConfig",
    "Recipe": "Hyperparameters",
    "Scored": "Output",
    "Table": "Embedding",
    "Tables": "StepCache",
    "Verdict": "Result",
    "Workload": "Collator",
    "build_encoder": "from_config",
    "draw_up": "resolve",
    "read": "read_foreign",
    "recipe_for": "hyperparameters_for",
}


def _get(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _family(name: str) -> Any:
    return _get("ernie.models", "FAMILIES")[name]


def _worker_count(config: Any, on_cpu: bool) -> int:
    return _get("ernie.runtime.threads", "worker_count")(config.hidden_size, on_cpu)


def _call_encoder(self: Any, *arguments: Any, **named: Any) -> Any:
    """An encoder used to be called with what `encode` takes."""
    if arguments and isinstance(arguments[0], _get(f"{_NN}.packing", "Packed")):
        return self.encode(*arguments, **named)
    return _get("paddle.nn", "Layer").__call__(self, *arguments, **named)


# Names whose signature has changed as well, and constants that nothing uses now.
ADAPTED: dict[str, Any] = {
    "ernie.checking.baseline.MOST_FEATURES": 200_000,
    "ernie.checking.baseline.MOST_WEIGHTS": 400_000,
    "ernie.checking.baseline.WORK_PER_TOKEN": 50,
    "ernie.report.intervals.Z": 1.959964,
    "ernie.tasks.base.Passage": lambda tokens, target=None, weight=1.0: _get("ernie.tasks.base", "Document")(
        None, tokens, None, target, weight
    ),
    "ernie.threads.worker_count": _worker_count,
    "ernie.weights.fitting.fit_to_tensors": lambda config, tensors, place: _family(config.architecture).fit(
        config, tensors
    ),
    "ernie.weights.huggingface.name_table": lambda raw_config: _family("ernie").names("huggingface", raw_config),
    "ernie.weights.paddlenlp.name_table": lambda raw_config: _family("ernie").names("paddlenlp", raw_config),
    "ernie.weights.paddlenlp.zero_padding_row": lambda tensors, raw_config: _family("ernie").convert(
        tensors, "paddlenlp", raw_config
    ),
}

# A class, by its present module and name -> its released attributes: the present name, or a method.
ATTRIBUTES: dict[str, dict[str, dict[str, str | Callable[..., Any]]]] = {
    "ernie.inference.paddle_engine": {"PaddleEngine": {"network": "model"}},
    "ernie.inference.predictor": {"Predictor": {"blueprint": "spec"}},
    f"{_NN}.encoder": {
        "Encoder": {
            "__call__": _call_encoder,
            "tables": "step_cache",
            "layer_tables": "layer_cache",
            "depths": lambda self: _get(f"{_NN}.tuning", "depths")(self),
            "idle_parameters": lambda self: [value for value in self.parameters() if value.stop_gradient],
        },
        "TransformerLayer": {"expand": "up", "contract": "down"},
    },
    f"{_NN}.model": {"Model": {"blueprint": "spec", "twin": "replica"}},
    "ernie.tasks.base": {"Readout": {"passages": "inputs"}, "Output": {"passage": "part"}},
    "ernie.tasks.collator": {"Collator": {"passages": "inputs"}},
    "ernie.tasks.head": {"Head": {"passage_loss": "document_loss", "passage_outputs": "document_outputs"}},
}


def _look_up(module: ModuleType, name: str) -> Any:
    if adapted := ADAPTED.get(f"{module.__name__}.{name}"):
        return adapted
    if f"{module.__name__}.{name}" in MOVED:
        return import_module(f"{module.__name__}.{name}")
    if not name.startswith("__"):
        for home in (module, *map(import_module, MOVED[module.__name__])):
            for present in (name, RENAMED.get(name)):
                if present in vars(home):
                    return vars(home)[present]
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


class _Importer(Loader):
    """Adds the released names to a module as it is loaded. One that no longer exists has nothing but those."""

    def __init__(self, loader: Any = None) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:  # such as get_source, for tracebacks
        return getattr(self._loader, name)

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in MOVED and name not in ATTRIBUTES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, cls(), is_package=any(old.startswith(f"{name}.") for old in MOVED))
        spec.loader = cls(spec.loader)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._loader:
            self._loader.exec_module(module)
        if module.__name__ in MOVED:
            vars(module)["__getattr__"] = partial(_look_up, module)
        for owner, attributes in ATTRIBUTES.get(module.__name__, {}).items():
            for old, new in attributes.items():
                setattr(getattr(module, owner), old, property(attrgetter(new)) if isinstance(new, str) else new)


def install() -> None:
    sys.meta_path.insert(0, _Importer)
