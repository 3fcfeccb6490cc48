"""Order keys that were written as text, as numbers or times."""
