import re
from pathlib import Path

import polars as pl

import orderest_sql as oe
from orderest_sql.cli import commands

CLICKS = "clicks.csv --state page --by user_id --order-by ts"


def test_the_summary_agrees_with_the_table(orderest, clicks):
    short = clicks.filter(pl.col("user_id") < 3).group_by("user_id").first()
    pl.concat([clicks, short.with_columns(pl.col("user_id") + 100)]).write_csv("clicks.csv")
    table = orderest(f"estimate {CLICKS}").table
    shown = orderest(f"estimate {CLICKS}", terminal=True)
    at_two = [table.filter(best_order=2, status="ok").height]
    at_two += [(table[name] == 2).sum() for name in ["at_least", "best_order", "bic_order", "chi_order"]]
    assert " 2 {} {} {} {} {} ".format(*at_two) in shown.words
    assert f"{(table['status'] != 'ok').sum()} groups" in shown.words
    assert "3 too_short: no two events in a row" in shown.words
    assert "The first 5 of 23 rows" in shown.words
    assert max(len(re.sub(r"\x1b\[[0-9;]*m", "", line)) for line in shown.out.splitlines()) <= 80


def test_one_group_gets_a_sentence(orderest):
    oe.simulate(order=2, n_groups=2, n_events=3000).write_csv("clicks.csv")
    shown = orderest(f"estimate {CLICKS} --where user_id=0", terminal=True)
    assert "where user_id=0, in 1 group. Use 2 steps of history" in shown.words
    assert "At least 2 steps matter. Order 2 fits best, with probability" in shown.words
    assert "user_id best_order at_least probability status" in shown.words


def test_a_key_may_be_named_like_any_column(orderest, clicks):
    names = ["status", "at_least", "k", "share", "times", "len", "^k.*$"]
    clicks.head(7200).with_columns(pl.col("user_id").alias(name) for name in names).write_parquet("a.parquet")
    events = "a.parquet --state page --order-by ts --max-order 2 --by " + " --by ".join(names)
    for command in [
        "estimate --method bic",
        "estimate",
        "recommend",
        "tests",
        "histories",
        "counts --frequencies",
    ]:
        assert "in 12 groups" in orderest(f"{command} {events}", terminal=True).words


def test_no_rows(orderest, clicks):
    for command in ["estimate", "recommend", "tests", "scores", "counts", "histories", "mix"]:
        outcome = orderest(f"{command} {CLICKS} --where page=typo", terminal=True)
        assert outcome.status == 0
        assert outcome.err.startswith("No row passes --where. Check its values.\nNo row has the value in")


def test_duplicates_and_coarse_times_get_different_advice(orderest, clicks):
    clean = orderest(f"estimate {CLICKS}")
    pl.concat([clicks, clicks.gather_every(10)]).write_csv("clicks.csv")
    advice = orderest(f"estimate {CLICKS}").err
    assert "2,400 events (18%) are tied" in advice
    assert "--drop-duplicates" in advice
    assert "--row-order" not in advice
    assert orderest(f"estimate {CLICKS} --drop-duplicates") == clean

    clicks.with_columns(pl.col("ts").dt.truncate("10m")).write_csv("clicks.csv")
    advice = orderest(f"histories {CLICKS}").err
    assert "too coarse" in advice
    assert "--row-order" in advice
    assert "look like duplicated rows" not in advice
    assert orderest(f"estimate {CLICKS} --row-order") == clean


def test_every_skipped_row_is_mentioned(orderest, clicks):
    clicks[0, "page"] = None
    clicks[1, "ts"] = None
    clicks.write_csv("clicks.csv")
    for command in ["estimate", "counts"]:
        assert (
            "Skipped 2 rows (<1%): 1 with no 'page' and 1 with no 'ts'" in orderest(f"{command} {CLICKS}").err
        )


