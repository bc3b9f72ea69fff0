from ernie.tasks.multi_label.task import MultiLabel

__all__ = ["MultiLabel"]
