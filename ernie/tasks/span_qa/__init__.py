from ernie.tasks.span_qa.task import SpanQA

__all__ = ["SpanQA"]
