"""ERNIE-Doc (Ding et al., ACL 2021): relative attention over a segment and the memory of those before it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ernie.models.config import EncoderConfig, Shape
from ernie.models.family import Family
from ernie.weights.english import chinese_vocabulary, english_vocabulary
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable, modules, task_head
from ernie.weights.tensor_files import Tensors
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.models.nn.encoder import Encoder

ENGLISH_WORDS, CHINESE_WORDS = 50265, 28000

_LAYER = r"encoder_layer_(\d+)"
_ATTENTION = rf"{_LAYER}_multi_head_att"
_BIASES = {"w": "content", "r": "position", "t": "task"}
_DENSE = {
    rf"{_ATTENTION}_(query|key|value|task|output)_fc": r"encoder.layers.\1.\2",
    rf"{_ATTENTION}_pos_fc": r"encoder.layers.\1.position",
    rf"{_LAYER}_ffn_fc_0": r"encoder.layers.\1.expand",
    rf"{_LAYER}_ffn_fc_1": r"encoder.layers.\1.contract",
    "pooled_fc": "head.pooler",
    "mask_lm_trans_fc": "head.masked_lm.transform",
    "multi_sent_sorted_fc": "head.reorder",
}
_NORMS = {
    "pre_encoder_emb": "encoder.embedding_norm",
    "pre_encoder_r_pos": "encoder.position_norm",
    "pre_encoder_r_task": "encoder.task_norm",
    rf"{_LAYER}_post_att": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}_post_ffn": r"encoder.layers.\1.output_norm",
    "mask_lm_trans": "head.masked_lm.norm",
}
NAMES = NameTable(
    renamed={
        "word_embedding": "encoder.words.weight",
        "pos_embedding": "encoder.positions.weight",
        "task_embedding": "encoder.tasks.weight",
        **modules(_DENSE, weight=r"\.w_0", bias=r"\.b_0"),
        **modules(_NORMS, weight="_layer_norm_scale", bias="_layer_norm_bias"),
        **{f"{_ATTENTION}_r_{x}_bias": rf"encoder.layers.\1.biases.{ours}" for x, ours in _BIASES.items()},
        **{f"encoder_r_{x}_bias": f"encoder.biases.{ours}" for x, ours in _BIASES.items()},
        **modules({"cls_out": "head.classifier", "cls_mrc_out": "head.span"}, weight="_w", bias="_b"),
        r"mask_lm_out_fc\.w_0": "head.masked_lm.decoder",
        r"mask_lm_out_fc\.b_0": "head.masked_lm.bias",
    },
    set_aside={
        r".*(_moment[12]_\d+|_beta[12]_pow_acc_\d+|\.master)": "optimizer state",
        r"@.*@|.*learning_rate.*|loss_scaling.*|num_(good|bad)_steps.*": "optimizer state",
        r"(.*\.)?tmp_\d+|need_cal_loss": "graph value",
        r"next_sent.*": "next-sentence head",
        "sent_embedding": "unused by ERNIE-Doc",
    },
    encoder_like=r"(pre_|post_)?encoder_.*",
)


_PORT_EMBEDDINGS = r"(?:ernie_doc\.)?embeddings\."
_PORT_LAYER = r"(?:ernie_doc\.)?encoder\.layers\.(\d+)\."
_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "r": "position", "t": "task", "out": "output"}
_PORT_MODULES = {
    rf"{_PORT_EMBEDDINGS}word_emb": "encoder.words",
    rf"{_PORT_EMBEDDINGS}pos_emb": "encoder.positions",
    rf"{_PORT_EMBEDDINGS}token_type_emb": "encoder.tasks",
    rf"{_PORT_EMBEDDINGS}norms\.0": "encoder.embedding_norm",
    rf"{_PORT_EMBEDDINGS}norms\.1": "encoder.position_norm",
    rf"{_PORT_EMBEDDINGS}norms\.2": "encoder.task_norm",
    **{rf"{_PORT_LAYER}attn\.{x}_proj": rf"encoder.layers.\1.{ours}" for x, ours in _PROJECTIONS.items()},
    rf"{_PORT_LAYER}ffn\.linear1": r"encoder.layers.\1.expand",
    rf"{_PORT_LAYER}ffn\.linear2": r"encoder.layers.\1.contract",
    rf"{_PORT_LAYER}norm1": r"encoder.layers.\1.attention_norm",
    rf"{_PORT_LAYER}norm2": r"encoder.layers.\1.output_norm",
    r"(?:ernie_doc\.)?pooler\.dense": "head.pooler",
}
_PORT_BIASES = {rf"{_PORT_LAYER}attn\.r_{x}_bias": rf"encoder.layers.\1.biases.{ours}" for x, ours in _BIASES.items()}


class ErnieDoc(Family):
    name = "ernie_doc"
    title = "ERNIE-Doc"
    model_types = ("ernie_doc",)
    cls_last = True
    masks_unread_memory = False
    pooling = "pooler"  # it is pretrained to sum up a segment
    keeps_release_defaults = True

    def settings(self, raw: Json, common: Json) -> Json:
        length = common["max_position_embeddings"]
        return {
            "task_type_vocab_size": raw.get("task_type_vocab_size", 3),
            "rel_pos_params_sharing": raw.get("rel_pos_params_sharing", False),
            "padded_length": length,
            "position_rows": 2 * length + common["memory_len"],
        }

    def with_memory(self, config: EncoderConfig, memory_len: int, pretrained: bool) -> EncoderConfig:
        rows = 2 * config.padded_length + memory_len
        if pretrained and rows > config.position_rows:
            most = config.position_rows - 2 * config.padded_length
            raise InputError(
                f"--memory_len {memory_len}: these weights know distances for at most {most}. Use that or less."
            )
        return replace(config, memory_len=memory_len, position_rows=max(rows, config.position_rows))

    def with_sharing(self, config: EncoderConfig, shared: bool) -> EncoderConfig:
        return replace(config, rel_pos_params_sharing=shared)

    def as_fine_tuned(self, config: EncoderConfig, max_seq_len: int) -> tuple[EncoderConfig, int | None]:
        """The release's windows are a memory apart, and padded to a length that only the flag tells."""
        padded = replace(config, padded_length=min(max_seq_len, config.max_position_embeddings))
        return padded, config.memory_len or None

    def shapes(self, config: EncoderConfig) -> dict[str, Shape]:
        width, layers = config.hidden_size, [f"layers.{index}" for index in range(config.num_hidden_layers)]
        shapes = super().shapes(replace(config, type_vocab_size=0))
        shapes["positions.weight"] = (config.position_rows, width)
        vectors = [f"{norm}_norm.{part}" for norm in ("position", "task") for part in ("weight", "bias")]
        for owner in [""] if config.rel_pos_params_sharing else [f"{layer}." for layer in layers]:
            vectors += [f"{owner}biases.{term}" for term in _BIASES.values()]
        for name in (f"{layer}.{term}" for layer in layers for term in ("position", "task")):
            shapes |= {f"{name}.weight": (width, width), f"{name}.bias": (width,)}
        return shapes | dict.fromkeys(vectors, (width,))

    def names(self, layout: str, raw: Json) -> NameTable | None:
        if layout == "paddlenlp":
            renamed = _PORT_BIASES | modules(_PORT_MODULES | {"(?:linear|classifier)": task_head(raw)})
            return NameTable(renamed, {}, encoder_like=r"(\w+\.)?(embeddings|encoder)\..*")
        return NAMES if layout == "original" else None

    def fit(self, config: EncoderConfig, tensors: Tensors) -> EncoderConfig:
        """An embedding made for a longer memory will do. A shorter one is left for the shape check to report."""
        positions = tensors.get("encoder.positions.weight")
        stored_rows = len(positions) if positions is not None and positions.ndim else 0
        return replace(
            config,
            rel_pos_params_sharing=any(name.startswith("encoder.biases.") for name in tensors),
            position_rows=max(config.position_rows, stored_rows),
        )

    def matches(self, config: EncoderConfig, tensors: Tensors) -> bool:
        """The other shapes vary with the release's flags."""
        words = tensors.get("encoder.words.weight")
        sized = words is not None and words.shape == (config.vocab_size, config.hidden_size)
        return sized and "encoder.position_norm.weight" in tensors

    def published_vocabulary(self, config: EncoderConfig, pretrained: bool) -> Path | None:
        if config.vocab_size == ENGLISH_WORDS:
            return english_vocabulary()
        return chinese_vocabulary() if pretrained and config.vocab_size == CHINESE_WORDS else None

    def ignores_cjk_spaces(self, vocab: dict[str, int]) -> bool:
        return "的" in vocab  # as the Chinese model was trained

    def build(self, config: EncoderConfig) -> Encoder:
        from ernie.models.nn.ernie_doc import ErnieDocEncoder

        return ErnieDocEncoder(config)
