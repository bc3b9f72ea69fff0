from ernie.tasks.token_labelling.task import TokenLabelling

__all__ = ["TokenLabelling"]
