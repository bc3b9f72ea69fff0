from ernie.tasks.pretraining.task import Pretraining

__all__ = ["Pretraining"]
