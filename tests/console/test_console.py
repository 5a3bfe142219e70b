"""The console as people use it. With CONSOLE_SHOTS set to a folder, it leaves screenshots there."""

import os
from collections.abc import Iterator
from contextlib import suppress

import pytest
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from conftest import DAY, MARKUP, Cluster

SEARCH = f"#/?origin=AMB&destination=DUN&date={DAY}"


class Page:
    def __init__(self, browser: webdriver.Chrome, cluster: Cluster) -> None:
        self.browser, self.cluster = browser, cluster
        self.wait = WebDriverWait(browser, 60, 0.05)

    def resize(self, width: int, height: int) -> None:
        self.width = width
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def open(self, address: str) -> None:
        self.browser.get(f"{self.cluster.url}/{address}")

    def sign_in(self, role: str) -> None:
        self.shows("Sign in", "h1")
        self.press(self.cluster.token(role), Keys.ENTER)

    def press(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)"
        return list(self.browser.execute_script(script, selector))

    def shows(self, text: str, selector: str = "main") -> None:
        with suppress(TimeoutException):
            self.wait.until(lambda _: any(text in it for it in self.texts(selector)))
            return
        pytest.fail(f"no {text!r} in {selector}; the page says {self.texts('main')}")

    def look(self, name: str) -> None:
        """No name has become markup, and the page is no wider than the screen."""
        assert self.texts("main img") == []
        assert self.browser.execute_script("return document.body.scrollWidth") <= self.width
        if folder := os.environ.get("CONSOLE_SHOTS"):
            self.browser.save_screenshot(f"{folder}/{name}.png")


@pytest.fixture
def page(chromium: webdriver.Chrome, cluster: Cluster) -> Iterator[Page]:
    chromium.switch_to.new_window()
    page = Page(chromium, cluster)
    page.resize(1280, 800)
    yield page
    # The browser logs each refusal too, as a network error.
    errors = chromium.execute("getLog", {"type": "browser"})["value"]
    assert [it for it in errors if it["source"] != "network"] == []


def test_a_run_is_found_and_read_by_keyboard_alone(page: Page, cluster: Cluster) -> None:
    cluster.run("book", "X1", "AMB", "DUN", DAY, "--seat=1:1A", "--confirm")
    hold = cluster.ask("book", "X1", "AMB", "DUN", DAY, "--seat=1:1C")["booking"]["id"]
    page.open(f"#/?date={DAY}")
    page.sign_in("operate")
    page.shows("Stations")
    page.press("Amberley", Keys.TAB, MARKUP, Keys.ENTER)
    page.shows("first 43", "tbody tr")
    page.shows(MARKUP, "td")
    page.look("search")

    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.shows("X1", "h1")
    page.shows(MARKUP, ".stops span")
    page.press(Keys.TAB, Keys.RIGHT)
    page.shows("Car 1, 1A (first), Amberley", ".readout")
    page.shows(": sold", ".readout")
    page.press(Keys.RIGHT)
    page.shows(": held", ".readout")
    page.look("run")
    cluster.run("confirm", hold)
    page.shows(": sold", ".readout")
    page.press(Keys.END)
    page.shows("Car 5, 18D (second)", ".readout")
    page.shows(": free", ".readout")
    hidden = "const it = document.querySelector('.seats'); return it.scrollWidth - it.clientWidth"
    assert page.browser.execute_script(hidden) <= 1
    cluster.run("run", "X1", DAY, "--block=crew,seat=1:1D,from=AMB")
    page.shows("Blocks 1D in car 1 from AMB to the last", "td")


def test_a_token_opens_only_what_its_role_may_see(page: Page) -> None:
    page.open(SEARCH)
    page.shows("Sign in", "h1")
    page.press("not-a-token-of-this-cluster", Keys.ENTER)
    page.shows("does not know that token", "[role=alert]")
    page.sign_in("trade")
    page.shows("X1", "td")
    page.open("#/cluster")
    page.shows("needs the role operate", "[role=alert]")
    page.look("sign-in")
    page.browser.find_element(By.ID, "sign-out").click()
    page.open(SEARCH)
    page.shows("Sign in", "h1")


def test_a_mistyped_station_is_explained_as_text(page: Page) -> None:
    page.open(f"#/?origin=<img src=x>&destination=JUN&date={DAY}")
    page.sign_in("read")
    page.shows("<img src=x>", "[role=alert]")
    page.look("mistyped")


def test_every_page_fits_a_phone(page: Page) -> None:
    page.resize(360, 740)
    page.open(SEARCH)
    page.sign_in("operate")
    page.shows("X1", "td")
    page.look("phone-search")
    page.browser.find_element(By.LINK_TEXT, "X1").click()
    page.shows("Seats by leg")
    page.browser.find_element(By.CLASS_NAME, "seats").click()
    page.shows("Car 1", ".readout")
    page.look("phone-run")
    page.browser.find_element(By.LINK_TEXT, "Cluster").click()
    page.shows("4,096 slots")
    page.look("phone-cluster")


def test_the_ring_shows_a_move_until_it_is_done(page: Page, cluster: Cluster) -> None:
    page.open("#/cluster")
    page.sign_in("operate")
    page.shows("slots in place")
    # A move takes milliseconds, unless its target dies in the middle.
    address = cluster.add_node("b", RAILSTOCK_FAULT="handover-installing")
    page.shows(address, "td")
    page.shows("slots from a to b")
    page.shows("down", "td")
    page.shows("unavailable", ".heading .badge")
    assert len(page.texts(".ring .moving")) == 1
    page.look("cluster")

    cluster.add_node("b")
    page.shows("healthy", ".heading .badge")
    page.shows("slots in place")
    assert [len(page.texts(it)) for it in (".ring .now", ".ring .next")] == [2, 0]
