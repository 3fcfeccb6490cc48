"""Users' names, made safe to write into SQL."""


def quote_name(name: str) -> str:
    """A column or table name as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'
