"""Fitting the pooled model, and a model for each group that leans on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import NULL, Kind, Learnt, Result
from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, Reals, kernel
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import number
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.model.folds import MOST_TRIALS, N_PLACES, Hand, latest, sample, tune_levels
from orderest_sql.core.estimators.model.heldout import tune_starts
from orderest_sql.core.estimators.model.pruning import Layer, Pruner
from orderest_sql.core.estimators.model.rows import MODEL, model_rows
from orderest_sql.core.estimators.model.smoothing import chances, tally
from orderest_sql.core.estimators.model.tree import Tree, working
from orderest_sql.core.options import Options

# The groups' settings are chosen on the latest events of some of them, since it is their future that matters.
LATEST_SHARE = 0.2


@dataclass(frozen=True)
class Fit:
    """The model of the one group that there is without `by`."""

    options: Options

    @property
    def schema(self) -> Mapping[str, Kind]:
        return MODEL

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup), "counts have no sessions to hold out"
        return _Pooled(source, self.options.max_order).rows


@dataclass(frozen=True)
class FitGroups(Fit):
    """The pooled model, and then each group's."""

    def learn(self, everyone: Lineup) -> Learnt:
        letters, alphabet = number(everyone.alphabet[: everyone.n_states.sum()].astype(np.int64))
        groups = _in_shared_letters(everyone, letters, len(alphabet))
        totals = (np.array([value]) for value in (groups.n_events.sum(), len(alphabet), 0, 0))
        as_one = Lineup(groups.tape, groups.offsets[[0, -1]], alphabet.astype(np.int32), *totals)
        pooled = _Pooled(as_one, self.options.max_order)
        rows = pooled.rows.columns
        return Learnt(_Leaning(pooled, groups), Result(rows, np.full(len(rows["k"]), NULL)))


class _Pooled:
    def __init__(self, lineup: Lineup, max_order: int) -> None:
        self.max_order, self.alphabet = max_order, lineup.alphabet[: lineup.n_states[0]]
        self.tree = Tree(windows_of(lineup, max_order))
        # One share more than there are states, for any state that was never seen.
        self.uniform = 1 / (lineup.n_states + 1)
        hand = sample(lineup)
        held_out = np.full(len(hand.ends), self.uniform[0])
        pruner = Pruner(
            self.tree, [level.settings for level in tune_levels(self.tree, hand, held_out)], self.uniform
        )
        self.layers = pruner.layers(pruner.passing_grade(_nats(held_out, self.tree)))
        root = self.layers[0][0]
        self.starts = _start_layer(self.tree, tune_starts(self.tree, root.chance).settings, root.chance)
        # The root lists every state, so it has nothing to back off to.
        unseen = root.backoff[0] * self.uniform[0] if len(root.backoff) else 1.0
        whole_root = root._replace(own=root.chance, backoff=0 * root.backoff), self.layers[0][1]
        self.rows = model_rows([whole_root, *self.layers[1:]], self.starts, self.alphabet, unseen)

    def cells_for(self, tree: Tree) -> list[Indices]:
        """For each cell of the groups' tree, the same block's cell in the pooled one."""
        found = [np.zeros(len(tree.n_states), np.uint32)]
        for k, level in enumerate(tree.levels):
            found.append(found[k][level.cell_parent])
            self.tree.find(k, level.row_state[level.cell_row] if k else level.cell_state, found[-1])
        return found[1:]


