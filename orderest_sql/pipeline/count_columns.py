"""The columns of a table of counts, after its `by` columns."""

from orderest_sql.core.analysis import Kind

BLOCK = {"k": Kind.ORDER, "context": Kind.CONTEXT, "state": Kind.STATE}
COUNTS = BLOCK | {"count": Kind.COUNT}
HALVES = {"count_first": Kind.COUNT, "count_second": Kind.COUNT}
FREQUENCIES = {"context_count": Kind.COUNT, "frequency": Kind.REAL}
