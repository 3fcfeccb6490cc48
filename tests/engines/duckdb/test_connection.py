"""The SQL aggregates and the relation route, beyond the numbers that test_routes.py checks."""

import gc

import duckdb
import pytest

import orderest_sql as oe

CLICKS = oe.simulate(order=1, n_groups=3, n_events=400).to_arrow()
QUERY = "SELECT bic_order(page, ts) FROM clicks GROUP BY user_id"
ALL_FIRST_ORDER = [(1,)] * 3


def with_clicks(database=":memory:", **config):
    con = duckdb.connect(database, config=config)
    con.from_arrow(CLICKS).create("clicks")
    return con


@pytest.fixture
def con():
    con = with_clicks()
    oe.register(con)
    return con


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("markov_order('page', ts)", "state got the text 'page', not a column"),
        ("markov_order(page, 'ts')", "order_by got the text 'ts'"),
        ("markov_order(page, (ts, 'id'))", "order_by got the text 'id'"),
        ("markov_order(page, ts, session := 'user_id')", "session got the text"),
        ("markov_order(page, ts, session := ['user_id'])", "session got the text"),
        ("markov_order(page, ts::VARCHAR)", "is text.*CAST"),
        ("markov_order(ts::TIME::TIMETZ, ts)", "offset would be lost"),
        ("markov_order([[page]], ts)", "one plain value per row"),
        ("markov_order(page, ts, max_order := 40)", "from 1 to 32"),
        ("markov_order(page, ts, max_order := NULL)", "from 1 to 32"),
        ("markov_order(page, ts, gap := 30)", "has no unit"),
        ("markov_order(page, ts, gap := INTERVAL 1 MONTH)", "Months and years"),
        ("markov_order(page, epoch(ts), gap := INTERVAL 1 HOUR)", "plain numbers"),
        ("bic_order(page, ts, parameters := 'some')", "'full' or 'observed'"),
        ("chi_order(page, ts, gamma := 0.9, beta := 0.1)", "beta must lie"),
        ("markov_scores(page, ts, prior := [1, 2])", "6 weights"),
    ],
)
def test_a_wrong_aggregate_names_its_cause(con, call, message):
    with pytest.raises(duckdb.Error, match=message):
        con.sql(f"SELECT {call} FROM clicks GROUP BY user_id").fetchall()


def test_options_may_not_differ_between_groups():
    con = with_clicks(threads=1)
    oe.register(con)
    with pytest.raises(duckdb.Error, match="must be constants"):
        con.sql(
            "SELECT bic_order(page, ts, max_order := user_id + 1) FROM clicks GROUP BY user_id"
        ).fetchall()


@pytest.mark.parametrize("state", ["page || '!'", "coalesce(page, 'none')", "replace(page, 'page', '')"])
def test_an_expression_with_text_in_it_is_a_state(con, state):
    assert con.sql(QUERY.replace("page", state)).fetchall() == ALL_FIRST_ORDER


@pytest.mark.parametrize(
    "setting",
    ["arrow_large_buffer_size = false", "arrow_large_buffer_size = true", "produce_arrow_string_view = true"],
)
def test_text_states_keep_their_bounds(con, setting):
    con.execute(f"SET arrow_output_version = '1.4'; SET {setting}")
    query = """
        SELECT markov_estimate(pages[t], t) AS e
        FROM (VALUES (1, ['é', '', NULL, 'a', 'ab', 'b', 'a']), (2, ['', '']), (3, [NULL])) AS u(id, pages),
            unnest(range(1, len(pages) + 1)) AS times(t)
        GROUP BY id ORDER BY id
    """
    sizes = con.sql(query).select("e.n_events, e.n_states, e.n_skipped").fetchall()
    assert sizes == [(6, 5, 1), (2, 1, 0), (0, 0, 1)]
    assert con.sql("SELECT markov_estimate(NULL::VARCHAR, ts).n_skipped FROM clicks").fetchall() == [(1200,)]


def test_no_rows_and_no_states_give_null(con):
    assert con.sql("SELECT bic_order(page, ts) FROM clicks WHERE false").fetchall() == [(None,)]
    assert con.sql("SELECT markov_estimate(NULL, ts).n_skipped FROM clicks").fetchall() == [(1200,)]


def test_registering_twice_or_on_a_closed_cursor_is_harmless():
    con = with_clicks()
    with con.cursor() as cursor:
        oe.register(cursor)
    del cursor
    gc.collect()
    assert con.cursor().sql(QUERY).fetchall() == ALL_FIRST_ORDER
    oe.register(con)
    assert con.sql(QUERY).fetchall() == ALL_FIRST_ORDER


