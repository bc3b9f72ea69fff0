"""Megatron-BERT (Shoeybi et al., 2019): BERT with its norms before attention and feed-forward."""

from ernie.models.families.bert import LAYER, MODEL, bert_names
from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable

_MODULES = {
    rf"{LAYER}attention\.ln": r"encoder.layers.\1.attention_norm",
    rf"{LAYER}ln": r"encoder.layers.\1.output_norm",
    rf"{MODEL}encoder\.ln": "encoder.final_norm",
}


class MegatronBert(Family):
    name = "megatron_bert"
    title = "Megatron-BERT"
    model_types = ("megatron-bert",)

    def settings(self, raw: Json, common: Json) -> Json:
        return {"pre_norm": True, "embedding_norm": False, "type_vocab_size": raw.get("type_vocab_size", 2)}

    def names(self, layout: str, raw: Json) -> NameTable | None:
        return bert_names(raw, _MODULES) if layout == "huggingface" else None
