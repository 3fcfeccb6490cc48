"""DuckDB's side of the counts: where the table comes from, what is left behind, and wrong calls."""

import re

import duckdb
import pytest

import orderest_sql as oe
from orderest_sql.engines.duckdb.counts import SOURCE, as_temporary, macro_script
from orderest_sql.engines.duckdb.quoting import quote_name
from tests.messy import quote_text

CLICKS = """
    CREATE TABLE clicks AS
    SELECT 1 AS user_id, n, TIMESTAMP '2025-01-01' + to_minutes(n) AS ts, page, [n] AS tags, n > 0 AS later
    FROM (VALUES (0, 'a'), (10, 'b'), (50, 'a')) AS rows(n, page)
"""
COUNTS = [(0, [], "a", 2), (0, [], "b", 1), (1, ["a"], "b", 1), (1, ["b"], "a", 1)]


@pytest.fixture
def con():
    return duckdb.connect().execute(CLICKS).execute(macro_script())


def macro_counts(con, table="clicks", arguments="order_by := ['ts']"):
    return con.sql(
        f"FROM markov_block_counts({quote_text(table)}, 'page', {arguments}, max_order := 1)"
    ).fetchall()


def relation_counts(relation, **layout):
    return oe.block_counts(relation, "page", **{"order_by": "ts"} | layout, max_order=1)


@pytest.mark.parametrize(
    ("create", "name"),
    [
        ("CREATE VIEW recent", "recent"),
        ("CREATE TEMP TABLE recent", "Recent"),
        ("CREATE SCHEMA web; CREATE TABLE web.visits", "web.visits"),
        ("ATTACH ':memory:' AS other; CREATE TABLE other.visits", "other.main.visits"),
        ('CREATE TABLE "my clicks; --"', "my clicks; --"),
        ('CREATE TABLE "v1.""2"""', 'main."v1.""2"""'),
    ],
)
def test_any_table_can_be_named(con, create, name):
    con.execute(f"{create} AS FROM clicks")
    assert macro_counts(con, name) == COUNTS


def test_a_file_or_a_cte_can_be_named(con, tmp_path):
    path = str(tmp_path / "2025.01.parquet")
    con.table("clicks").write_parquet(path)
    assert macro_counts(con, path) == COUNTS
    query = "WITH mine AS (FROM clicks) FROM markov_block_counts('mine', 'page', 'ts', max_order := 1)"
    assert con.sql(query).fetchall() == COUNTS


def test_our_own_names_capture_no_table(con):
    names = re.findall(r"(\w+) AS (?:MATERIALIZED )?\(", macro_script())
    assert "windows" in names
    for name in {*names, "source", SOURCE}:
        con.execute(f"CREATE TABLE {quote_name(name)} AS FROM clicks")
        assert macro_counts(con, name) == COUNTS
        assert relation_counts(con.sql(f"FROM {quote_name(name)}")).fetchall() == COUNTS


def test_stored_macros_need_no_python(tmp_path):
    with duckdb.connect(tmp_path / "web.db") as con:
        con.execute(CLICKS).execute(macro_script())
    with duckdb.connect(tmp_path / "web.db", read_only=True) as con:
        assert macro_counts(con) == COUNTS


def test_a_read_only_database(tmp_path):
    with duckdb.connect(tmp_path / "web.db") as con:
        con.execute(CLICKS)
    with duckdb.connect(tmp_path / "web.db", read_only=True) as con:
        assert relation_counts(con.table("clicks")).fetchall() == COUNTS
        assert macro_counts(con.execute(as_temporary(macro_script()))) == COUNTS


def test_a_relation_leaves_nothing_behind_and_stays_valid():
    con = duckdb.connect().execute(CLICKS)
    catalog = "SELECT (SELECT count(*) FROM duckdb_functions()), (SELECT count(*) FROM duckdb_columns())"
    before = con.sql(catalog).fetchall(), con.table("clicks").fetchall()
    everything = relation_counts(con.table("clicks"), by="user_id")
    early = relation_counts(con.table("clicks").filter("n < 50"), by="user_id", order_by=oe.ROW_ORDER)
    assert everything.fetchall() == [(1, *row) for row in COUNTS]
    assert len(everything.join(early, "user_id").fetchall()) == 4 * 3
    assert len(early.join(con.table("clicks"), "state = page").fetchall()) == 4
    assert (con.sql(catalog).fetchall(), con.table("clicks").fetchall()) == before


def test_a_volatile_source_is_read_once(con):
    con.execute("CREATE VIEW noise AS SELECT range AS ts, random() AS page FROM range(100)")
    assert sum(count for k, _, _, count in macro_counts(con, "noise") if k == 0) == 100


def test_a_default_collation_merges_nothing(con):
    con.execute("SET default_collation = 'nocase'; UPDATE clicks SET page = 'A' WHERE page = 'b'")
    assert [state for _, _, state, _ in macro_counts(con)] == ["A", "a", "a", "A"]


