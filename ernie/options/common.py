"""The flags that several commands take."""

from dataclasses import KW_ONLY, dataclass, fields

from ernie.options.base import BY_MODEL, Options, flag
from reader.dates import DATE_ORDERS
from reader.options import SPAN_OFFSETS, ReadOptions
from tokenization import TOKENIZER_NAMES


@dataclass(frozen=True)
class ModelOptions(Options):
    """The model, and how it reads"""

    model: str | None = flag(None, "Weights: a published name, a hub id, a folder, a file or an archive.")
    ernie_config_path: str | None = flag(None, "Configuration for weights that have none, or for random ones.")
    vocab_path: str | None = flag(None, "Vocabulary for weights that have none.")
    tokenizer: str | None = flag(None, "Tokenizer for that vocabulary. Default: inferred.", choices=TOKENIZER_NAMES)
    do_lower_case: bool | None = flag(None, "Lower-case text for that vocabulary. Default: true.")
    is_zh: bool | None = flag(None, "Ignore spaces between Chinese characters. Default: for Chinese ERNIE-Doc.")
    rel_pos_params_sharing: bool | None = flag(
        None, "ERNIE-Doc's layers share their attention biases. Default: as the weights do."
    )
    max_seq_len: int | None = flag(None, f"Positions in a segment. {BY_MODEL}", least=1)
    doc_stride: int | None = flag(
        None, "Tokens between segment starts. Default: a saved model's own, else equal segments.", least=1
    )
    overlap: int | None = flag(None, "Without --doc_stride, the tokens that neighbouring segments share.", least=0)
    memory_len: int | None = flag(
        None, "Positions carried from segment to segment; 0 is off. Default: the model's.", least=0
    )
    max_segments: int | None = flag(
        None, "Read only the first N segments; 0 is all. Default: a saved model's own, else all.", least=0
    )
    text_prefix: str | None = flag(None, "Put before every segment's text, as E5 wants. A saved model keeps it.")
    repeat_input: bool | None = flag(None, "Read each document twice and score the second reading (needs memory).")
    eval_all: bool | None = flag(None, "With --repeat_input, count the first reading in the answer too.")


@dataclass(frozen=True)
class DeviceOptions(Options):
    """Device"""

    device: str = flag("auto", "Where to compute; gpu fails if there is none.", choices=("auto", "cpu", "gpu"))
    use_cuda: bool | None = flag(None, "The ERNIE-Doc release's switch: true warns and goes on if there is no GPU.")
    max_batch_tokens: int | None = flag(
        None, "Positions sent through the encoder at once; lower it to save memory.", least=1
    )


@dataclass(frozen=True)
class PrecisionOptions(Options):
    """Precision"""

    use_amp: bool | None = flag(False, "Mixed precision: on a GPU, or with bfloat16 on a processor that has it.")
    amp_dtype: str = flag(
        "float16",
        "The half-precision type; auto is the best that the device and the model allow.",
        choices=("float16", "bfloat16", "auto"),
    )


@dataclass(frozen=True, kw_only=True)
class OcrOptions(Options):
    """Scans"""

    ocr: str = flag(
        "auto",
        "Which pages OCR reads: with auto those that have no usable text, with true all, and with false none.",
        choices=("auto", "true", "false"),
    )
    ocr_language: str | None = flag(
        None,
        "The scans' languages by Tesseract's names, such as eng+chi_sim. A model keeps those that it was trained with.",
        pattern=(r"\w[\w/]*(\+\w[\w/]*)*", "Tesseract's names with + between them, such as eng+chi_sim"),
    )


@dataclass(frozen=True)
class FileOptions(OcrOptions):
    """Reading files"""

    text_column: str | None = flag(None, "The column of texts, where it cannot be inferred; or several, as title,body.")
    text_b_column: str | None = flag(None, "The column of second texts, for pairs.")
    label_column: str | None = flag(
        None, "The column of labels; or, as a,b,c, a 0/1 column for each label or a column for each field."
    )
    id_column: str | None = flag(None, "The column of ids.")
    encoding: str | None = flag(None, "The files' encoding, where it is in doubt.")
    skip_bad_rows: bool = flag(False, "Go on past rows that cannot be used, and list them. `ernie check` always does.")
    header: bool = flag(True, "With false, the file has no header, and column flags take positions from 0.")
    label_separator: str | None = flag(None, "What stands between labels in a cell, or none. Default: , ; or |.")
    encoding_errors: str = flag("strict", "What becomes of bytes that do not decode.", choices=("strict", "replace"))
    span_offsets: str | None = flag(None, "How spans are counted. Default: characters, checked.", choices=SPAN_OFFSETS)
    _: KW_ONLY  # so that the fields of subclasses keep their positions
    file_column: str | None = flag(None, "The column of the documents' paths. Default: one that names existing files.")
    file_root: str | None = flag(None, "The folder that those paths are relative to. Default: the sheet's folder.")

    @property
    def named_columns(self) -> dict[str, str]:
        """A model keeps these, by flag name."""
        names = ("text_column", "text_b_column", "label_column", "id_column", "label_separator")
        later = ("file_column", "ocr_language", "feature_columns")  # only `auto` has the last
        return {name: getattr(self, name) for name in (*names, *later) if getattr(self, name, None)}

    @property
    def read_options(self) -> ReadOptions:
        others = tuple(filter(None, (getattr(self, name, None) for name in ("group_column", "time_column"))))
        return ReadOptions(
            **{option.name: getattr(self, option.name) for option in fields(FileOptions)},
            other_columns=others,
            feature_columns=getattr(self, "feature_columns", None),
        )


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(Options):
    """Further columns"""

    feature_columns: str | None = flag(
        None, "Further columns to learn from, as a,b,c: numbers, categories, dates or short texts."
    )
    column_types: str | None = flag(
        None,
        "Their types, where the inferred ones are wrong, as zip=category,price=number. The types are number, "
        "category, date and text; decimal_comma and decimal_point are numbers with that mark.",
    )


@dataclass(frozen=True)
class SplitOptions(Options):
    """Holdouts and folds"""

    group_column: str | None = flag(None, "Rows with one value in this column stay on one side of every split.")
    time_column: str | None = flag(None, "The rows that are latest by this column are the ones held out.")
    date_order: str | None = flag(
        None, "How to read a date such as 03/04/05, where the data leaves doubt.", choices=DATE_ORDERS
    )


@dataclass(frozen=True, kw_only=True)
class Int8Options(Options):
    """Integer arithmetic"""

    int8: bool | None = flag(
        None,
        "On a CPU, encoders multiply 8-bit integers: faster, and a little less exact. Default: as `auto` chooses, and "
        "otherwise false.",
    )


@dataclass(frozen=True)
class LoadOptions(Int8Options, PrecisionOptions, DeviceOptions, ModelOptions):
    pass
