"""An encoder's shape, and the options of its block. Needs no Paddle."""

from dataclasses import dataclass

Shape = tuple[int, ...]
ACTIVATIONS = ("gelu", "gelu_tanh", "relu", "silu")


@dataclass(frozen=True)
class EncoderConfig:
    """The defaults describe BERT. A model folder stores these fields under these names."""

    architecture: str  # the name of its family
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int  # the longest segment; RoBERTa's two unused rows are not counted
    hidden_act: str = "gelu"  # one of ACTIVATIONS
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    initializer_range: float = 0.02
    memory_len: int = 0
    task_type_vocab_size: int = 0  # 0: no task embedding

    # ERNIE-Doc's relative attention
    rel_pos_params_sharing: bool = False
    padded_length: int = 0  # the segment length L that the weights were trained with
    position_rows: int = 0  # 2 * max_position_embeddings + the memory length that the embedding was made for

    # Embeddings
    type_vocab_size: int = 2  # 0: no token types
    task_id: int = 0
    embedding_size: int = 0  # of factorized embeddings, which are projected up; 0: the hidden size
    embedding_norm: bool = True

    # Positions
    absolute_positions: bool = True
    relative_buckets: int = 0  # a learned score for each head and bucket of distances
    relative_max_distance: int = 128
    rope_theta: float = 0.0  # the base of rotary positions; 0: none
    local_rope_theta: float = 0.0  # the same in local layers
    local_window: int = 0  # how far to each side a local layer attends
    global_every: int = 1  # the layers between these are local

    # The block
    pre_norm: bool = False  # norms come before attention and feed-forward, and once more at the end
    rms_norm: bool = False
    norm_bias: bool = True
    attention_bias: bool = True
    mlp_bias: bool = True
    gated: bool = False  # activation(gate(x)) * up(x)
    scale_scores: bool = True
    attention_head_size: int = 0  # 0: the hidden size over the heads
    layer_groups: int = 0  # consecutive layers share the weights of this many; 0: each has its own
    pooler_act: str = "tanh"

    @property
    def head_size(self) -> int:
        return self.attention_head_size or self.hidden_size // self.num_attention_heads

    @property
    def word_size(self) -> int:
        return self.embedding_size or self.hidden_size

    @property
    def max_segment_length(self) -> int:
        return self.padded_length or self.max_position_embeddings

    @property
    def layer_order(self) -> list[int]:
        """For each layer, which set of weights it runs."""
        count = self.num_hidden_layers
        return [index * (self.layer_groups or count) // count for index in range(count)]

    def has_attention_norm(self, layer: int) -> bool:
        """The embeddings' norm serves a first pre-norm layer."""
        return not (layer == 0 and self.pre_norm and self.embedding_norm)
