"""Draws report.png beside this file: the top of the report on MSNBC. Needs chromium, and ORDEREST_DATA."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import orderest_sql as oe

WIDTH = 940

views = Path(os.environ["ORDEREST_DATA"], "msnbc.parquet")
html = oe.report(views, "page", session="user", order_by="pos", title="A day on msnbc.com").html
with sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 600})
    page.set_content(html)
    top = {"x": 0, "y": 0, "width": WIDTH, "height": page.locator("#histories").bounding_box()["y"] - 1}
    page.screenshot(path=Path(__file__).with_suffix(".png"), clip=top, full_page=True)
