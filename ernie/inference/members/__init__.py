"""The trained models that a blend adds up. Each kind is a module, which is imported when a blend has such a member."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ernie.inference.members.base import Batch, Member
from ernie.options import LoadOptions
from ernie.weights.tensor_files import Tensors

# The `kind` that a model folder stores -> its class.
MEMBERS = {
    "words": "ernie.inference.members.words:WordMember",
    "encoder": "ernie.inference.members.encoder:EncoderMember",
    "field_words": "ernie.inference.members.field_words:FieldWordsMember",
    "field_encoder": "ernie.inference.members.field_encoder:FieldEncoderMember",
    "columns": "ernie.inference.members.columns:LinearColumnsMember",
    "column_trees": "ernie.inference.members.columns:ColumnTreesMember",
}

Descriptions = dict[str, dict[str, Any]]  # by the member's name, its `kind` and settings


def save_members(folder: Path, members: Mapping[str, Member]) -> tuple[Descriptions, Tensors]:
    """The caller stores what is returned. A member with files of its own has put them in a subfolder of its name."""
    described, tensors = Descriptions(), Tensors()
    for name, member in members.items():
        settings, own = member.save(folder / name)
        described[name] = {"kind": member.kind, **settings}
        tensors |= {f"{name}/{key}": tensor for key, tensor in own.items()}
    return described, tensors


def load_members(folder: Path, described: Descriptions, tensors: Tensors, options: LoadOptions) -> dict[str, Member]:
    """The inverse of `save_members`."""
    members = {}
    for name, settings in described.items():
        if not name.isidentifier() or settings["kind"] not in MEMBERS:
            raise ValueError(f"no such member as {name!r} of kind {settings['kind']!r}")
        load = resolve_name(MEMBERS[settings["kind"]]).load
        members[name] = load(folder / name, settings, tensors_under(name, tensors), options)
    return members


def tensors_under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(f"{prefix}/"): one for name, one in tensors.items() if name.startswith(f"{prefix}/")}


__all__ = ["MEMBERS", "Batch", "Member", "load_members", "save_members", "tensors_under"]
