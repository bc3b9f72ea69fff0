"""A network as one static graph on padded arrays, for any batch B and width W, traced from the layers that train."""

from pathlib import Path

import paddle
from paddle import Tensor, nn
from paddle.static import InputSpec

from ernie.encoders.base import Tables
from ernie.encoders.packing import MASKED, Block, Packed
from ernie.network import Network


class Graph(nn.Layer):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.config = network.blueprint.config
        plain, remembers = self.config.architecture == "ernie", self.config.memory_len > 0
        used = {  # a graph may not have an input that it ignores
            "type_ids": plain and self.config.type_vocab_size > 1,
            "memory": remembers,
            "positions_read": plain and remembers,
        }
        self.inputs = [
            "token_ids",
            "mask",
            *network.blueprint.task.head_input_names,
            *(name for name in used if used[name]),
        ]
        self.outputs: list[str] = []  # known once it is traced
        with paddle.no_grad():  # these depend on the weights alone, so the graph stores them
            tables = network.encoder.tables().layers
        self.tables = nn.LayerList(nn.ParameterList(list(map(self._constant, layer))) for layer in tables)

    def _constant(self, table: Tensor) -> Tensor:
        return self.create_parameter(table.shape, default_initializer=nn.initializer.Assign(table.numpy()))

    def forward(self, given: dict[str, Tensor]) -> list[Tensor]:
        memory = paddle.unbind(given["memory"]) if self.config.memory_len else None
        tables = Tables(self.network.encoder.words.weight, [tuple(layer) for layer in self.tables])
        outputs, memory = self.network.forward(self._pack(given), memory, tables)
        if memory:
            outputs["next_memory"] = paddle.stack(memory)
        self.outputs = list(outputs)
        return list(outputs.values())

    def _pack(self, given: dict[str, Tensor]) -> Packed:
        """What `packing.pack` makes of a batch that is one block, but computed inside the graph."""
        slots, cls_last = self.config.memory_len, self.network.blueprint.reading.cls_last
        rows, width = paddle.shape(given["mask"])[0].astype("int64"), paddle.shape(given["mask"])[1].astype("int64")
        real = given["mask"].astype("float32")  # [B, W]
        row, column = paddle.arange(rows).unsqueeze(1), paddle.arange(width).unsqueeze(0)
        unfilled = next_memory = None
        if slots:
            slot = paddle.arange(slots).unsqueeze(0)
            if "positions_read" in given:
                unfilled = MASKED * (slots - slot > given["positions_read"].unsqueeze(1)).astype("float32")
            place = given["mask"].sum(1, keepdim=True) + slot  # [B, M], in the old memory followed by the row
            if cls_last:
                place = paddle.concat([place, 0 * row + slots + width - 1], axis=1)
                place = paddle.index_select(place, paddle.to_tensor([*range(slots - 1), slots]), axis=1)
            next_memory = paddle.where(place < slots, row * slots + place, rows * slots + row * width + place - slots)
        own_row = (row == row.reshape([1, -1])).astype("float32").unsqueeze(2)  # [B, B, 1]
        return Packed(
            blocks=[Block(rows, width, width, MASKED * (1 - real), unfilled)],
            token_ids=given["token_ids"].flatten(),
            type_ids=given.get("type_ids", 0 * given["mask"]).flatten(),
            positions=(0 * row + column).flatten(),
            remembers=slots > 0,
            cls_last=cls_last,
            cls_index=(row * width + (width - 1 if cls_last else 0)).flatten(),
            grid_index=row * width + column,
            mean_weights=(own_row * (real / real.sum(1, keepdim=True)).unsqueeze(0)).flatten(1),
            next_memory=None if next_memory is None else next_memory.flatten(),
            extra={name: given[name] for name in self.network.blueprint.task.head_input_names},
        )

    def save(self, prefix: Path) -> None:
        config = self.config
        shapes = {
            "memory": ([config.num_hidden_layers, None, config.memory_len, config.hidden_size], "float32"),
            "positions_read": ([None], "int64"),
        }
        specs = {name: InputSpec(*shapes.get(name, ([None, None], "int64")), name) for name in self.inputs}
        self.eval()
        paddle.jit.save(paddle.jit.to_static(self, input_spec=[specs], full_graph=True), str(prefix))
