import orderest_sql as oe


def test_a_chance_too_small_to_read_is_zero():
    scores = oe.order_scores(oe.simulate(order=2, n_groups=5), "page", by="user_id", order_by="ts")
    for name in ("posterior", "dirichlet_posterior", "p_value"):
        chances = scores[name].drop_nulls()
        assert chances.min() == 0
        assert chances.filter(chances > 0).min() >= 1e-12
    assert abs(scores["posterior"].sum() - 5) < 1e-9
