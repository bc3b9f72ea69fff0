"""scikit-learn estimators. They leave no files behind, and leave logging and signal handlers alone."""

from ernie.estimators.classifier import DocumentClassifier
from ernie.estimators.embedder import DocumentEmbedder

__all__ = ["DocumentClassifier", "DocumentEmbedder"]
