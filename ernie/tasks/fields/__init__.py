from ernie.tasks.fields.task import Fields

__all__ = ["Fields"]