@pytest.mark.parametrize("kind", ["TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMPTZ", "TIMESTAMPTZ_NS", "TIME"])
def test_gaps_on_every_kind_of_time(con, kind):
    con.execute(f"CREATE VIEW timed AS SELECT ts::{kind} AS ts, page FROM clicks")
    assert macro_counts(con, "timed", "order_by := 'ts', gap := INTERVAL 10 MINUTE") == COUNTS[:3]


@pytest.mark.parametrize("kind", ["HUGEINT", "UHUGEINT", "DECIMAL(38, 0)"])
def test_gaps_on_the_widest_numbers(con, kind):
    con.execute(f"CREATE VIEW wide AS SELECT (n + {10**37})::{kind} AS n, page FROM clicks")
    assert macro_counts(con, "wide", "order_by := 'n', gap := 39") == COUNTS[:3]


def test_an_infinite_time_is_a_long_pause(con):
    con.execute("UPDATE clicks SET ts = 'infinity' WHERE n = 50")
    assert macro_counts(con, arguments="order_by := 'ts', gap := '1h'") == COUNTS[:3]


def test_uuids_and_intervals_as_states(con):
    con.execute("CREATE VIEW ids AS SELECT ts, md5(page)::UUID AS page FROM clicks")
    assert [count for *_, count in macro_counts(con, "ids")] == [2, 1, 1, 1]
    con.execute(
        "CREATE VIEW waits AS SELECT ts, if(later, INTERVAL 1 DAY, INTERVAL 24 HOUR) AS page FROM clicks"
    )
    assert [count for *_, count in macro_counts(con, "waits")] == [3, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'clicks', 'page'", "order_by is required"),
        ("'clicks', 'page', order_by := []", "order_by is required"),
        ("'click', 'page', 'ts'", 'Did you mean "clicks"'),
        ("NULL, 'page', 'ts'", "must name a table"),
        ("'clicks', 'pgae', 'ts'", 'column named "pgae"'),
        ("'clicks', 'page', 'ts', by := ['user']", 'column named "user"'),
        ("'clicks', 'page\" FROM clicks; --', 'ts'", "does not have a column named"),
        ("'clicks', ['page'], 'ts'", "state must name the column"),
        ("'clicks', 'page', [1]", "order_by must be a column name"),
        ("'clicks', 'page', 'ts', session := ['n', NULL]", "session must be a column name"),
        ("'clicks', 'page', 'page'", "is text, and times sorted as text"),
        ("'clicks', 'tags', 'ts'", "one plain value per row"),
        ("'clicks', 'page', 'ts', max_order := 0", "from 1 to 32; got 0"),
        ("'clicks', 'page', 'ts', max_order := 1000000000", "from 1 to 32"),
        ("'clicks', 'page', 'ts', max_order := 2.5", "from 1 to 32"),
        ("'clicks', 'page', 'ts', max_order := NULL", "from 1 to 32"),
        ("'clicks', 'page', 'ts', halves := 'maybe'", "halves must be true or false"),
        ("'clicks', 'page', 'ts', gap := 30", "gap has no unit"),
        ("'clicks', 'page', 'n', gap := INTERVAL 1 HOUR", "holds plain numbers"),
        ("'clicks', 'page', 'later', gap := 1", "gap needs times or numbers"),
        ("'clicks', 'page', 'ts', gap := INTERVAL 1 MONTH", "Months and years vary"),
        ("'clicks', 'page', 'ts', gap := -INTERVAL 1 HOUR", "not negative"),
        ("'clicks', 'page', 'n', gap := -1", "not negative"),
        ("'clicks', 'page', 'ts', gap := 'soon'", "gap must be a duration"),
        ("'clicks', 'page', 'rowid', gap := 1", "Put one before rowid"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(con, arguments, message):
    with pytest.raises(duckdb.Error, match=re.escape(message)):
        con.sql(f"FROM markov_block_counts({arguments})").fetchall()


@pytest.mark.parametrize("gap", ["30", "1M", "1 month", "1h soon", "-01:00:00"])
def test_text_that_is_no_duration_is_refused_as_in_python(con, gap):
    with pytest.raises(duckdb.Error, match="Cannot read gap"):
        con.execute("SELECT markov_nanoseconds(?)", [gap])
    with pytest.raises(oe.OrderestError, match="Cannot read gap"):
        relation_counts(con.table("clicks"), gap=gap)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (oe.conditional_frequencies, {"by": "user_id"}),
        (oe.block_counts, {"by": "user_id"}),
        (oe.block_counts, {"session": "user_id", "halves": True}),
    ],
)
def test_counts_finish_in_little_memory(tmp_path, function, options):
    """With a grouping of its own for each order, the query fails even in 200 MB."""
    con = duckdb.connect(config={"threads": 2, "memory_limit": "128MB", "temp_directory": str(tmp_path)})
    events = con.sql(
        "SELECT range % 1000 AS user_id, range AS ts, hash(range) % 20 AS page FROM range(100000)"
    )
    counts = function(events, "page", order_by="ts", max_order=5, **options).pl()
    assert counts["count"].sum() == 1000 * sum(100 - k for k in range(6))
