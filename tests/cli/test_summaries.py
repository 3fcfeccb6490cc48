import re

import polars as pl

import orderest_sql as oe

CLICKS = "clicks.csv --state page --by user_id --order-by ts"


def test_the_summary_agrees_with_the_table(orderest, clicks):
    short = clicks.filter(pl.col("user_id") < 3).group_by("user_id").first()
    pl.concat([clicks, short.with_columns(pl.col("user_id") + 100)]).write_csv("clicks.csv")
    table = orderest(f"estimate {CLICKS}").table
    shown = orderest(f"estimate {CLICKS}", terminal=True)
    at_two = [table.filter(best_order=2, status="ok").height]
    at_two += [(table[name] == 2).sum() for name in ["best_order", "bic_order", "chi_order"]]
    assert " 2 {} {} {} {} ".format(*at_two) in shown.words
    assert f"{(table['status'] != 'ok').sum()} groups" in shown.words
    assert "3 too_short: no two events in a row" in shown.words
    assert "The first 5 of 23 rows" in shown.words
    assert max(len(re.sub(r"\x1b\[[0-9;]*m", "", line)) for line in shown.out.splitlines()) <= 80


def test_one_group_gets_a_sentence(orderest):
    oe.simulate(order=2, n_groups=2, n_events=3000).write_csv("clicks.csv")
    shown = orderest(f"estimate {CLICKS} --where user_id=0", terminal=True)
    assert "where user_id=0, in 1 group. Order 2, with probability" in shown.words


def test_no_rows(orderest, clicks):
    for command in ["estimate", "scores", "counts", "histories", "mix"]:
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


def test_a_pooled_mixture_points_to_by_and_mix(orderest):
    oe.simulate(order=1, n_groups=200, n_events=60).write_parquet("a.parquet")
    outcome = orderest("estimate a.parquet --state page --session user_id --order-by ts")
    assert outcome.table["status"].item() == "mixed"
    assert "--by" in outcome.err
    assert "orderest mix" in outcome.err


def test_users_text_is_no_markup_and_no_escape_code(orderest):
    nasty = ["\x1b]0;title\x07", "[/bold][red]x", ":smile:", "\u202egnp.exe", "a\x9b2J\r"]
    pl.DataFrame({"\x1b[2J": nasty, "page": nasty}).write_parquet("\x1b[2J.parquet")
    shown = orderest("counts \x1b[2J.parquet --state page --by \x1b[2J --row-order", terminal=True)
    failed = orderest("counts \x1b[2J.parquet --state url --row-order", terminal=True)
    assert (shown.status, failed.status) == (0, 2)
    assert (shown.words + failed.words).isprintable()
    for text in [r"\x1b]0;title\x07", "[/bold][red]x", ":smile:", r"\u202egnp.exe"]:
        assert text in shown.words
