"""Stock Chromium and Firefox under Selenium: headless, with no background traffic, on local files."""

import os
import shutil
import time
from contextlib import contextmanager

import pytest

BROWSERS = ("chromium", "firefox")
_PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
_CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,  # the folder below
    "browser.download.alwaysOpenPanel": False,
    "browser.download.viewableInternally.enabledTypes": "",
}
_PATIENCE = 60  # seconds


class Browser:
    def __init__(self, name, driver, downloads):
        self.name, self.driver, self.downloads = name, driver, downloads

    def open(self, path, address=""):
        """As from a link that was shared: a fresh document."""
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + address)

    def follow(self, address):
        """As when the address is edited, in the same document."""
        self.run("location.hash = arguments[0]", address)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Of the matches that can be seen."""
        seen = "[...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return self.run(f"return {seen}.map((each) => each.textContent.trim())", selector)

    def centred(self, selector):
        found = self.one(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def click(self, selector):
        self.centred(selector).click()

    def choose(self, name, value):
        self.centred(f"[name={name}]").find_element("css selector", f"option[value='{value}']").click()

    def box(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.one(selector))

    @property
    def address(self):
        return self.run("return location.hash")

    def until(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, "the browser never got there"
            time.sleep(0.05)
        return found

    def saved(self, name):
        """Waits for the download, and takes it away."""
        path = self.downloads / name
        self.until(lambda: [*self.downloads.iterdir()] == [path] and path.stat().st_size)
        text = path.read_text("utf-8")
        path.unlink()
        return text

    def emulate(self, width=1280, scheme="light"):
        """In Chromium only."""
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)


@contextmanager
def started(name, downloads):
    """Both programs are named by path, so Selenium looks nothing up and downloads nothing."""
    webdriver = pytest.importorskip("selenium.webdriver")
    programs, driver_program = _PROGRAMS[name]
    program, driver_path = next(filter(None, map(shutil.which, programs)), None), shutil.which(driver_program)
    if not (program and driver_path):
        pytest.skip(f"{programs[0]} and {driver_program} must both be on PATH")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in _CHROMIUM_FLAGS + ["--no-sandbox"] * is_root:
            options.add_argument(flag)
        saving = {"download.default_directory": str(downloads)}
        saving["profile.default_content_setting_values.automatic_downloads"] = 1
        options.add_experimental_option("prefs", saving)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        start, service = webdriver.Chrome, webdriver.ChromeService(driver_path)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        for setting, value in (_FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)}).items():
            options.set_preference(setting, value)
        start, service = webdriver.Firefox, webdriver.FirefoxService(driver_path)
        # geckodriver has no shutdown address, and Selenium leaves its refusal unclosed.
        service.send_remote_shutdown_command = lambda: None
    options.binary_location = program
    with start(options=options, service=service) as driver:
        driver.set_window_size(1280, 1000)
        yield Browser(name, driver, downloads)
