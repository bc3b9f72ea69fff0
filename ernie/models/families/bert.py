"""ERNIE 1.0, 2.0 and 3.0, whose shape BERT and RoBERTa share."""

from typing import ClassVar

from ernie.models.family import Family
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable, modules, task_head
from ernie.weights.tensor_files import Tensors

ROBERTA_TYPES = ("roberta", "xlm-roberta", "camembert")

MODEL = r"(?:bert\.|roberta\.|ernie\.|mpnet\.|albert\.|distilbert\.)?"
EMBEDDINGS = rf"{MODEL}embeddings\."
LAYER = rf"{MODEL}encoder\.layer\.(\d+)\."
_MASKED_LM = r"(?:cls\.predictions|lm_head|predictions)\."
_MODULES = {
    rf"{EMBEDDINGS}word_embeddings": "encoder.words",
    rf"{EMBEDDINGS}position_embeddings": "encoder.positions",
    rf"{EMBEDDINGS}token_type_embeddings": "encoder.token_types",
    rf"{EMBEDDINGS}task_type_embeddings": "encoder.tasks",
    rf"{EMBEDDINGS}LayerNorm": "encoder.embedding_norm",
    rf"{LAYER}attention\.self\.(query|key|value)": r"encoder.layers.\1.\2",
    rf"{LAYER}attention\.output\.dense": r"encoder.layers.\1.output",
    rf"{LAYER}attention\.output\.LayerNorm": r"encoder.layers.\1.attention_norm",
    rf"{LAYER}intermediate\.dense": r"encoder.layers.\1.expand",
    rf"{LAYER}output\.dense": r"encoder.layers.\1.contract",
    rf"{LAYER}output\.LayerNorm": r"encoder.layers.\1.output_norm",
    r"classifier\.dense": "head.pooler",  # RoBERTa's classifier pools for itself, so this comes first
    rf"{MODEL}pooler(?:\.dense)?": "head.pooler",
    r"classifier\.out_proj": "head.classifier",
    "qa_outputs": "head.span",
    rf"{_MASKED_LM}(?:transform\.)?dense": "head.masked_lm.transform",
    rf"{_MASKED_LM}(?:(?:transform\.)?LayerNorm|layer_norm)": "head.masked_lm.norm",
}
_DECODER = {
    rf"{_MASKED_LM}decoder\.weight": "head.masked_lm.decoder",
    rf"{_MASKED_LM}decoder\.bias": "head.masked_lm.bias",  # the one that is applied, where both are stored
    rf"{_MASKED_LM}bias": "head.masked_lm.bias",
}

_PADDLE_EMBEDDINGS = r"(?:ernie\.)?embeddings\."
_PADDLE_LAYER = r"(?:ernie\.)?encoder\.layers\.(\d+)\."
PROJECTIONS = {"q": "query", "k": "key", "v": "value"}
_PADDLE_MODULES = {
    rf"{_PADDLE_EMBEDDINGS}layer_norm": "encoder.embedding_norm",
    **{
        rf"{_PADDLE_LAYER}self_attn\.{theirs}_proj": rf"encoder.layers.\1.{ours}"
        for theirs, ours in (PROJECTIONS | {"out": "output"}).items()
    },
    rf"{_PADDLE_LAYER}linear1": r"encoder.layers.\1.expand",
    rf"{_PADDLE_LAYER}linear2": r"encoder.layers.\1.contract",
    rf"{_PADDLE_LAYER}norm1": r"encoder.layers.\1.attention_norm",
    rf"{_PADDLE_LAYER}norm2": r"encoder.layers.\1.output_norm",
    r"cls\.predictions\.transform": "head.masked_lm.transform",
    r"cls\.predictions\.layer_norm": "head.masked_lm.norm",
}
_PADDLE_DECODER = {
    r"cls\.predictions\.decoder_weight": "head.masked_lm.decoder",
    r"cls\.predictions\.decoder_bias": "head.masked_lm.bias",
}


def bert_names(
    raw: Json, more_modules: dict[str, str] | None = None, tensors: dict[str, str] | None = None
) -> NameTable:
    """transformers' names for BERT, after those that a variant adds."""
    all_modules = (more_modules or {}) | _MODULES | {"(?:classifier|linear)": task_head(raw)}
    return NameTable(
        renamed=(tensors or {}) | _DECODER | modules(all_modules, r"\.(?:weight|gamma)", r"\.(?:bias|beta)"),
        set_aside={
            rf"{EMBEDDINGS}(position_ids|token_type_ids)": "buffer",
            r"(cls\.seq_relationship|sop_classifier)\..*": "next-sentence head",
        },
        encoder_like=r"(\w+\.)?(embeddings|encoder|transformer)\..*",
    )


def drop_position_rows(tensors: Tensors, count: int) -> None:
    if (positions := tensors.get("encoder.positions.weight")) is not None and positions.ndim == 2:
        tensors["encoder.positions.weight"] = positions[count:]


def unused_position_rows(raw: Json) -> int:
    """RoBERTa numbers its positions from just after the padding token's id."""
    if raw.get("model_type") not in ROBERTA_TYPES:
        return 0
    pad_id = raw.get("pad_token_id")
    return (pad_id if isinstance(pad_id, int) else 1) + 1


class Bert(Family):
    name = "ernie"
    title = "ERNIE/BERT encoder"
    model_types = ("ernie", "bert", *ROBERTA_TYPES)
    spellings: ClassVar = {"sent_type_vocab_size": "type_vocab_size"}
    splits_symbols = True

    def settings(self, raw: Json, common: Json) -> Json:
        own = {"max_position_embeddings": common["max_position_embeddings"] - unused_position_rows(raw)}
        if raw.get("use_task_id"):
            own.update(task_type_vocab_size=raw.get("task_type_vocab_size", 3), task_id=raw.get("task_id", 0))
        return own | {"type_vocab_size": raw.get("type_vocab_size", 2)}

    def names(self, layout: str, raw: Json) -> NameTable | None:
        if layout == "paddlenlp":
            return bert_names(raw, _PADDLE_MODULES, _PADDLE_DECODER)
        return bert_names(raw) if layout == "huggingface" else None

    def convert(self, tensors: Tensors, layout: str, raw: Json) -> None:
        if layout == "huggingface":
            drop_position_rows(tensors, unused_position_rows(raw))
            return
        # PaddleNLP embeds the padding token as zeros, whatever its row holds.
        words, pad_id = tensors.get("encoder.words.weight"), raw.get("pad_token_id", 0)
        if words is not None and words.ndim == 2 and isinstance(pad_id, int) and 0 <= pad_id < len(words):
            tensors["encoder.words.weight"] = words = words.copy()
            words[pad_id] = 0
