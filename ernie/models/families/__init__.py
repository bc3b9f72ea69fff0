"""The registry. Needs no Paddle."""

from ernie.models.config import EncoderConfig, Shape
from ernie.models.families.albert import Albert
from ernie.models.families.bert import Bert
from ernie.models.families.distilbert import DistilBert
from ernie.models.families.ernie_doc import ErnieDoc
from ernie.models.families.megatron_bert import MegatronBert
from ernie.models.families.modernbert import ModernBert
from ernie.models.families.mpnet import MPNet
from ernie.models.families.t5 import T5
from ernie.models.family import Family

FAMILIES: dict[str, Family] = {
    family.name: family() for family in (ErnieDoc, Bert, DistilBert, Albert, MPNet, MegatronBert, ModernBert, T5)
}
BY_MODEL_TYPE = {model_type: family for family in FAMILIES.values() for model_type in family.model_types}
MODEL_TYPES = tuple(BY_MODEL_TYPE)


def family_of(config: EncoderConfig) -> Family:
    return FAMILIES[config.architecture]


def model_type_of(raw: dict[str, object]) -> str:
    """Baidu's own configurations name none."""
    return str(raw.get("model_type") or (ErnieDoc if "memory_len" in raw else Bert).name)


def encoder_shapes(config: EncoderConfig) -> dict[str, Shape]:
    return {f"encoder.{name}": shape for name, shape in family_of(config).shapes(config).items()}
