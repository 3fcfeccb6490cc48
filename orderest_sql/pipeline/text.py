"""Text, or bytes, as integer codes.

BIC on short text states takes a fifth less time than with Arrow's `dictionary_encode` or a Categorical.
"""

import numpy as np
import polars as pl

from orderest_sql.core.arrays.jit import Codes, Integers
from orderest_sql.core.arrays.numbering import number_words, recode
from orderest_sql.core.arrays.threads import SMALLEST_SHARE, in_parallel

_PIECE = 1 << 21


def dictionary(text: pl.Series, threads: int) -> tuple[Codes, pl.Series]:
    """Each value's code, and the value of each code. Null is a value like any other."""
    if len(text) < SMALLEST_SHARE:
        codes = np.empty(len(text), np.int32)
        return codes, _by_hash(text, codes)
    pieces = [chunk[at : at + _PIECE] for chunk in text.get_chunks() for at in range(0, len(chunk), _PIECE)]
    # Each piece is coded on its own, and then the pieces' few distinct values are coded together.
    codes = np.empty(len(text), np.int32)
    parts = np.split(codes, np.cumsum([len(piece) for piece in pieces])[:-1])
    distinct = list(in_parallel(lambda i: _by_view(pieces[i], parts[i]), range(len(parts)), threads))
    sizes = np.cumsum([len(values) for values in distinct])
    joint_codes = np.empty(sizes[-1], np.int32)
    labels = _by_hash(pl.concat(distinct, rechunk=False), joint_codes)
    recodings = np.split(joint_codes, sizes[:-1])
    list(in_parallel(lambda i: recode(parts[i], recodings[i]), range(len(parts)), threads))
    return codes, labels


def _by_view(text: pl.Series, codes: Codes) -> pl.Series:
    """As `_by_hash`, but mostly without reading the text, so equal values may get several codes.

    Arrow holds text as 16-byte views, and equal views are equal text. Short text lies in the view itself,
    and long text from Parquet shares a few views.
    """
    array = text.to_arrow(compat_level=pl.CompatLevel.newest())
    views: Integers = np.frombuffer(array.buffers()[1], np.int64, 2 * len(array), 16 * array.offset)
    views = views.reshape(-1, 2)
    if text.has_nulls():  # a null's view may hold anything, and `fill_null` would copy all the text
        views = np.where(text.is_null().to_numpy()[:, np.newaxis], -1, views)
    examples = number_words(views, codes, len(text) // 32)
    return _by_hash(text, codes) if examples is None else text.gather(examples)


def _by_hash(text: pl.Series, codes: Codes, seed: int = 0) -> pl.Series:
    """Fill in `codes`, and return the value of each. Quicker than a cast to Categorical, and as exact."""
    examples = number_words(text.hash(seed).to_numpy().view(np.int64)[:, np.newaxis], codes, len(text))
    assert examples is not None
    labels = text.gather(examples)
    return labels if labels.gather(codes).equals(text) else _by_hash(text, codes, seed + 1)
