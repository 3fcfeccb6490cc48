"""Predicting with a model's table, in slow and plain Python, as docs/model.md defines it."""

import math
from collections import Counter, defaultdict

from orderest_sql.layout import ROW_ORDER, key_names
from tests.naive import is_missing, listed, sort_key


class Model:
    def __init__(self, rows):
        self.own, self.backoff = {}, {}
        for row in rows:
            names = list(row)
            owner = (
                "pooled" if row["pooled"] else sort_key(row[name] for name in names[: names.index("pooled")])
            )
            context = owner, row["at_start"], tuple(row["context"])
            self.own[context, row["state"]], self.backoff[context] = row["own"], row["backoff"]
        self.states = sorted({row["state"] for row in rows} - {None})

    def chance(self, group, run, state):
        state, chance = state if state in self.states else None, 0.0
        endings = [(False, tuple(run[len(run) - k :])) for k in range(min(len(run), 32) + 1)]
        for owner in ("pooled", group):
            for ending in [*endings, (True, tuple(run))]:
                context = owner, *ending
                chance = self.own.get((context, state), 0) + self.backoff.get(context, 1) * chance
        return chance


def walk(rows, state, by, order_by, session, gap):
    """For each session: its keys, each event's place in the table and the run before it, and the open run."""
    by, order_by, session = listed(by), listed(order_by), listed(session)
    sessions = defaultdict(list)
    for position, row in enumerate(rows):
        row = {**row, ROW_ORDER: position}
        if not any(is_missing(row[name]) for name in order_by + session):
            sessions[sort_key(row[name] for name in by + session)].append(
                (tuple(row[name] for name in order_by), position)
            )
    for keys, steps in sorted(sessions.items()):
        rows_at, events, run, previous = Counter(key for key, _ in steps), [], [], None
        for key, position in sorted(steps):
            x, tied = rows[position][state], rows_at[key] > 1
            if tied or (run and gap is not None and key[0] - previous[0] > gap):
                run = []
            if not is_missing(x):
                events.append((position, run))
            run, previous = [] if tied or is_missing(x) else [*run, x], key
        yield keys[: len(by)], rows[steps[0][1]], events, run


def surprise(rows, state, model, by=None, order_by=None, session=None, gap=None):
    bits = {
        position: -math.log2(model.chance(group, run, rows[position][state]))
        for group, _, events, _ in walk(rows, state, by, order_by, session, gap)
        for position, run in events
    }
    return [bits.get(position) for position in range(len(rows))]


def predict_next(rows, state, model, top, by=None, order_by=None, session=None, gap=None):
    keys, result = list(dict.fromkeys(listed(by) + listed(session))), []
    for group, row, _, run in walk(rows, state, by, order_by, session, gap):
        named = dict(zip(key_names(keys, ["rank", "state", "probability"]), map(row.get, keys), strict=True))
        chances = {x: model.chance(group, run, x) for x in model.states}
        for rank, x in enumerate(sorted(chances, key=chances.get, reverse=True)[:top], 1):
            result.append(named | {"rank": rank, "state": x, "probability": chances[x]})
    return result
