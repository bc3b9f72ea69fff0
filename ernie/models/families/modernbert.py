"""ModernBERT (Warner et al., 2024): pre-norm, rotary positions, a gated feed-forward, and mostly local attention."""

from typing import ClassVar

import numpy as np

from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable, modules
from ernie.weights.tensor_files import Tensors

_MODEL = r"(?:model\.)?"
_LAYER = rf"{_MODEL}layers\.(\d+)\."
_MODULES = {
    rf"{_MODEL}embeddings\.tok_embeddings": "encoder.words",
    rf"{_MODEL}embeddings\.norm": "encoder.embedding_norm",
    rf"{_LAYER}attn_norm": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}attn\.Wqkv": r"encoder.layers.\1.query",  # with the key and the value, until `convert` parts them
    rf"{_LAYER}attn\.Wo": r"encoder.layers.\1.output",
    rf"{_LAYER}mlp_norm": r"encoder.layers.\1.output_norm",
    rf"{_LAYER}mlp\.Wi": r"encoder.layers.\1.gate",
    rf"{_LAYER}mlp\.Wo": r"encoder.layers.\1.contract",
    rf"{_MODEL}final_norm": "encoder.final_norm",
}
_FUSED = {".query.": (".query.", ".key.", ".value."), ".gate.": (".gate.", ".expand.")}
_MASKED_LM = modules({r"head\.dense": "head.masked_lm.transform", r"head\.norm": "head.masked_lm.norm"}) | {
    r"decoder\.weight": "head.masked_lm.decoder",
    r"decoder\.bias": "head.masked_lm.bias",
}


class ModernBert(Family):
    name = "modernbert"
    title = "ModernBERT"
    model_types = ("modernbert",)
    spellings: ClassVar = {
        "hidden_activation": "hidden_act",
        "norm_eps": "layer_norm_eps",
        "mlp_dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
    }
    assumed: ClassVar = {"layer_norm_eps": 1e-5}
    largest_product = 42_000  # ModernBERT-base's
    no_memory = "its rotary positions start afresh in each segment, which may be 8,192 long"

    def settings(self, raw: Json, common: Json) -> Json:
        kinds, ropes = raw.get("layer_types"), raw.get("rope_parameters", {})
        every = raw.get("global_attn_every_n_layers", 3)
        if kinds:
            every = [*kinds, "full_attention"].index("full_attention", 1)
            if [kind == "full_attention" for kind in kinds] != [n % every == 0 for n in range(len(kinds))]:
                raise ValueError("layer_types must have global attention at even intervals, from the first layer on")
        if any(rope.get("rope_type", "default") != "default" for rope in ropes.values()):
            raise ValueError("only the default rope_type is implemented")
        theta = ropes.get("full_attention", {}).get("rope_theta", raw.get("global_rope_theta", 160000.0))
        local_theta = ropes.get("sliding_attention", {}).get("rope_theta", raw.get("local_rope_theta", 10000.0))
        return {
            **{name: raw.get(name, False) for name in ("norm_bias", "attention_bias", "mlp_bias")},
            "type_vocab_size": 0,
            "absolute_positions": False,
            "rope_theta": theta,
            "local_rope_theta": local_theta,
            "local_window": raw.get("local_attention", 128) // 2,
            "global_every": every,
            "pre_norm": True,
            "gated": True,
        }

    def names(self, layout: str, raw: Json) -> NameTable | None:
        fills_masks = "ForMaskedLM" in str(raw.get("architectures"))
        table = NameTable(
            renamed=modules(_MODULES) | _MASKED_LM,
            set_aside={} if fills_masks else {r"(head|classifier)\..*": "a task head that is not implemented"},
            encoder_like=r"(\w+\.)?(embeddings|layers)\..*",
        )
        return table if layout == "huggingface" else None

    def convert(self, tensors: Tensors, layout: str, raw: Json) -> None:
        for fused, parts in _FUSED.items():
            for name in [name for name in tensors if fused in name]:
                pieces = np.array_split(tensors[name], len(parts), axis=-1)
                tensors |= {name.replace(fused, part): piece for part, piece in zip(parts, pieces, strict=True)}
        if (weight := tensors.get("head.masked_lm.norm.weight")) is not None:  # our head always has biases
            for part in ("transform", "norm"):
                tensors.setdefault(f"head.masked_lm.{part}.bias", np.zeros_like(weight))
