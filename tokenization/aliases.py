"""Every released import path, name and keyword that has since changed, and the import hook that serves them.

It lives in the lowest package, which `reader` and `ernie` both import, and names the others only in strings.
"""

import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any

from tokenization import released_calls
from tokenization.released_calls import renaming

_LOADING, _NN = "ernie.models.loading", "ernie.models.nn"

# A released module -> the modules where its names are now, if it no longer has them itself.
MOVED: dict[str, list[str]] = {
    **{f"ernie.analysis.{name}": [] for name in ("printing", "problems", "sample")},
    "ernie.automl.candidates": ["ernie.automl.stages", "ernie.automl.blending"],
    "ernie.automl.data": [
        f"ernie.automl.{name}" for name in ("sampling", "training_file", "budget", "run", "format_2")
    ],
    "ernie.automl.encoders": ["reader.segments"],
    "ernie.automl.frozen": ["ernie.automl.frozen_pass", "ernie.linear.segment_vectors"],
    "ernie.automl.tuned": ["ernie.automl.learners.tuned", "ernie.automl.tuning_plans", "ernie.automl.fine_tuning"],
    "ernie.automl.words": ["ernie.automl.learners.words", "ernie.automl.learners.passages"],
    "ernie.blueprint": ["ernie.tasks.spec"],
    "ernie.checking": ["ernie.analysis"],
    **{
        f"ernie.checking.{name}": [f"ernie.analysis.{name}"]
        for name in ("baseline", "lengths", "options", "printing", "problems", "report", "sample", "survey")
    },
    "ernie.config": ["ernie.models.config", "ernie.models.families"],
    "ernie.curation.audit": [],
    "ernie.encoders": ["ernie.models", f"{_NN}.bert", f"{_NN}.ernie_doc"],
    "ernie.encoders.base": [f"{_NN}.encoder"],
    "ernie.encoders.ernie": [f"{_NN}.bert"],
    "ernie.encoders.ernie_doc": [f"{_NN}.ernie_doc"],
    "ernie.encoders.ops": [f"{_NN}.layers"],
    "ernie.encoders.packing": [f"{_NN}.packing"],
    "ernie.inference.blend": ["ernie.inference.members.encoder"],
    "ernie.inference.blend_folder": ["ernie.inference.members", "reader.storage"],
    **{f"ernie.linear.{name}": [] for name in ("comparison", "folds", "ridge", "stacking", "tfidf", "vector_heads")},
    "ernie.linear.baseline": ["ernie.tasks.decisions"],
    "ernie.linear.near_copies": ["ernie.splits.minhash"],
    "ernie.linear.terms": ["reader.terms"],
    "ernie.linear.word_learner": ["ernie.automl.learners.passages"],
    "ernie.logs": ["ernie.runtime.logs", "reader.progress"],
    "ernie.runtime.logs": ["reader.progress"],
    "ernie.network": [f"{_NN}.model"],
    "ernie.options": [f"ernie.options.{name}" for name in ("base", "common", "training", "inference")],
    "ernie.report.intervals": [],
    "ernie.tasks": [],
    "ernie.tasks.base": [],
    "ernie.tasks.calibration": [],
    "ernie.tasks.labelling": [],
    "ernie.tasks.literals": ["reader.tables.literals"],
    "ernie.tasks.multi_label": ["ernie.tasks.multi_label.task"],
    "ernie.tasks.token_labelling.reading": ["ernie.tasks.token_labelling.conll"],
    "ernie.threads": ["ernie.runtime.threads"],
    "ernie.training.baselines": [],
    "ernie.training.first_fit": [],
    "ernie.training.progress": [],
    "ernie.training.splitting": ["ernie.splits.released"],
    "ernie.training.recipe": ["ernie.training.hyperparameters"],
    "ernie.weights": [_LOADING],
    "ernie.weights.checks": [f"{_LOADING}.checks"],
    "ernie.weights.configuration": [
        f"{_LOADING}.configuration",
        "ernie.weights.json_files",
        "ernie.models.families.bert",
    ],
    "ernie.weights.downloads": [],
    "ernie.weights.fitting": [f"{_LOADING}.fitting"],
    "ernie.weights.folder": [f"{_LOADING}.folder", "ernie.weights.json_files"],
    "ernie.weights.huggingface": [f"{_LOADING}.layouts"],
    "ernie.weights.loading": [f"{_LOADING}.pretrained"],
    "ernie.weights.original": [f"{_LOADING}.layouts", "ernie.models.families.ernie_doc"],
    "ernie.weights.paddlenlp": [f"{_LOADING}.layouts"],
    "ernie.weights.records": [f"{_LOADING}.records"],
    "ernie.weights.vocabularies": [f"{_LOADING}.vocabularies"],
    "ernie.workload": ["ernie.tasks.collator"],
    "reader.label_cells": [],
    "reader.segments": [],
    "reader.tables.folder": ["reader.documents.formats"],
    "reader.tables.pdf": ["reader.documents.pdf", "reader.documents.pages"],
    "reader.tables.word": ["reader.documents.word"],
}

