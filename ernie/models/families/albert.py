"""ALBERT (Lan et al., 2020): narrow embeddings, and layers that share their weights."""

from typing import ClassVar

from ernie.models.families.bert import MODEL, bert_names
from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable

_LAYER = rf"{MODEL}encoder\.albert_layer_groups\.(\d+)\.albert_layers\.0\."
_MODULES = {
    rf"{MODEL}encoder\.embedding_hidden_mapping_in": "encoder.projection",
    rf"{_LAYER}attention\.(query|key|value)": r"encoder.layers.\1.\2",
    rf"{_LAYER}attention\.dense": r"encoder.layers.\1.output",
    rf"{_LAYER}attention\.LayerNorm": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}ffn": r"encoder.layers.\1.expand",
    rf"{_LAYER}ffn_output": r"encoder.layers.\1.contract",
    rf"{_LAYER}full_layer_layer_norm": r"encoder.layers.\1.output_norm",
}


class Albert(Family):
    name = "albert"
    title = "ALBERT"
    model_types = ("albert",)
    fixed: ClassVar = {"inner_group_num": 1}

    def settings(self, raw: Json, common: Json) -> Json:
        return {
            "embedding_size": raw.get("embedding_size", 128),
            "layer_groups": raw.get("num_hidden_groups", 1),
            "type_vocab_size": raw.get("type_vocab_size", 2),
        }

    def names(self, layout: str, raw: Json) -> NameTable | None:
        return bert_names(raw, _MODULES) if layout == "huggingface" else None