def test_look_alike_values_are_mentioned(orderest, clicks):
    clicks[0, "page"] = "Page_1"
    clicks.write_csv("clicks.csv")
    outcome = orderest(f"estimate {CLICKS}")
    assert outcome.table["n_states"][0] == 4
    assert "such as 'Page_1' and 'page_1'" in outcome.err


def test_groups_are_pooled_for_the_decision_and_the_advice_leads_to_an_answer(orderest, clicks):
    pooled = orderest(f"recommend {CLICKS.replace('--by', '--session')}", terminal=True).words
    decision = re.search("Use .*? of the time", pooled)[0]
    for methods in ("--method bic", ""):
        shown = orderest(f"estimate {CLICKS} {methods}", terminal=True).words
        assert f"in 20 groups. {decision}" in shown
    assert "orderest recommend gives each its order" in shown
    n_second = (orderest(f"recommend {CLICKS}").table["useful_order"] == 2).sum()
    assert n_second > 10
    assert f" 2 {n_second} " in orderest(f"recommend {CLICKS}", terminal=True).words


def test_short_users_of_one_site_are_sent_to_borrow_and_it_helps(orderest):
    site = oe.simulate(order=1, n_groups=1, n_events=12_000).with_columns(user_id=pl.int_range(12_000) // 12)
    site.write_csv("clicks.csv")
    assert "pass --borrow" in orderest(f"estimate {CLICKS}", terminal=True).words
    assert "--borrow" not in orderest(f"estimate {CLICKS} --borrow", terminal=True).words
    alone, helped = (orderest(f"estimate {CLICKS} {flag}").table for flag in ("", "--borrow"))
    assert (alone["at_least"] == 1).mean() < 0.5 < (helped["at_least"] == 1).mean()
    assert orderest(f"scores {CLICKS} --borrow").table["posterior"].max() == helped["probability"].max()
    assert "of the 1,000 groups with 10 events or more" in orderest(f"mix {CLICKS}", terminal=True).words


def test_an_order_cut_short_names_a_higher_one(orderest, clicks):
    line = f"recommend {CLICKS} --where user_id=0"
    assert "pass --max-order 5." in orderest(f"{line} --max-order 2", terminal=True).words
    assert "--max-order" not in orderest(f"{line} --max-order 5", terminal=True).words


def test_a_pipe_does_not_pay_for_the_decision(orderest, clicks, monkeypatch):
    monkeypatch.delattr(commands, "find")
    assert orderest(f"estimate {CLICKS}").table.height == 20
    assert orderest(f"estimate {CLICKS} -o out.csv").status == 0


def test_the_tests_name_the_deepest_lag(orderest, clicks):
    assert (
        "The state 2 steps back matters"
        in orderest(f"tests {CLICKS} --where user_id=0 --max-order 2", terminal=True).words
    )
    assert " 2 20 20 100% " in orderest(f"tests {CLICKS}", terminal=True).words


def test_shares_count_the_visits_that_end(orderest):
    line = "a.txt --split , --max-order 2"
    Path("a.txt").write_text("in,out\n" * 60 + "in,out,back\n" * 40)
    assert "out back 100 0.400 0.167 0.600" in orderest(f"histories {line}", terminal=True).words
    assert "out back 40 40 1.000 0.600" in orderest(f"counts {line} --frequencies", terminal=True).words


def test_users_text_is_no_markup_and_no_escape_code(orderest):
    nasty = ["\x1b]0;title\x07", "[/bold][red]x", ":smile:", "\u202egnp.exe", "a\x9b2J\r"]
    pl.DataFrame({"\x1b[2J": nasty, "page": nasty}).write_parquet("\x1b[2J.parquet")
    shown = orderest("counts \x1b[2J.parquet --state page --by \x1b[2J --row-order", terminal=True)
    failed = orderest("counts \x1b[2J.parquet --state url --row-order", terminal=True)
    assert (shown.status, failed.status) == (0, 2)
    assert (shown.words + failed.words).isprintable()
    for text in [r"\x1b]0;title\x07", "[/bold][red]x", ":smile:", r"\u202egnp.exe"]:
        assert text in shown.words