# In any of those modules. Constants that began with LEAST_ and MOST_ now begin with MIN_ and MAX_.
RENAMED = {
    "Answer": "Prediction",
    "Answered": "TaskAnswers",
    "Blueprint": "ModelSpec",
    "Dense": "Linear",
    "ENOUGH_HELD_OUT": "ENOUGH_SCORED",
    "Ernie": "BertEncoder",
    "ErnieDoc": "ErnieDocEncoder",
    "ErnieLayer": "BertLayer",
    "Findings": "StageResult",
    "Held": "FixedLabels",
    "Journal": "EventLog",
    "Layer": "TransformerLayer",
    "LEAST_DEAR_SHARE": "MIN_EXPENSIVE_SHARE",
    "Learnt": "Fitted",
    "MEMBERS": "BASELINE_VIEWS",
    "Network": "Model",
    "Occasion": "Context",
    "Reading": "SegmentConfig",
    "Recipe": "Hyperparameters",
    "Scored": "Output",
    "Table": "Embedding",
    "Tables": "StepCache",
    "Vectors": "SegmentVectors",
    "Verdict": "Result",
    "Workload": "Collator",
    "build_encoder": "from_config",
    "draw_up": "resolve",
    "members_of_baseline": "baseline_parts",
    "near_copies": "clusters",
    "read": "read_foreign",
    "reading_order": "spread_order",
    "recipe_for": "hyperparameters_for",
    "thresholded": "common_threshold",
}


def _get(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _family(name: str) -> Any:
    return _get("ernie.models", "FAMILIES")[name]


def _worker_count(config: Any, on_cpu: bool) -> int:
    return _get("ernie.runtime.threads", "worker_count")(config.hidden_size, on_cpu)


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
    "ernie.weights.downloads.CONNECT_ATTEMPTS": 2,
    "ernie.weights.downloads.FIRST_PAUSE_SECONDS": 0.5,
    "ernie.weights.fitting.fit_to_tensors": lambda config, tensors, place: _family(config.architecture).fit(
        config, tensors
    ),
    "ernie.weights.huggingface.name_table": lambda raw_config: _family("ernie").names("huggingface", raw_config),
    "ernie.weights.paddlenlp.name_table": lambda raw_config: _family("ernie").names("paddlenlp", raw_config),
    "ernie.weights.paddlenlp.zero_padding_row": lambda tensors, raw_config: _family("ernie").convert(
        tensors, "paddlenlp", raw_config
    ),
    "reader.label_cells.look_like_numbers": lambda labels: (
        len(labels) > 20 and "." in "".join(labels) and all(re.fullmatch(r"-?\d*\.?\d+", one) for one in labels)
    ),
}

# A class, by its present module and name -> its released attributes: the present name, or a method.
ATTRIBUTES: dict[str, dict[str, dict[str, str | Callable[..., Any]]]] = {
    "ernie.inference.paddle_engine": {"PaddleEngine": {"network": "model"}},
    "ernie.inference.predictor": {"Predictor": {"blueprint": "spec"}},
    f"{_NN}.encoder": {
        "Encoder": {
            "tables": "step_cache",
            "layer_tables": "layer_cache",
            "depths": lambda self: _get(f"{_NN}.tuning", "depths")(self),
            "idle_parameters": lambda self: [value for value in self.parameters() if value.stop_gradient],
        },
        "TransformerLayer": {"expand": "up", "contract": "down"},
    },
    f"{_NN}.model": {"Model": {"blueprint": "spec", "twin": "replica"}},
    "ernie.linear.baseline": {"Baseline": {"held_out": "out_of_fold"}},
    "ernie.linear.word_learner": {"Fitted": {"held_out": "out_of_fold"}},
    "ernie.report.split": {"Mistake": {"verdict": "result"}, "Split": {"verdicts": "results"}},
    "ernie.tasks.base": {"Readout": {"passages": "inputs"}, "Output": {"passage": "part"}},
    "ernie.tasks.collator": {"Collator": {"blueprint": "spec", "passages": "inputs"}},
    "ernie.tasks.head": {"Head": {"passage_loss": "document_loss", "passage_outputs": "document_outputs"}},
    "ernie.training.loop": {"Run": {"journal": "event_log", "network": "model", "recipe": "hyperparameters"}},
    "ernie.training.preparation": {"Prepared": {"blueprint": "spec", "recipe": "hyperparameters"}},
}

_SPEC, _MODEL, _CACHE = renaming(blueprint="spec"), renaming(network="model"), renaming(tables="cache")
_HYPERPARAMETERS, _EVENT_LOG = renaming(recipe="hyperparameters"), renaming(journal="event_log")
_RESULTS, _PART = renaming(verdicts="results"), renaming(passage="part")


