import io
import sys

import pytest

CLICKS = "--state page --by user_id --order-by ts --method bic"


@pytest.mark.parametrize(
    ("line", "option"),
    [
        (f"estimate clicks.csv {CLICKS} --state ts", "--state"),
        (f"estimate clicks.csv {CLICKS} -o a.csv --output=b.csv", "--output"),
        ("simulate --seed 1 --seed 2", "--seed"),
    ],
)
def test_an_option_of_one_value_is_not_repeated(orderest, line, option):
    outcome = orderest(line)
    assert outcome.status == 2
    assert f"{option} takes one value, but is given 2 times" in outcome.err


@pytest.mark.parametrize("writer", ["csv", "ndjson", "json", "parquet"])
def test_standard_input(orderest, clicks, monkeypatch, writer):
    def piped(line):
        getattr(clicks, f"write_{writer}")(data := io.BytesIO())
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.getvalue())))
        return orderest(line)

    assert piped(f"estimate - {CLICKS}") == orderest(f"estimate clicks.csv {CLICKS}")
    assert [piped(f"estimate - {CLICKS} -o a.csv").status for _ in ("new", "replaced")] == [0, 0]
    assert piped(f"estimate - {CLICKS} --session visit").err.startswith("Error: standard input")


def test_the_reading_options_reach_the_files(orderest, tmp_path):
    (tmp_path / "a.tsv").write_text('page\tterm\na\t"red\nNA\tx\nb\t55"\n')
    outcome = orderest("estimate a.tsv --state page --row-order --no-quotes --null NA --where term!=y")
    assert outcome.table.select("n_events", "n_skipped").row(0) == (2, 1)
    assert "No row has the value in the condition 'term!=y'." in outcome.err
