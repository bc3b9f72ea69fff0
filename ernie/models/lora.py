"""Low-rank adapters (Hu et al., 2022) as stored tensors. A layer with one computes x @ (weight + SCALE * a @ b)."""

from ernie.weights.tensor_files import Tensors

SCALE = 2.0  # alpha is twice the rank


def is_adapter(name: str) -> bool:
    return name.endswith((".lora_a", ".lora_b"))


def merge_adapters(tensors: Tensors) -> Tensors:
    """The same model as plain weights."""
    merged = {name: tensor for name, tensor in tensors.items() if not is_adapter(name)}
    for layer in (name.removesuffix(".lora_a") for name in tensors if name.endswith(".lora_a")):
        merged[f"{layer}.weight"] = (
            merged[f"{layer}.weight"] + SCALE * tensors[f"{layer}.lora_a"] @ tensors[f"{layer}.lora_b"]
        )
    return merged
