"""The table macros that call Python give what the functions give."""

import duckdb
import numpy as np
import pytest

import orderest_sql as oe
from benchmarks import sites
from orderest_sql.aggregates import TABLE_MACROS
from tests import messy
from tests.messy import quote_text

CLICKS = oe.simulate(order=[0, 1, 2], n_groups=12, n_events=150)
VISITS, _ = sites.visitors(400, 30, sites.SITES[0], [0.3, 0.7], np.random.default_rng(1))
PER_USER = "order_by := ['ts'], by := ['user_id']"
each_function = pytest.mark.parametrize("function", TABLE_MACROS, ids=lambda function: function.__name__)


@pytest.fixture(scope="module")
def database():
    con = duckdb.connect()
    con.from_arrow(CLICKS.to_arrow()).create("clicks")
    con.from_arrow(VISITS.to_arrow()).create("visits")
    oe.register(con)
    return con


@pytest.fixture
def con(database):
    with database.cursor() as cursor:
        yield cursor


def sql(value):
    if isinstance(value, list):
        return f"[{', '.join(map(sql, value))}]"
    return quote_text(value) if isinstance(value, str) else str(value)


def macro(function, table, state, gap="NULL", **arguments):
    named = "".join(f", {name} := {sql(value)}" for name, value in arguments.items())
    return f"FROM markov_{function.__name__}({sql(table)}, {sql(state)}, gap := {gap}{named})"


def assert_as_for_a_relation(con, function, table, state, **arguments):
    actual = con.sql(macro(function, table, state, **arguments))
    expected = function(con.table(table), state, **arguments)
    assert (actual.columns, actual.types) == (expected.columns, expected.types)
    as_text = "COLUMNS(*)::VARCHAR"
    assert actual.select(as_text).fetchall() == expected.select(as_text).fetchall()


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE + 4))
def test_messy_tables(seed):
    case = messy.case(seed)
    con = case.connect()
    oe.register(con)
    layout = {"by": case.by, "order_by": case.sql_order_by, "session": case.session, "gap": case.sql_gap}
    max_order = {"max_order": case.options["max_order"]}
    calls = {
        oe.estimate_order: case.options | {"methods": ["aic", "bayes", "chi"], "borrow": seed % 2 == 0},
        oe.order_scores: case.options,
        oe.order_tests: max_order,
        oe.key_histories: max_order | {"top": 3},
        oe.recommend_order: max_order | {"tolerance": 0.1},
        oe.fit: max_order,
    } | ({oe.order_mix: max_order | {"min_events": 3}} if case.by else {})
    for function, options in calls.items():
        expected = function(case.frame, case.state, **case.layout, **options)
        actual = con.sql(macro(function, "events", case.state, **layout, **options))
        assert actual.columns == expected.columns
        messy.assert_rows(actual, messy.plain(expected))


@each_function
@pytest.mark.parametrize("rows", ["true", "false"])
def test_the_defaults_are_the_functions(con, function, rows):
    con.execute(f"CREATE TEMP VIEW some_clicks AS FROM clicks WHERE {rows}")
    assert_as_for_a_relation(con, function, "some_clicks", "page", by="user_id", order_by="ts")
    if function is not oe.order_mix:
        assert_as_for_a_relation(con, function, "some_clicks", "page", session="user_id", order_by="ts")


@pytest.mark.parametrize("function", [oe.estimate_order, oe.order_scores])
def test_borrowing_sees_every_group(con, function):
    layout = {"by": "user", "order_by": "t"}
    borrowed = function(VISITS, "page", **layout, borrow=True)
    assert not borrowed.equals(function(VISITS, "page", **layout))
    actual = con.sql(macro(function, "visits", "page", **layout, borrow=True))
    messy.assert_rows(actual, messy.plain(borrowed))


@pytest.mark.parametrize(
    "cast",
    [
        "md5({}::VARCHAR)::UUID",
        "({}::HUGEINT << 100) + 1",
        "~{}::UHUGEINT",
        "{}::BIGNUM - 1",
        "to_hours({})",
        "('12:00:00+0' || {} % 10)::TIMETZ",
        "make_timestamp({} * 1000000)::TIMESTAMP_S",
        "{}::SMALLINT::BIT",
        "nullif({}, {})",
    ],
)
def test_keys_and_states_of_duckdbs_own_types(con, cast):
    key, state = (cast.replace("{}", column) for column in ("user", "page"))
    con.execute(
        f"CREATE TEMP VIEW typed AS SELECT {key} AS key, {state} AS page, t FROM visits WHERE user < 9"
    )
    for function in (oe.estimate_order, oe.fit):
        assert_as_for_a_relation(con, function, "typed", "page", by="key", order_by="t", max_order=2)


