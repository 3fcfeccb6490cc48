"""The leading sentences, for findings written by hand."""

import pytest

from orderest_sql.layout import Layout
from orderest_sql.reporting.findings import Answer, Findings, Forecast, Groups
from orderest_sql.reporting.verdict import verdict
from orderest_sql.reporting.words import PYTHON, SHELL

VISITS = Layout("page", session=("visit",))


def told(use=2, status="ok", at_least=2, accuracy=0.68, layout=VISITS, groups=None, tied=0, terms=SHELL):
    forecast = None if use is None else Forecast(use, [4, 2, 1.76, 1.7], [0.2, 0.66, accuracy, accuracy])
    answer = Answer(1000, 5, 2, 0.97, status, at_least)
    headline, support = verdict(Findings(layout, 3, 1000, tied, 0, answer, forecast, None, groups), terms)
    return " ".join([headline, *support])


def test_the_decision_comes_first():
    assert told() == (
        "Use 2 steps of history: 12% less uncertainty than first order, and the right guess 68% of the time, "
        "up from 66%. At least 2 steps matter within single visits. Order 2 fits best, with probability 97%."
    )


@pytest.mark.parametrize(
    ("findings", "words"),
    [
        ({"accuracy": 0.661}, "66% of the time either way."),
        ({"accuracy": 0.64}, "64% of the time, down from 66%."),
        (
            {"use": 0, "at_least": 0},
            "The commonest state is the right guess 20% of the time. No memory is certain",
        ),
        ({"use": 1, "at_least": 1}, "Use 1 step of history, which gives the right guess 66% of the time."),
        ({"use": 1, "at_least": 1}, "A longer history adds too little"),
        ({"at_least": 3}, "At least 3 steps matter within single visits, but more than 2 add too little"),
        ({"at_least": 1}, "At least 1 step matters within single visits. The rest of the gain may come from"),
        ({"layout": Layout("page")}, "At least 2 steps matter. Order 2"),
        ({"status": "mixed"}, "Habits that change over time can explain"),
        ({"use": 3}, "pass --max-order 6."),
        ({"use": 3, "terms": PYTHON}, "pass max_order=6."),
        ({"use": None}, "There are too few steps"),
        ({"status": "single_state"}, "The order cannot be told: only one state occurs."),
        ({"tied": 490}, "The data needs mending first: 49% of the events"),
        ({"tied": 100}, "10% of the events share their time"),
        (
            {"groups": Groups(9, 3, {"inconclusive": 9}, [9, 0, 0, 0])},
            "lack of events, as a typical one has 3.",
        ),
        (
            {"groups": Groups(9, 99, {"ok": 9}, [9, 9, 4, 0])},
            "in all of the 9 groups, and at least 2 steps in 4.",
        ),
        # So few may be false alarms.
        (
            {"groups": Groups(900, 9, {"ok": 900}, [200, 90, 9, 0])},
            "45% of the 200 groups with 10 events or more.",
        ),
        ({"groups": Groups(900, 99, {"ok": 200}, [200, 0, 0, 0])}, "in none of a sample of 200 groups."),
        ({"groups": Groups(9, 99, {"ok": 9}, [9, 9, 9, 0], 0.3)}, "30% less uncertainty than one for all"),
    ],
)
def test_what_is_said(findings, words):
    assert words in told(**findings)
