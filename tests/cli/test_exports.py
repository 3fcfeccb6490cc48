"""Each recipe in the docs, on an export that has its catches, finds the steps that users really took."""

import gzip
import json
import random
import re
import shlex
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise, product
from pathlib import Path

import polars as pl
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "exports.md").read_text(encoding="utf-8").replace("\\\n", "")
RECIPES = {
    shlex.split(line)[0]: shlex.split(line) for line in re.findall(r"(?m)^orderest estimate (.*)", PAGE)
}

# Every user has the same two session ids, which are a day apart.
VISITS = {
    (user, session): random.Random(f"{user}{session}").choices("abc", k=30)
    for user, session in product(["007", "7"], [1, 2])
}
START = datetime(2025, 10, 25, 0, 50, tzinfo=UTC)


def events():
    for (user, session), pages in VISITS.items():
        for step, page in enumerate(pages):
            yield user, session, step, page, START + timedelta(days=session, minutes=step)


def shuffled(rows):
    rows = list(rows)
    random.Random(0).shuffle(rows)
    return rows


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in shuffled(records))


def ga4():
    for (user, session, step, page, time), (index, name) in product(
        events(), enumerate(["page_view", "scroll"])
    ):
        yield {
            "user_pseudo_id": user,
            "event_name": name,
            "event_timestamp": str(int(time.timestamp() - step % 3 * 60) * 10**6),
            "batch_page_id": "1",
            "batch_ordering_id": str(step // 3),
            "batch_event_index": str(step % 3 * 6 + index),
            "event_params": [
                {"key": "page_location", "value": {"string_value": page}},
                {"key": "ga_session_id", "value": {"int_value": str(session)}},
            ],
        }


def snowplow():
    for (user, session, step, page, time), (wait, event) in product(
        events(), enumerate(["page_view", "page_ping"])
    ):
        created = time + timedelta(seconds=wait)
        for delay in [0, 90] if step % 7 == 0 else [0]:  # sent again, and so derived anew
            yield {
                "event": event,
                "domain_userid": user,
                "domain_sessionid": session,
                "dvce_created_tstamp": f"{created:%F %T}.000",
                "derived_tstamp": f"{created + timedelta(seconds=delay):%F %T}.250",
                "page_urlpath": page,
            }


def amplitude():
    for user, session, _, page, time in events():
        yield {"amplitude_id": user, "session_id": session, "event_type": page, "event_time": f"{time:%F %T}"}
        yield {"amplitude_id": user, "session_id": -1, "event_type": "bill", "event_time": f"{time:%F %T}.5"}


def mixpanel():
    for user, _, step, page, time in events():
        record = {"event": page, "properties": {"distinct_id": user, "time": int(time.timestamp()) * 1000}}
        yield from [record] * (1 + step % 2)


def process():
    for (user, session, step, page, time), transition in product(events(), ["start", "complete"]):
        zone = timezone(timedelta(hours=2 if step < 10 else 1))
        yield {
            "case:concept:name": f"{user}-{session}",
            "concept:name": page,
            "lifecycle:transition": transition.upper() if user == "7" else transition,
            "time:timestamp": (time - timedelta(minutes=step % 2)).astimezone(zone).isoformat(),
        }


EXPORTS = {
    "ga4.json": lambda: lines(ga4()),
    "snowplow.csv": lambda: pl.DataFrame(shuffled(snowplow())).write_csv(),
    "amplitude": lambda: lines(amplitude()),
    "mixpanel.jsonl": lambda: lines(mixpanel()),
    "process.csv": lambda: pl.DataFrame(process()).write_csv(),
}


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("name", EXPORTS)
def test_a_recipe_finds_the_true_steps(orderest, name, pooled):
    if name == "amplitude":
        Path(name).mkdir()
        Path(name, "1_2025-10-26_1#0.json.gz").write_bytes(gzip.compress(EXPORTS[name]().encode()))
    else:
        Path(name).write_text(EXPORTS[name]())
    options = ["--session" if pooled and word == "--by" else word for word in RECIPES[name]]
    outcome = orderest(f"counts {' '.join(options)} --max-order 1")
    found = Counter()
    for context, state, count in outcome.table.filter(k=1).select("context", "state", "count").rows():
        found[(*json.loads(context), state)] += count
    assert found == Counter(step for pages in VISITS.values() for step in pairwise(pages))
    assert outcome.err == ""
