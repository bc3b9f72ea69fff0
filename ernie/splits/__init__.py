"""The one way to split documents. Every holdout and every fold, in every command, comes from a `Splitter`."""

from ernie.splits.near_duplicates import near_duplicates
from ernie.splits.splitter import FOLDS, Fold, Splitter, fold_numbers

__all__ = ["FOLDS", "Fold", "Splitter", "fold_numbers", "near_duplicates"]
