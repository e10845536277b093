"""Headless Chromium, for the tests and the benchmark of the web page."""

import atexit
import functools
import os
import shutil

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
except ImportError:
    webdriver = None

BROWSER, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
IS_INSTALLED = bool(webdriver and BROWSER and DRIVER)
ABSENT = "needs chromium, chromium-driver and python3-selenium"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-features=BackForwardCache",
    "--disable-site-isolation-trials",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start():
    """A browser with a new profile, which the caller must quit()."""
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:  # it refuses to start its sandbox as root
        options.add_argument("--no-sandbox")
    options.accept_insecure_certs = True  # those of the tests' own authorities
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(service=Service(DRIVER), options=options)


@functools.cache
def shared():
    """One browser for all the tests of a process."""
    browser = start()
    atexit.register(browser.quit)
    return browser


def set_screen(browser, width, height):
    """Unlike a window, this can be as narrow as a phone."""
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
