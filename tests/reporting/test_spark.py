import polars as pl
import pytest

import orderest_sql as oe


@pytest.mark.parametrize(
    ("plot", "analyse"),
    [(oe.plot_scores, oe.order_scores), (oe.plot_mix, oe.order_mix), (oe.plot_histories, oe.key_histories)],
)
def test_spark_results_give_the_same_charts(spark, clicks, plot, analyse):
    events = clicks.head(4000).with_columns(pl.col("ts").dt.epoch()).rename({"user_id": "user.id"})
    users = {"state": "page", "by": "user.id", "order_by": "ts"}
    in_spark = spark.createDataFrame(events.to_arrow())
    assert plot(analyse(in_spark, **users)).to_dict() == plot(analyse(events, **users)).to_dict()


def test_spark_events_give_the_same_page(spark, clicks):
    events, users = (
        clicks.head(4000).with_columns(pl.col("ts").dt.epoch()),
        {"state": "page", "by": "user_id", "order_by": "ts"},
    )
    assert oe.report(spark.createDataFrame(events.to_arrow()), **users) == oe.report(events, **users)
