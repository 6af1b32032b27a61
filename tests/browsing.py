"""`stormtree dashboard`, and headless Chromium to look at it."""

import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

fetch = build_opener(ProxyHandler({})).open


@contextmanager
def dashboard(*arguments, cwd=None):
    """Yields the page's address."""
    command = [Path(sysconfig.get_path("scripts"), "stormtree"), "dashboard", "--port", "0"]
    with subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, text=True, cwd=cwd
    ) as run:
        try:
            yield re.search(r"http://\S+", run.stdout.readline())[0]
        finally:
            run.terminate()


@contextmanager
def opened(address):
    """A page that must ask for nothing but itself, and log no error."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if found is None:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=found).new_page()
        page.set_viewport_size({"width": 1_240, "height": 900})
        errors, requests = [], []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
        assert not errors
        assert all(url.startswith(address.partition("?")[0]) for url in requests)


def metrics_of(address):
    lines = fetch(f"{address}metrics").read().decode().splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("# TYPE ")]
    for series, _ in samples:
        assert re.fullmatch(r'[a-z_]+\{(\w+="([^"\\]|\\[\\"n])*",?)+\}', series)
    assert len(dict(samples)) == len(samples)
    return {series: float(value) for series, value in samples}
