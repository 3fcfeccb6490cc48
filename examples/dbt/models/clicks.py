"""Stands in for your own events."""

import orderest_sql as oe


def model(dbt, session):
    return oe.simulate(order=[1, 2], n_groups=20, n_events=1000).to_arrow()
