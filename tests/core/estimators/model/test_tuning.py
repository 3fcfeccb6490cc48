"""The kernels against the model's definition, refitted from nothing for whatever is held out."""

import math
from collections import Counter

import numpy as np
import pytest

from orderest_sql.core.counting.runs import VISIT, Sessions, line_up
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.model import folds, heldout, recommend
from orderest_sql.core.estimators.model.tree import Tree
from orderest_sql.core.estimators.model.tuning import tune

MAX_ORDER = 3


def smoothed(counts, context, state, target, discount, strength):
    row = {block[-1]: n for block, n in counts.items() if block[:-1] == context}
    if not row:
        return target
    own = max(0, row.get(state, 0) - discount)
    return (own + (strength + discount) * len(row) * target) / (sum(row.values()) + strength * len(row))


def chances(seen, history, state, settings, n_states):
    """By each order's model of the windows `seen`. A history starts with "start"."""
    counts = Counter(window[-k - 1 :] for window in seen for k in range(min(len(window), MAX_ORDER + 1)))
    ways = Counter(block[1:] for block in counts if len(block) > 1)
    backing = 1 / n_states
    found = [smoothed(counts, (), state, backing, *settings[0][:2])]
    for k, (discount, strength, *for_ways, blend) in enumerate(settings[1:], 1):
        shorter = history[len(history) - k + 1 :]
        if k > len(history) or sum(n for block, n in counts.items() if block[:-1] == shorter) <= 1:
            return found + found[-1:] * (len(settings) - k)
        backing = blend * found[-1] + (1 - blend) * smoothed(ways, shorter, state, backing, *for_ways)
        found.append(smoothed(counts, history[-k:], state, backing, discount, strength))
    return found


def visits(seed):
    """A lineup, and the window of each transition on its tape."""
    rng = np.random.default_rng(seed)
    paths = [rng.geometric(0.5, length).cumsum() % 4 for length in rng.integers(2, 8, [25, 3][seed % 2])]
    tape = np.concatenate([[VISIT, *path] for path in paths]).astype(np.int32)
    lineup = line_up(
        Sessions(tape, np.array([0, len(tape)]), *np.zeros((3, 1), int)), np.arange(1), np.arange(2), 4
    )
    windows, run = {}, ()
    for at, state in enumerate(lineup.tape.tolist()):
        run = (*run, state) if state >= 0 else ("start",)
        if len(run) > 2:
            windows[at] = run
    return lineup, windows


@pytest.mark.parametrize("seed", range(4))
def test_holding_out_folds(seed):
    lineup, windows = visits(seed)
    n_states, hand = lineup.n_states[0], folds.sample(lineup)
    assert sorted(hand.ends) == list(windows)
    held_out = np.full(len(windows), 1 / n_states)
    tuned = folds.tune_levels(Tree(windows_of(lineup, MAX_ORDER)), hand, held_out)
    settings = [level.settings[0] for level in tuned]

    expected, hits = [], np.zeros((2, MAX_ORDER + 1))
    for end, fold in zip(hand.ends, hand.fold, strict=True):
        seen, (*history, state) = [windows[at] for at in hand.ends[hand.fold != fold]], windows[end]
        every = np.array([chances(seen, tuple(history), x, settings, n_states) for x in range(n_states)])
        assert every.sum(axis=0) == pytest.approx(1)
        expected.append(every[state])
        is_best = every > every.max(axis=0) - 1e-12
        hits += [is_best[state] & (is_best.sum(axis=0) == 1), is_best[state]]
    assert held_out == pytest.approx(np.array(expected)[:, -1])

    [nats], [right] = recommend._cross_validate(lineup, MAX_ORDER)
    assert nats == pytest.approx(-np.log(expected).sum(axis=0) + np.cumsum([level.luck for level in tuned]))
    assert (hits[0] <= right).all()
    assert (right <= hits[1]).all()


@pytest.mark.parametrize("seed", range(4))
def test_holding_out_each_event(seed, monkeypatch):
    lineup, windows = visits(seed)
    tuned = []
    monkeypatch.setattr(heldout, "tune", lambda *given: tuned.append(tune(*given)) or tuned[-1])
    heldout.heldout_bits(heldout.Batch(lineup, recommend.Options(MAX_ORDER)))
    levels, n_states = tuned[: MAX_ORDER + 1], lineup.n_states[0]
    settings, saved = [level.settings[0] for level in levels], len(windows) * math.log(n_states)
    for end, window in windows.items():
        seen = [other for at, other in windows.items() if at != end]
        saved = saved + np.log(chances(seen, window[:-1], window[-1], settings, n_states))
    assert np.cumsum([level.saved for level in levels]) == pytest.approx(saved)
