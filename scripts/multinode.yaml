# An example CONFIG for run_multinode.sh: any flags of `ernie train`. It runs from the checkout, with no downloads.
# Paths count from the working directory, and must lead to the same files on every node.
ernie_config_path: tiny  # random weights; for real work, `model: ernie-doc-base-en` instead
train_set: scripts/sample_reviews/train.txt
dev_set: scripts/sample_reviews/dev.txt
epoch: 8
batch_size: 4  # per rank
learning_rate: 1e-3
layer_decay_ratio: 1
random_seed: 1
