"""The decision in a sentence, and the few that back it. None claims more than the estimates allow."""

from typing import Final, NamedTuple

from orderest_sql.core.estimators.borrowing.site import FEWEST_GROUPS
from orderest_sql.core.options import HIGHEST_ORDER
from orderest_sql.reporting.findings import LONG, Findings, Forecast, Groups
from orderest_sql.reporting.words import UNTOLD, Terms, counted, percent

# The least share of groups or rows that is worth a mention. `at_least` is too high for fewer than that.
_NOTICEABLE: Final = 0.05
_AMPLE: Final = 300  # events, which are enough to show most memory in a group


class Verdict(NamedTuple):
    headline: str
    support: list[str]


def verdict(findings: Findings, terms: Terms) -> Verdict:
    answer, forecast, groups = findings.answer, findings.forecast, findings.groups
    if not findings.n_events:
        return Verdict("There are no events to analyse.", [])
    tied = findings.n_tied / findings.n_events
    ties = f"{percent(tied)} of the events share their time with another"
    if 3 * tied > 1:
        cause = "Steps to and from those events are left out of every figure. The fix is named below."
        return Verdict(f"The data needs mending first: {ties}, so which came first is unknown.", [cause])
    if not answer.n_events:
        headline, support = "No group has its whole id, so the groups cannot be pooled.", []
    elif answer.status in ("too_short", "single_state"):
        return Verdict(f"The order cannot be told: {UNTOLD[answer.status]}.", [])
    elif forecast is None:
        return Verdict("There are too few steps to tell how much history a forecast should use.", [])
    else:
        gains = forecast.gain, forecast.accuracy[forecast.order], forecast.accuracy[1]
        headline, support = decision(forecast.order, *gains), _memory(findings, forecast, terms)
    if groups and groups.statuses:
        support += _single_groups(groups, terms)
    if findings.n_sampled:
        support.append(f"Pooled figures are from a sample of {counted(findings.n_sampled, 'event')}.")
    if tied >= _NOTICEABLE:
        support.append(f"{ties}, and take no part in any step.")
    if (skipped := findings.n_skipped / (findings.n_skipped + findings.n_events)) >= _NOTICEABLE:
        support.append(f"{percent(skipped)} of the rows were skipped for missing values.")
    return Verdict(headline, support)


def decision(order: int, gain: float, accuracy: float, first_order_accuracy: float) -> str:
    """A row of `recommend_order` in words."""
    right = f"the right guess {percent(accuracy)} of the time"
    if order == 0:
        return f"Use no history: none that was tried improves the forecast. The commonest state is {right}."
    if order == 1:
        return f"Use 1 step of history, which gives {right}."
    change = f", {'up' if accuracy > first_order_accuracy else 'down'} from {percent(first_order_accuracy)}"
    if percent(accuracy) == percent(first_order_accuracy):
        change = " either way"
    less = f"{percent(gain)} less uncertainty than first order"
    return f"Use {order} steps of history: {less}, and {right}{change}."


def on_longer(order: int, max_order: int, terms: Terms) -> list[str]:
    """What lies beyond a `useful_order`."""
    if order < max_order:
        return ["A longer history adds too little to be worth using."] * (order == 1)
    higher = min(max_order + 3, HIGHEST_ORDER)
    return [f"A longer history may do better still: pass {terms.max_order}{higher}."] * (higher > max_order)


def could_borrow(findings: Findings) -> bool:
    """Whether most groups that vary lack evidence, while the pool shows memory that they seem to share."""
    groups = findings.groups
    if not groups or groups.own_gain or not findings.answer.at_least:
        return False
    n_varied = sum(n for status, n in groups.statuses.items() if status not in ("too_short", "single_state"))
    return n_varied >= FEWEST_GROUPS and 2 * groups.statuses.get("inconclusive", 0) > n_varied


def _memory(findings: Findings, forecast: Forecast, terms: Terms) -> list[str]:
    _, _, best, probability, status, at_least = findings.answer
    has_visits = findings.groups or findings.layout.session or findings.layout.gap is not None
    where = " within single visits" if has_visits else ""
    shown = f"At least {counted(at_least or 0, 'step')} matter{'s' * (at_least == 1)}{where}"
    if not at_least:
        said = [f"No memory is certain{where}."]
    elif at_least > forecast.order > 0:
        said = [f"{shown}, but more than {forecast.order} add too little to a forecast."]
    else:
        said = [f"{shown}."]
    if has_visits and forecast.order > (at_least or 0):
        rest = "The rest of the gain" if at_least else "The gain"
        said.append(f"{rest} may come from telling kinds of visit apart, which serves a forecast as well.")
    elif status == "mixed" and best == at_least:
        said.append("Habits that change over time can explain some of that.")
    elif status == "ok" and not findings.groups:
        said.append(f"Order {best} fits best, with probability {percent(probability or 0)}.")
    return (
        said
        if (at_least or 0) > forecast.order
        else said + on_longer(forecast.order, findings.max_order, terms)
    )


def _single_groups(groups: Groups, terms: Terms) -> list[str]:
    n_long, n_seen = groups.at_least[0], sum(groups.statuses.values())

    def some(n: int) -> str:
        return "none" if not n else "all" if n == n_long else str(n) if n_long < 100 else percent(n / n_long)

    among = f"{'the' if n_seen == groups.n_groups else 'a sample of'} {counted(n_long, 'group')}"
    among += f" with {LONG} events or more" * (n_long < n_seen)
    deepest = max(k for k, n in enumerate(groups.at_least) if n > _NOTICEABLE * n_long)
    deeper = f", and at least {deepest} steps in {some(groups.at_least[deepest])}" * (deepest > 1)
    said = [f"One by one, memory shows in {some(groups.at_least[1])} of {among}{deeper}."]
    if not groups.at_least[1] and groups.median_events < _AMPLE:
        said.append(f"That may only be for lack of events, as a typical one has {groups.median_events:,}.")
    if groups.own_gain:
        said.append(
            f"A model for each group leaves {percent(groups.own_gain)} less uncertainty than one for all, "
            f"and {terms.recommend} gives each its order."
        )
    return said
