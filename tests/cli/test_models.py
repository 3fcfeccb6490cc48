from pathlib import Path

import polars as pl
import pytest

import orderest_sql as oe

EVENTS = "clicks.csv --state page --by user_id --order-by ts"
USERS = {"state": "page", "by": "user_id", "order_by": "ts"}


@pytest.fixture
def model(orderest, clicks):
    assert orderest(f"fit {EVENTS} --max-order 3 -o model.parquet").status == 0
    return pl.read_parquet("model.parquet")


def test_the_commands_give_what_the_functions_do(orderest, clicks, model):
    assert model.equals(oe.fit(clicks, **USERS, max_order=3))
    said = orderest(f"predict {EVENTS} --model model.parquet --top 2").table
    assert said.equals(oe.predict_next(clicks, **USERS, model=model, top=2))
    scored = orderest(f"surprise {EVENTS} --model model.parquet").table
    assert scored["bits"].equals(oe.surprise(clicks, **USERS, model=model)["bits"])


def test_the_summaries(orderest, clicks, model):
    assert "Its commonest transitions" in orderest(f"fit {EVENTS}", terminal=True).words
    bits = oe.surprise(clicks, **USERS, model=model)["bits"].mean()
    assert (
        f"needs {bits:.3f} bits" in orderest(f"surprise {EVENTS} --model model.parquet", terminal=True).words
    )
    assert "probability" in orderest(f"predict {EVENTS} --model model.parquet", terminal=True).words


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("--model model.parquet -o model.parquet", "also an input"),
        ("--model clicks.csv", "Use Parquet"),
        ("--model absent.parquet", "absent.parquet"),
        ("--model model.parquet --max-order 2", "--max-order"),
    ],
)
def test_wrong_calls_leave_the_model_alone(orderest, model, rest, message):
    outcome = orderest(f"surprise {EVENTS} {rest}")
    assert (outcome.status, message in outcome.words) == (2, True)
    assert pl.read_parquet("model.parquet").equals(model)


def test_a_model_in_csv_is_only_for_reading(orderest, clicks):
    assert "write the model to a .parquet" in orderest(f"fit {EVENTS} -o model.csv").words
    assert Path("model.csv").read_text().startswith("user_id,pooled,k,at_start,context,state")
