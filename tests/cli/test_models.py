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
        ("--model clicks.csv", "of a model. Use Parquet"),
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


def write_paths(name, user, pages):
    events = pl.DataFrame({"user_id": user, "ts": range(len(pages)), "page": pages})
    events.write_csv(name)
    return events


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (("7", ["1", "2", "home"] * 9), ("7", ["1", "2", "1", "30"])),
        (("7", ["1", "2", "3"] * 9), ("7", ["1", "home", "1", "2"])),
        (("guest", ["a", "b"] * 9), ("7", ["a", "b"])),
    ],
)
def test_a_csv_fits_its_model_whichever_happens_to_be_all_digits(orderest, earlier, later):
    model = oe.fit(write_paths("clicks.csv", *earlier), **USERS)
    assert orderest(f"fit {EVENTS} -o model.parquet").status == 0
    events = write_paths("clicks.csv", *later)
    for command, function in [("surprise", oe.surprise), ("predict", oe.predict_next)]:
        assert orderest(f"{command} {EVENTS} --model model.parquet -o out.parquet").status == 0
        measure = "bits" if command == "surprise" else "probability"
        expected = function(events, **USERS, model=model)[measure].to_list()
        assert pl.read_parquet("out.parquet")[measure].to_list() == pytest.approx(expected)
        assert function("clicks.csv", **USERS, model="model.parquet")[measure].to_list() == pytest.approx(
            expected
        )


@pytest.mark.parametrize("pages", [["1.0", "2.0"], ["1", "02"], ["home", "cart"]])
def test_text_that_may_not_be_a_model_s_integers_is_refused(orderest, pages):
    oe.fit([1, 2] * 9).write_parquet("model.parquet")
    write_paths("clicks.csv", "7", pages)
    assert "but the model's 'state' is Int64" in orderest(f"surprise {EVENTS} --model model.parquet").words


def test_integers_in_parquet_are_not_text(orderest):
    write_paths("clicks.csv", "7", [1, 2]).write_parquet("clicks.parquet")
    with pytest.raises(oe.OrderestError, match="but the model's 'state' is String"):
        oe.surprise("clicks.parquet", **USERS, model=oe.fit(["1", "2"]))
