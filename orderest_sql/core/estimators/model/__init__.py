"""The smoothed chain behind `fit`, `recommend_order` and `heldout_bits`.

`tree` holds the counts, `smoothing` turns them into chances, and `tuning` chooses how much to smooth, on
the `folds`. `pruning` drops the contexts that add nothing, and `rows` writes the rest as a table.
"""
