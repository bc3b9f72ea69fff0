"""`ernie embed` as a transformer."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from ernie.automl.encoders import MULTILINGUAL
from ernie.estimators.base import TextEstimator
from ernie.inference.embedding import load_embedder
from ernie.options import LoadOptions
from ernie.tasks import Example


class DocumentEmbedder(TransformerMixin, TextEstimator):
    """One float32 vector for each whole document. It learns nothing, and a pickle holds only the model's name."""

    def __init__(
        self,
        model: Any = MULTILINGUAL,
        text_prefix: str | None = None,
        max_seq_len: int | None = None,
        device: str = "auto",
    ) -> None:
        self.model, self.text_prefix, self.max_seq_len, self.device = model, text_prefix, max_seq_len, device

    def fit(self, X: Any, y: Any = None) -> "DocumentEmbedder":
        self.dimensions_ = self._dimensions()
        self._note_columns(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """[documents, H]"""
        examples = self._examples(X)
        return np.array(self._vectors(examples)) if examples else np.zeros((0, self._dimensions()), np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"documentembedder{index}" for index in range(self._dimensions())], object)

    def _dimensions(self) -> int:
        return len(self._vectors([Example(0, "a", None, None, "")])[0])

    def _vectors(self, examples: list[Example]) -> list[np.ndarray]:
        options = LoadOptions.parse(self.get_params())
        if not self._loaded or self._loaded[0] != options:
            self._loaded = options, load_embedder(options)
        return list(self._loaded[1].stream(examples))
