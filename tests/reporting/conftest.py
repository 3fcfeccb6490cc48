import shutil

import pytest

import orderest_sql as oe


@pytest.fixture(scope="session")
def clicks():
    """Sixty second-order users, each with a chain of their own and plenty of events."""
    return oe.simulate(order=2, n_states=4, n_groups=60, n_events=1500).drop("true_order")


@pytest.fixture(scope="session")
def nasty():
    """Text that would act, or break the layout, if it were not kept as text."""
    return [
        "</script><script>window.hit=1</script>",
        "\"'><img src=x onerror=window.hit=1>",
        "</title></style><!--{{ 7*7 }}&amp;",
        "constructor",
        "\u202egnp.exe\x00",
        "https://example.com/" + "w" * 5000,
    ]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens HTML from a file with no network. It must ask for nothing and raise nothing."""
    context, path, faults = browser.new_context(offline=True), tmp_path / "page.html", []
    context.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))

    def opened(html, width=1000):
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []
