"""The page in a real browser."""

import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.reporting.words import percent

USERS = {"state": "page", "by": "user_id", "order_by": "ts"}


def render(*arguments, **options):
    return oe.report(*arguments, **options).html


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [320, 1000])
def test_the_page_leads_with_the_finding_and_draws_the_mix_to_scale(show, clicks, width):
    page = show(render(clicks, **USERS), width)
    assert page.inner_text("h1").startswith("Use ")
    assert "memory shows in all of the 60 groups" in page.inner_text("header")
    assert "oe.recommend_order gives each its order" in page.inner_text("header")
    assert [s.get_attribute("id") for s in page.locator("section").all()] == [
        "worth",
        "groups",
        "histories",
        "data",
    ]
    assert fits(page)

    share, low, high = oe.order_mix(clicks, **USERS).select("share", "share_low", "share_high").row(2)
    row = page.locator("#groups tr", has_text="Order 2")
    track, bar, interval = (row.locator(name).bounding_box() for name in [".track", ".bar", ".range"])
    assert bar["width"] == pytest.approx(share * track["width"], abs=1)
    assert interval["x"] - track["x"] == pytest.approx(low * track["width"], abs=1)
    assert f"{percent(low)} to {percent(high)}" in row.inner_text()


def test_a_planted_history_is_listed_with_its_frequencies(show):
    events = pl.DataFrame({"page": ["ad", "shop", "leave", "mail", "shop", "buy"] * 200})
    page = show(render(events, "page", order_by=oe.ROW_ORDER))
    history = page.locator(".histories li", has_text="mail → shop → buy")
    assert " ".join(history.inner_text().split()).endswith("out of 200 times 100% up from 50%")
    # A third of the events follow "shop", where the second step settles a coin toss.
    bits = [float(row.split()[2]) for row in page.locator("#worth tbody tr").all_inner_texts()[1:3]]
    assert bits == pytest.approx([1 / 3, 0], abs=0.03)
    assert page.inner_text(".chosen").startswith("2 steps")


def test_pooled_unlike_users_are_not_passed_off_as_memory(show):
    events = oe.simulate(order=1, n_groups=200, n_events=60)
    text = show(render(events, "page", order_by="ts", session="user_id")).inner_text("header")
    assert "At least 1 step matters within single visits. The rest of the gain may come from" in text


def test_a_bot_and_a_stray_visitor_stand_out(show, nasty):
    pages = oe.simulate(order=0, n_groups=1, n_events=2000)["page"].replace("page_0", nasty[0])
    usual = pl.select(page=pages.gather(pl.int_range(6000, eager=True) // 3), visit=pl.int_range(6000) // 30)
    bot = {"page": [nasty[0]] * 300 + [None, "page_1"], "visit": [nasty[1]] * 302}
    stray = {"page": [f"odd_{i}" for i in range(25)], "visit": ["stray"] * 25}
    events = pl.concat([usual.cast(pl.String), pl.DataFrame(bot), pl.DataFrame(stray)])
    page = show(render(events, "page", session="visit", order_by=oe.ROW_ORDER), 320)
    most, least = (
        " ".join(each.locator("li").first.inner_text().split()) for each in page.locator(".sessions").all()
    )
    assert most.startswith("visit stray 25 events")
    assert most.endswith("odd_6 odd_7 …")
    assert least.startswith(f"visit {nasty[1]} 301 events")
    assert least.endswith(f"{nasty[0]} ×300 page_1")
    assert fits(page)


def test_a_notebook_shows_the_page_and_keeps_its_own_style(show, clicks, tmp_path):
    report = oe.report(clicks.head(3000), **USERS)
    notebook = show(f"<style>h1 {{ color: red }}</style><h1>Mine</h1>{report._repr_html_()}")
    headline = notebook.frame_locator("iframe").locator("h1")
    assert repr(report).startswith(headline.inner_text())
    assert headline.evaluate("h => getComputedStyle(h).color") != "rgb(255, 0, 0)"
    assert notebook.evaluate("getComputedStyle(document.body).maxWidth") == "none"
    report.save(tmp_path / "saved.html")
    assert (tmp_path / "saved.html").read_text(encoding="utf-8") == report.html


def test_a_few_groups_each_get_an_answer(show, clicks):
    events = clicks.head(3001)
    page = show(render(events, **USERS), 320)
    answers = page.locator(".list tbody tr").all_inner_texts()
    assert len(answers) == 3
    assert answers[2].split("\t") == ["2", "1", "Cannot tell: no two events in a row"]
    assert fits(page)


def test_a_million_short_groups_make_a_small_page(show):
    row = pl.int_range(1_100_000)
    events = pl.select(user_id=row % 10**6, ts=row, page=row.hash() % 3)
    html = render(events, **USERS)
    page = show(html)
    assert len(html) < 30_000
    assert "1,000,000 groups" in page.inner_text("header")
    assert page.inner_text("h1").startswith("Use no history")
    assert "90%" in page.locator("#groups tr", has_text="No two events in a row").inner_text()


def test_users_text_stays_text(show, nasty, tmp_path):
    state, user, time = nasty[:3]
    steps = pl.DataFrame({state: [*nasty * 30, None], time: [0, *range(180)]})
    pl.DataFrame({user: nasty}).join(steps, how="cross").write_parquet(tmp_path / "a.parquet")
    files = oe.Files(tmp_path / "a.parquet", where=f"{time}!=")
    page = show(render(files, state, by=user, order_by=time, title=nasty[2] + "\udcff"), 320)
    assert page.locator("script, img, a").count() == 0
    assert nasty[2] in page.title()
    text = page.inner_text("body")
    assert all(value in page.inner_text("#histories") for value in nasty[:4])
    assert all(value in page.inner_text("footer") for value in (state, time))
    assert f"with no {state!r}" in text
    assert r"\u202egnp.exe\x00" in text
    assert "w" * 100 not in text
    assert fits(page)


def test_sepsis_asks_for_its_tie_breaker(show, data_dir):
    cases = {"events": data_dir / "sepsis.parquet", "state": "activity", "by": "case_id", "title": "sepsis"}
    tied = show(render(**cases, order_by="timestamp"), 320)
    assert "49% of the events share their time" in tied.inner_text("h1")
    assert "oe.ROW_ORDER" in tied.inner_text("#data")
    mended = show(render(**cases, order_by=["timestamp", "row"]), 320)
    assert "oe.ROW_ORDER" not in mended.inner_text("body")
    assert "ER Registration → ER Triage" in mended.inner_text("#histories")
    release = " ".join(mended.locator(".histories li", has_text="Release A → Return ER").inner_text().split())
    assert "out of 671 times; 59% ended there 41% up from 2%" in release
    assert fits(tied)
    assert fits(mended)
