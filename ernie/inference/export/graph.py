"""A model as one static graph on padded arrays, for any batch B and width W, traced from the layers that train."""

from pathlib import Path

import paddle
from paddle import Tensor, nn
from paddle.static import InputSpec

from ernie.models.families import family_of
from ernie.models.nn.encoder import StepCache
from ernie.models.nn.model import Model
from ernie.models.nn.packing import Packed, pack_padded


class Graph(nn.Layer):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.config = model.spec.config
        remembers = self.config.memory_len > 0
        family = family_of(self.config)
        used = {  # a graph may not have an input that it ignores
            "type_ids": family.shapes(self.config).get("token_types.weight", (0,))[0] > 1,
            "memory": remembers,
            "positions_read": remembers and family.masks_unread_memory,
        }
        self.inputs = [
            "token_ids",
            "mask",
            *model.spec.task.head_input_names,
            *(name for name in used if used[name]),
        ]
        self.outputs: list[str] = []  # known once it is traced
        with paddle.no_grad():  # these depend on the weights alone, so the graph stores them
            cache = model.encoder.step_cache().layers
        self.cache = nn.LayerList(nn.ParameterList(list(map(self._constant, layer))) for layer in cache)

    def _constant(self, table: Tensor) -> Tensor:
        return self.create_parameter(table.shape, default_initializer=nn.initializer.Assign(table.numpy()))

    def forward(self, given: dict[str, Tensor]) -> list[Tensor]:
        memory = paddle.unbind(given["memory"]) if self.config.memory_len else None
        cache = StepCache(self.model.encoder.words.weight, [tuple(layer) for layer in self.cache])
        outputs, memory = self.model.forward(self._pack(given), memory, cache)
        if memory:
            outputs["next_memory"] = paddle.stack(memory)
        self.outputs = list(outputs)
        return list(outputs.values())

    def _pack(self, given: dict[str, Tensor]) -> Packed:
        mask, spec = given["mask"], self.model.spec
        types, read = given.get("type_ids", 0 * mask), given.get("positions_read")
        packed = pack_padded(given["token_ids"], mask, types, spec.reading.cls_last, self.config.memory_len, True, read)
        packed.extra.update({name: given[name] for name in spec.task.head_input_names})
        return packed

    def save(self, prefix: Path) -> None:
        config = self.config
        shapes = {
            "memory": ([config.num_hidden_layers, None, config.memory_len, config.hidden_size], "float32"),
            "positions_read": ([None], "int64"),
        }
        specs = {name: InputSpec(*shapes.get(name, ([None, None], "int64")), name) for name in self.inputs}
        self.eval()
        paddle.jit.save(paddle.jit.to_static(self, input_spec=[specs], full_graph=True), str(prefix))
