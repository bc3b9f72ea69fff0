"""Writes a release's public names and their parameters, unless they are recorded already.

PYTHONPATH=RELEASE python tests/stored/make_names.py
"""

import ast
import inspect
import json
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import ernie
from ernie.weights import FORMAT_VERSION

RELEASE = Path(ernie.__file__).parents[1]
TARGET = Path(__file__).resolve().parents[1] / "fixtures" / "stored" / f"format_{FORMAT_VERSION}"


def defined_in(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{one.name}" for one in node.body if isinstance(one, ast.FunctionDef))
        if isinstance(node, ast.Assign | ast.AnnAssign) and " = TypeVar(" not in ast.unparse(node):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (one.id for one in getattr(target, "elts", [target]) if isinstance(one, ast.Name))


def public_names():
    found = {}
    for path in sorted(path for name in ("ernie", "reader", "tokenization") for path in (RELEASE / name).rglob("*.py")):
        module = ".".join(path.relative_to(RELEASE).with_suffix("").parts).removesuffix(".__init__")
        if "._" not in module:
            names = list(defined_in(ast.parse(path.read_text(encoding="utf-8")).body))
            names = import_module(module).__all__ if "__all__" in names else names
            found[module] = " ".join(name for name in names if name not in ("log", "logger") and "._" not in f".{name}")
    return found


def parameters_of(function):
    """As in a definition, without annotations. `name=` has a default."""
    parameters = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else None)
        for one in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))[1:-1].replace("=None", "=").replace(",", "")


def parameters_in(module, names):
    found = {}
    for name in names.split():
        value = attrgetter(name)(import_module(module))
        code = value.__init__ if inspect.isclass(value) and not issubclass(value, tuple) else value
        if callable(value) and getattr(code, "__module__", "").startswith(("ernie", "reader", "tokenization")):
            found[name] = parameters_of(value)
    return found


if __name__ == "__main__":
    if not (TARGET / "names.json").exists():
        (TARGET / "names.json").write_text(json.dumps(public_names(), indent=0) + "\n")
    if not (TARGET / "parameters.json").exists():
        names = json.loads((TARGET / "names.json").read_text())
        found = {module: own for module in names if (own := parameters_in(module, names[module]))}
        (TARGET / "parameters.json").write_text(json.dumps(found, indent=0) + "\n")
