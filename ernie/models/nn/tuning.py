"""Which of an encoder's parameters learn, and how far below the head each sits."""

from ernie.models.nn.encoder import Encoder
from ernie.models.nn.layers import Embedding, stored_parameters
from tokenization.errors import InputError

ADAPTED = ("query", "key", "value", "output", "up", "gate", "down")


def freeze(encoder: Encoder, layers: int) -> None:
    """Fix the embeddings and the lowest layers."""
    order = encoder.config.layer_order
    if layers > len(order):
        raise InputError(f"--freeze_layers {layers}: the encoder has {len(order)} layers. Use that or less, or `all`.")
    if 0 < layers < len(order) and order[layers - 1] == order[layers]:
        bounds = [index for index in range(len(order)) if index == 0 or order[index - 1] != order[index]]
        raise InputError(
            f"--freeze_layers {layers}: that layer shares its weights with the next. "
            f"Use {', '.join(map(str, bounds))} or `all`."
        )
    free = tuple(f"layers.{index}." for index in order[layers:]) + (("final_norm.",) if order[layers:] else ())
    for name, value in encoder.named_parameters():
        value.stop_gradient = value.stop_gradient or not name.startswith(free)


def add_adapters(encoder: Encoder, rank: int) -> None:
    """Fix every weight, and give an adapter to each linear layer of the blocks that were still learning."""
    learning = [layer for layer in encoder.layers if not layer.query.weight.stop_gradient]
    if not learning:
        raise InputError("--lora_rank: every layer is frozen, so none would get an adapter. Lower --freeze_layers.")
    for value in encoder.parameters():
        value.stop_gradient = True
    for linear in filter(None, (getattr(layer, name) for layer in learning for name in ADAPTED)):
        linear.add_adapter(rank)


def depths(encoder: Encoder) -> dict[str, int]:
    """How many levels below the head each learning parameter sits, by its stored name, for layer-wise decay.

    As in the ERNIE-Doc release, the embeddings' norms and the shared biases count as level 0.
    """
    count = len(encoder.layers)
    depth_of = {id(value): count - index for index, layer in enumerate(encoder.layers) for value in layer.parameters()}
    depth_of |= {id(part.weight): count + 1 for part in encoder.children() if isinstance(part, Embedding)}
    learning = {name: value for name, value in stored_parameters(encoder).items() if not value.stop_gradient}
    return {name: depth_of.get(id(value), 0) for name, value in learning.items()}
