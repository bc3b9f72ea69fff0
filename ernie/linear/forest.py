"""A random forest as plain arrays. scikit-learn grows it, and NumPy alone applies it."""

from typing import Any, NamedTuple

import numpy as np


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: np.ndarray  # [trees]
    features: np.ndarray  # [nodes]
    thresholds: np.ndarray  # [nodes] float64; a row goes to the second child if its feature is greater
    children: np.ndarray  # [nodes, 2]
    values: np.ndarray  # [nodes, K] float32

    @classmethod
    def of_fitted(cls, forest: Any) -> "Forest":
        """From a forest of regression trees."""
        trees = [one.tree_ for one in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [np.stack([tree.children_left, tree.children_right], 1) for tree in trees]
        children = [np.where(own < 0, np.arange(len(own))[:, None], own) for own in children]
        return cls(
            roots.astype(np.int64),
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int64),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([own + root for own, root in zip(children, roots, strict=True)]).astype(np.int64),
            np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """[rows, features] float32 -> [rows, K], the mean of the leaves that a row reaches."""
        nodes, rows = np.repeat(self.roots[:, None], len(features), 1), np.arange(len(features))  # [trees, rows]
        for _ in range(len(self.features)):
            goes_right = features[rows, self.features[nodes]] > self.thresholds[nodes]
            nodes, before = self.children[nodes, goes_right.astype(int)], nodes
            if np.array_equal(nodes, before):
                break
        return sum((self.values[leaves] for leaves in nodes), np.zeros(1)) / len(nodes)
