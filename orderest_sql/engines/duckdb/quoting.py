"""Users' names and our own defaults, made safe to write into SQL."""


def quote_name(name: str) -> str:
    """A column or table name as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """One of our own defaults as SQL."""
    return "NULL" if value is None else repr(list(value) if isinstance(value, tuple) else value)
