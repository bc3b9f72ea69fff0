"""T5's encoder (Raffel et al., 2020): RMS norms, no biases, and positions only as scores for buckets of distances."""

from typing import ClassVar

from ernie.models.families.bert import PROJECTIONS
from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable, modules

_ATTENTION = r"(?:transformer\.)?encoder\.block\.(\d+)\.layer\.0\."
_MLP = r"(?:transformer\.)?encoder\.block\.(\d+)\.layer\.1\."
_MODULES = {
    r"(?:transformer\.)?(?:shared|encoder\.embed_tokens)": "encoder.words",
    rf"{_ATTENTION}SelfAttention\.relative_attention_bias": "encoder.relative_bias",
    **{
        rf"{_ATTENTION}SelfAttention\.{theirs}": rf"encoder.layers.\1.{ours}"
        for theirs, ours in (PROJECTIONS | {"o": "output"}).items()
    },
    rf"{_ATTENTION}layer_norm": r"encoder.layers.\1.attention_norm",
    rf"{_MLP}DenseReluDense\.wi_0": r"encoder.layers.\1.gate",
    rf"{_MLP}DenseReluDense\.wi(?:_1)?": r"encoder.layers.\1.expand",
    rf"{_MLP}DenseReluDense\.wo": r"encoder.layers.\1.contract",
    rf"{_MLP}layer_norm": r"encoder.layers.\1.output_norm",
    r"(?:transformer\.)?encoder\.final_layer_norm": "encoder.final_norm",
}


class T5(Family):
    name = "t5"
    title = "T5's encoder"
    model_types = ("t5", "mt5")
    spellings: ClassVar = {
        "d_model": "hidden_size",
        "d_ff": "intermediate_size",
        "num_layers": "num_hidden_layers",
        "num_heads": "num_attention_heads",
        "n_positions": "max_position_embeddings",
        "layer_norm_epsilon": "layer_norm_eps",
        "dropout_rate": "hidden_dropout_prob",
    }
    assumed: ClassVar = {"max_position_embeddings": 512, "layer_norm_eps": 1e-6}
    has_cls = False
    largest_product = 107_000  # flan-t5-small's
    no_memory = "its scores for distances were learnt within one segment"

    def settings(self, raw: Json, common: Json) -> Json:
        kind = raw.get("feed_forward_proj", "gated-gelu" if raw["model_type"] == "mt5" else "relu")
        return {
            "hidden_act": "gelu_tanh" if kind == "gated-gelu" else kind.removeprefix("gated-"),
            "gated": kind.startswith("gated-"),
            "attention_head_size": raw.get("d_kv", 0),
            "relative_buckets": raw.get("relative_attention_num_buckets", 32),
            "relative_max_distance": raw.get("relative_attention_max_distance", 128),
            "type_vocab_size": 0,
            **dict.fromkeys(("pre_norm", "rms_norm"), True),
            **dict.fromkeys(("absolute_positions", "embedding_norm", "scale_scores"), False),
            **dict.fromkeys(("norm_bias", "attention_bias", "mlp_bias"), False),
        }

    def names(self, layout: str, raw: Json) -> NameTable | None:
        table = NameTable(
            renamed=modules(_MODULES),
            set_aside={r"(transformer\.)?(decoder|lm_head|classification_head)\..*": "decoder"},
            encoder_like=r"(\w+\.)?encoder\..*",
        )
        return table if layout == "huggingface" else None
