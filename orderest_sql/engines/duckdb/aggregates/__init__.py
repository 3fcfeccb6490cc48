"""The SQL aggregates. Python cannot define one, so each is a macro that hands `list(...)` to a function."""
