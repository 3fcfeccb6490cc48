"""Refusing an argument that would quietly give too few states or sessions.

`markov_order('page', ts)` passes a constant, whose rows look just like those of a user who stayed on one
page. Only the SQL as written tells them apart, so this file, and no other, reads how DuckDB prints it.
"""

import re

from orderest_sql.errors import OrderestError

# `alias` prints an expression. Neither aggregate is ever computed.
ARGUMENT_MACRO = r"""
CREATE OR REPLACE MACRO orderest_argument(argument) AS {
    'sql': regexp_extract(alias(CASE WHEN false THEN first(argument) END), '(?s)first"?\((.*)\)\) ELSE', 1),
    'type': typeof(first(argument))
};
"""
_TEXT = "('(?:[^']|'')*')"


def check_argument(argument: str, sql: str, sql_type: str) -> None:
    """Given what `orderest_argument` says of it."""
    if quoted := re.fullmatch(_TEXT, sql) or re.match(
        rf'"?(?:row|list_value)"?\((?:[^(\']*, )?{_TEXT}[,)]', sql
    ):
        raise OrderestError(
            f"{argument} got the text {quoted[1]}, not a column. Write the column's name without single "
            "quotes, and several columns as (a, b)."
        )
    if "TIME WITH TIME ZONE" in sql_type:
        raise OrderestError(
            f"{argument} is a TIMETZ, whose offset would be lost. Cast it to VARCHAR or TIME."
        )
