"""MPNet (Song et al., 2020): RoBERTa's embeddings, and a learned score for each bucket of distances."""

from typing import ClassVar

from ernie.models.families.bert import LAYER, MODEL, PROJECTIONS, bert_names, drop_position_rows
from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable
from ernie.weights.tensor_files import Tensors

UNUSED_POSITIONS = 2
_MODULES = {
    rf"{MODEL}encoder\.relative_attention_bias": "encoder.relative_bias",
    **{
        rf"{LAYER}attention\.attn\.{theirs}": rf"encoder.layers.\1.{ours}"
        for theirs, ours in (PROJECTIONS | {"o": "output"}).items()
    },
    rf"{LAYER}attention\.LayerNorm": r"encoder.layers.\1.attention_norm",
}


class MPNet(Family):
    name = "mpnet"
    title = "MPNet"
    model_types = ("mpnet",)
    fixed: ClassVar = {"relative_attention_num_buckets": 32}  # transformers uses 32, whatever this says
    no_memory = "its scores for distances were learnt within one segment"

    def settings(self, raw: Json, common: Json) -> Json:
        positions = common["max_position_embeddings"] - UNUSED_POSITIONS
        return {"max_position_embeddings": positions, "type_vocab_size": 0, "relative_buckets": 32}

    def names(self, layout: str, raw: Json) -> NameTable | None:
        return bert_names(raw, _MODULES) if layout == "huggingface" else None

    def convert(self, tensors: Tensors, layout: str, raw: Json) -> None:
        drop_position_rows(tensors, UNUSED_POSITIONS)