def test_registering_inside_a_transaction_that_rolls_back():
    con = with_clicks()
    con.begin()
    con.execute("DELETE FROM clicks WHERE user_id = 0")
    oe.register(con)
    assert con.sql(QUERY).fetchall() == ALL_FIRST_ORDER[1:]
    con.rollback()
    oe.register(con)
    assert con.sql(QUERY).fetchall() == ALL_FIRST_ORDER


def test_registering_again_keeps_an_open_transaction(con):
    for connection in (con.cursor(), with_clicks()):
        connection.begin()
        connection.execute("CREATE TABLE log AS SELECT 1")
        oe.register(connection)
        oe.register(connection)
        connection.commit()
        assert connection.sql("FROM log").fetchall() == [(1,)]


def test_an_export_imports_where_nothing_is_registered(con, tmp_path):
    con.execute(f"EXPORT DATABASE '{tmp_path}'")
    restored = duckdb.connect().execute(f"IMPORT DATABASE '{tmp_path}'")
    assert restored.table("clicks").shape == CLICKS.shape
    oe.register(restored)
    assert restored.sql(QUERY).fetchall() == ALL_FIRST_ORDER
    macro = "SELECT bic_order FROM markov_estimate_order('clicks', 'page', 'ts', 'user_id')"
    assert restored.cursor().sql(macro).fetchall() == ALL_FIRST_ORDER


def test_the_macros_outlast_a_change_of_database(con):
    con.execute("ATTACH ':memory:' AS other; USE other")
    assert con.sql(QUERY.replace("clicks", "memory.clicks")).fetchall() == ALL_FIRST_ORDER


@pytest.mark.parametrize("name", ["orderest_result", "orderest_events"])
def test_a_table_of_the_callers_is_never_taken_for_ours(con, name):
    con.execute(f"CREATE TABLE {name} AS SELECT 1, 2, 3, 4, 5, 6")
    orders = oe.estimate_order(con.table("clicks"), "page", by="user_id", order_by="ts", methods="bic")
    assert orders.select("bic_order").fetchall() == ALL_FIRST_ORDER


@pytest.mark.parametrize("read_only", [True, False])
def test_a_database_file_is_left_as_it_was(tmp_path, read_only):
    path = tmp_path / "clicks.duckdb"
    with_clicks(path).close()
    before = path.read_bytes()
    with duckdb.connect(path, read_only=read_only) as con:
        settings = con.sql("FROM duckdb_settings()").fetchall()
        oe.register(con)
        assert con.sql(QUERY).fetchall() == ALL_FIRST_ORDER
        orders = oe.estimate_order(con.table("clicks"), "page", by="user_id", order_by="ts")
        assert orders.select("bic_order").fetchall() == ALL_FIRST_ORDER
        assert con.sql("FROM duckdb_settings()").fetchall() == settings
    assert path.read_bytes() == before


def test_results_join_with_the_callers_tables_and_with_each_other(con):
    clicks = con.table("clicks")
    bic, chi = (
        oe.estimate_order(clicks, "page", by="user_id", order_by="ts", methods=m) for m in ("bic", "chi")
    )
    gc.collect()
    assert bic.join(chi, "user_id").select("bic_order").fetchall() == ALL_FIRST_ORDER
    assert con.sql("SELECT count(*) FROM clicks JOIN bic USING (user_id)").fetchall() == [(1200,)]


@pytest.mark.parametrize(
    "key",
    [
        "md5(user_id::VARCHAR)::UUID",
        "(user_id::HUGEINT << 125) + 1",
        "(user_id::UHUGEINT << 126) + 1",
        "user_id::BIGNUM - 1",
        "to_months(user_id::INT)",
        "(user_id::VARCHAR)::ENUM('2', '1', '0')",
        "('12:00:00+0' || user_id)::TIMETZ",
        "make_timestamp(user_id * 1000000)::TIMESTAMP_S",
        "(user_id::TINYINT)::BIT",
    ],
)
def test_keys_of_duckdbs_own_types_come_back_as_they_were(con, key):
    events = con.sql(f"SELECT {key} AS key, ts, page FROM clicks")
    result = oe.estimate_order(events, "page", by="key", order_by="ts")
    assert result.types[0] == events.types[0]
    assert events.join(result, "key").aggregate("count(*), min(n_events), max(n_events)").fetchall() == [
        (1200, 400, 400)
    ]
    as_state = oe.estimate_order(events, "key", order_by=oe.ROW_ORDER).select("n_states")
    assert as_state.fetchall() == [(3,)]
    if "TIMETZ" not in key:
        assert con.sql("SELECT markov_estimate(key, ts).n_states FROM events").fetchall() == [(3,)]


def test_a_connection_that_cannot_take_a_result_says_so():
    con = with_clicks(python_enable_replacements=False)
    with pytest.raises(oe.OrderestError, match="use the SQL aggregates"):
        oe.estimate_order(con.table("clicks"), "page", order_by="ts")
