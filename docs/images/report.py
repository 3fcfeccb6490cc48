"""Draws report.png beside this file: the top of the report on simulated users. Needs chromium on PATH."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import orderest_sql as oe

WIDTH = 880

clicks = oe.simulate(order=[0, 1, 2, 2, 2, 2], n_groups=1000, n_events=400)
html = oe.report(clicks, "page", by="user_id", order_by="ts", max_order=4, title="simulated clicks").html
with sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 600})
    page.set_content(html)
    top = {"x": 0, "y": 0, "width": WIDTH, "height": page.locator("#histories").bounding_box()["y"] - 1}
    page.screenshot(path=Path(__file__).with_suffix(".png"), clip=top, full_page=True)