def test_uuids_borrow_as_they_do_in_a_relation(con):
    con.execute("CREATE TEMP VIEW typed AS SELECT * REPLACE (md5(user::VARCHAR)::UUID AS user) FROM visits")
    assert_as_for_a_relation(con, oe.estimate_order, "typed", "page", by="user", order_by="t", borrow=True)


def test_a_list_of_states_in_each_row(con):
    con.execute("""
        CREATE TEMP TABLE paths AS
        SELECT true_order, list(page ORDER BY ts) AS path FROM clicks GROUP BY true_order, user_id
    """)
    for function in (oe.estimate_order, oe.key_histories):
        expected = function(con.table("paths").pl(), "path", by="true_order")
        assert expected.height
        messy.assert_rows(con.sql(macro(function, "paths", "path", by="true_order")), messy.plain(expected))


def test_a_column_may_have_two_roles(con):
    layout = {"by": ["true_order", "user_id"], "session": "user_id", "order_by": "ts"}
    assert_as_for_a_relation(con, oe.estimate_order, "clicks", "page", **layout, methods="bic")


def test_a_fitted_table_is_a_model(con):
    con.execute(f"CREATE TEMP TABLE model AS FROM markov_fit('clicks', 'page', {PER_USER})")
    scored = con.sql(f"FROM markov_surprise('clicks', 'page', {PER_USER}, model := 'model')")
    layout = {"by": "user_id", "order_by": "ts"}
    expected = oe.surprise(CLICKS, "page", **layout, model=oe.fit(CLICKS, "page", **layout))
    messy.assert_rows(scored, messy.plain(expected))


def test_conditions_on_the_result_do_not_run_the_function_again(con, monkeypatch):
    calls, run = [], oe.api.events_table
    monkeypatch.setattr(oe.api, "events_table", lambda *arguments: calls.append(1) or run(*arguments))
    query = f"FROM markov_estimate_order('clicks', 'page', {PER_USER}) WHERE n_events > 1 AND user_id < 7"
    assert len(con.sql(query).fetchall()) == 7
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("estimate_order('clicks', 'page')", "order_by is required"),
        ("estimate_order(NULL, 'page', order_by := 'ts')", "must name a table"),
        ("estimate_order('clicks', NULL, order_by := 'ts')", "state must name"),
        ("estimate_order('clicks', 'pages', order_by := 'ts')", 'column named "pages"'),
        ("estimate_order('clicks', 'page', order_by := 'page')", "is text.*CAST"),
        ("estimate_order('clicks', 'page', order_by := 'ts', by := 1)", "by must be a column name"),
        ("estimate_order('clicks', 'page', order_by := 'ts', gap := 30)", "has no unit"),
        ("estimate_order('clicks', 'page', order_by := 'ts', gap := INTERVAL 1 MONTH)", "Months and years"),
        ("estimate_order('clicks', 'page', order_by := 'ts', methods := ['bics'])", "Did you mean 'bic'"),
        ("estimate_order('clicks', 'page', order_by := 'ts', methods := [])", "methods is empty"),
        ("estimate_order('clicks', 'page', order_by := 'ts', methods := NULL)", "Unknown method"),
        ("estimate_order('clicks', 'page', order_by := 'ts', borrow := 'yes')", "true or false"),
        ("order_scores('clicks', 'page', order_by := 'ts', prior := [1, 2])", "6 weights"),
        ("order_scores('clicks', 'page', order_by := 'ts', parameters := ''') --')", "'full' or 'observed'"),
        ("order_tests('clicks', 'page', order_by := 'ts', max_order := 40)", "from 1 to 32"),
        ("key_histories('clicks', 'page', order_by := 'ts', top := 0)", "top must be"),
        ("order_mix('clicks', 'page', order_by := 'ts')", "needs by"),
        ("recommend_order('clicks', 'page', order_by := 'ts', tolerance := 3)", "tolerance must be"),
    ],
)
def test_a_wrong_call_names_its_cause(con, call, message):
    with pytest.raises(duckdb.Error, match=message):
        con.sql(f"FROM markov_{call}").fetchall()