class _Leaning:
    """Each group's model. All have the same settings, which short groups could not choose for themselves."""

    schema = MODEL

    def __init__(self, pooled: _Pooled, groups: Lineup) -> None:
        self.pooled = pooled
        self.letter_of = np.zeros(pooled.alphabet.max(initial=0) + 1, np.int32)
        self.letter_of[pooled.alphabet] = np.arange(len(pooled.alphabet))

        chosen = _some_groups(groups.n_transitions)
        tree = Tree(windows_of(groups, pooled.max_order, chosen=chosen))
        share = min(LATEST_SHARE, MOST_TRIALS / max(1, groups.n_transitions[chosen].sum()))
        hand = latest(groups, share * chosen)
        # The pooled model must not have seen these events either.
        held_out = np.full(len(hand.ends), pooled.uniform[0])
        tune_levels(pooled.tree, Hand(hand.groups[[0, -1]], hand.ends, hand.fold), held_out)
        self.settings = [level.settings for level in tune_levels(tree, hand, held_out, shared=True)]

        cells = pooled.cells_for(tree)
        pruner = self._pruner(tree, cells)
        self.passing_grade = pruner.passing_grade(_nats(held_out, tree))
        root, _ = pruner.layers(self.passing_grade)[0]
        self.start_settings = tune_starts(tree, self._at_start(root, cells[0]), shared=True).settings

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup)
        letters = self.letter_of[source.alphabet[: source.n_states.sum()]]
        tree = Tree(
            windows_of(_in_shared_letters(source, letters, len(self.pooled.alphabet)), self.pooled.max_order)
        )
        cells = self.pooled.cells_for(tree)
        layers = self._pruner(tree, cells).layers(self.passing_grade)
        settings = self.start_settings.repeat(len(tree.n_states), axis=0)
        starts = _start_layer(tree, settings, self._at_start(layers[0][0], cells[0]))
        return model_rows(layers, starts, self.pooled.alphabet)

    def _pruner(self, tree: Tree, cells: list[Indices]) -> Pruner:
        settings = [shared.repeat(len(tree.n_states), axis=0) for shared in self.settings]
        pooled = [layer.chance[found] for (layer, _), found in zip(self.pooled.layers, cells, strict=True)]
        return Pruner(tree, settings, np.zeros(len(tree.n_states)), pooled)

    def _at_start(self, root: Layer, cells: Indices) -> Reals:
        """The chances that a group's level 0 gives to the first event of a run."""
        return root.own + root.backoff[root.level.cell_row] * self.pooled.starts.chance[cells]


def _some_groups(n_transitions: Integers) -> Array:
    """Those that overlap evenly spaced stretches of all transitions, so that any sizes give enough trials."""
    bounds = offsets_of(n_transitions)
    share = 1 / max(1, int(LATEST_SHARE * bounds[-1]) // MOST_TRIALS)
    period, phase = np.divmod(bounds * N_PLACES / max(1, bounds[-1]), 1)
    chosen: Array = (phase[:-1] < share) | (period[:-1] < period[1:])
    return chosen


def _start_layer(tree: Tree, settings: Reals, targets: Reals) -> Layer:
    level = tree.starts
    chance, backoff = chances(level, tally(level, level.cell_count), settings, targets)
    return Layer(level, chance, chance - backoff[level.cell_row] * targets, backoff)


def _nats(held_out: Reals, tree: Tree) -> float:
    """What all the tree's transitions need, to judge by the chances of some."""
    return float(-np.log(held_out).sum() / max(1, len(held_out)) * tree.levels[0].cell_count.sum())


def _in_shared_letters(lineup: Lineup, letters: Codes, n_letters: int) -> Lineup:
    """The groups with one numbering of their states, given as `letters` in place of their alphabets."""
    tape = working(len(lineup.tape), np.int32)
    _respell(lineup, letters, tape)
    return lineup._replace(tape=tape, n_states=np.full_like(lineup.n_states, n_letters))


@kernel
def _respell(lineup: Lineup, letters: Codes, out: Codes) -> None:
    """See `_in_shared_letters`."""
    first = 0
    for group in range(len(lineup.n_states)):
        for at in range(lineup.offsets[group], lineup.offsets[group + 1]):
            state = lineup.tape[at]
            out[at] = state if state < 0 else letters[first + state]
        first += lineup.n_states[group]