def _task(name: str, methods: str) -> dict[str, Callable[..., Any]]:
    return {f"{name}.{method}": renaming(passages="inputs", occasion="context") for method in methods.split()}


def _layer(name: str) -> dict[str, Callable[..., Any]]:
    return {name: released_calls.make_layer, f"{name}.attend": released_calls.attend}


# A function, class or method, by its present module and name -> the adapter for its released arguments.
CALLS: dict[str, dict[str, Callable[..., Any]]] = {
    "ernie.inference.export.graph": {"Graph": _MODEL},
    "ernie.inference.loop": {"answer": _SPEC},
    "ernie.inference.paddle_engine": {"PaddleEngine": _MODEL},
    "ernie.inference.predictor": {"Predictor": _SPEC},
    f"{_LOADING}.layouts": {"read_foreign": renaming(folder="path", raw_config="raw")},
    f"{_NN}.bert": _layer("BertLayer"),
    f"{_NN}.encoder": {
        "Encoder.encode": _CACHE,
        "Encoder.forward": released_calls.run_encoder,
        "TransformerLayer.forward": released_calls.run_layer,
        **_layer("TransformerLayer"),
    },
    f"{_NN}.ernie_doc": _layer("ErnieDocLayer"),
    f"{_NN}.model": {"Model": _SPEC, "Model.forward": _CACHE},
    f"{_NN}.packing": {"Packed": released_calls.make_packed},
    "ernie.linear.stacking": {"stack": renaming(held_out="out_of_fold", dear="expensive")},
    "ernie.report.classes": {"Confusions": _RESULTS},
    "ernie.report.split": {"Mistake": renaming(verdict="result"), "Split": _RESULTS},
    "ernie.tasks.base": {
        "Output": _PART,
        "Output._replace": _PART,
        **_task("Readout", "inputs head_inputs decode"),
        **_task("Task", "batch_targets"),
    },
    "ernie.tasks.classification.task": _task("Classification", "inputs batch_targets"),
    "ernie.tasks.collator": {"Collator": _SPEC},
    "ernie.tasks.intent_slot": _task("IntentSlot", "batch_targets decode"),
    "ernie.tasks.multi_label.task": _task("MultiLabel", "batch_targets"),
    "ernie.tasks.multiple_choice": _task("MultipleChoice", "inputs batch_targets decode"),
    "ernie.tasks.pretraining.task": _task("Pretraining", "inputs head_inputs batch_targets decode"),
    "ernie.tasks.punctuation": _task("Punctuation", "batch_targets decode"),
    "ernie.tasks.regression": _task("Regression", "batch_targets"),
    "ernie.tasks.span_qa.task": _task("SpanQA", "inputs batch_targets decode"),
    "ernie.tasks.token_labelling.task": _task("TokenLabelling", "batch_targets decode"),
    "ernie.tasks.whole_text": {"segment_targets": renaming(passages="inputs"), **_task("WholeTextTask", "decode")},
    "ernie.training.checkpoints": {"write_checkpoint": _MODEL, "write_model": _MODEL},
    "ernie.training.dashboards": {"dashboard": _EVENT_LOG},
    "ernie.training.datasets": {"Dataset.describe": _SPEC},
    "ernie.training.evaluation": {"evaluate": _MODEL},
    "ernie.training.gradients": {"Gradients": _MODEL, "Gradients.accumulate": renaming(workload="collator")},
    "ernie.training.hyperparameters": {"learning_settings": _HYPERPARAMETERS},
    "ernie.training.loop": {
        "Run": renaming(journal="event_log", network="model", recipe="hyperparameters"),
        "global_batch": _HYPERPARAMETERS,
    },
    "ernie.training.optimizer": {"Optimizer": _MODEL, "rate_ratios": _MODEL},
    "ernie.training.preparation": {"Prepared": renaming(blueprint="spec", recipe="hyperparameters")},
    "ernie.training.progress": {"Progress": _EVENT_LOG},
    "ernie.training.reporting": {"report_on": released_calls.report_on},
    "ernie.training.run_folder": {"RunFolder.save_checkpoint": _MODEL, "RunFolder.save_model": _MODEL},
}


def _look_up(module: ModuleType, name: str) -> Any:
    if adapted := ADAPTED.get(f"{module.__name__}.{name}"):
        return adapted
    if f"{module.__name__}.{name}" in MOVED:
        return import_module(f"{module.__name__}.{name}")
    if not name.startswith("__"):
        for home in (module, *map(import_module, MOVED[module.__name__])):
            for present in (name, RENAMED.get(name), name.replace("LEAST_", "MIN_").replace("MOST_", "MAX_")):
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
        if name not in MOVED and name not in ATTRIBUTES and name not in CALLS:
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
        for name, adapter in CALLS.get(module.__name__, {}).items():
            released_calls.adapt(module, name, adapter)


def install() -> None:
    sys.meta_path.insert(0, _Importer)
