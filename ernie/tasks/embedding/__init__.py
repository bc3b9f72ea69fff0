from ernie.tasks.embedding.readout import Embedding

__all__ = ["Embedding"]
