"""DistilBERT (Sanh et al., 2019): BERT without token types, and with a ReLU in its classifier."""

from typing import ClassVar

from ernie.models.families.bert import MODEL, PROJECTIONS, bert_names
from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable

_LAYER = rf"{MODEL}transformer\.layer\.(\d+)\."
_MODULES = {
    **{rf"{_LAYER}attention\.{theirs}_lin": rf"encoder.layers.\1.{ours}" for theirs, ours in PROJECTIONS.items()},
    rf"{_LAYER}attention\.out_lin": r"encoder.layers.\1.output",
    rf"{_LAYER}sa_layer_norm": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}ffn\.lin1": r"encoder.layers.\1.expand",
    rf"{_LAYER}ffn\.lin2": r"encoder.layers.\1.contract",
    rf"{_LAYER}output_layer_norm": r"encoder.layers.\1.output_norm",
    "pre_classifier": "head.pooler",
    "vocab_transform": "head.masked_lm.transform",
    "vocab_layer_norm": "head.masked_lm.norm",
}
_DECODER = {r"vocab_projector\.weight": "head.masked_lm.decoder", r"vocab_projector\.bias": "head.masked_lm.bias"}


class DistilBert(Family):
    name = "distilbert"
    title = "DistilBERT"
    model_types = ("distilbert",)
    spellings: ClassVar = {
        "dim": "hidden_size",
        "hidden_dim": "intermediate_size",
        "n_layers": "num_hidden_layers",
        "n_heads": "num_attention_heads",
        "activation": "hidden_act",
        "dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
    }

    def settings(self, raw: Json, common: Json) -> Json:
        return {"type_vocab_size": 0, "pooler_act": "relu"}

    def names(self, layout: str, raw: Json) -> NameTable | None:
        return bert_names(raw, _MODULES, _DECODER) if layout == "huggingface" else None
