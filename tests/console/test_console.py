"""The console as people use it. With CONSOLE_SHOTS set to a folder, it leaves screenshots there."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

import pytest
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from conftest import DAY, MARKUP, Cluster, Dev, Processes
from railway import ZONE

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

    def open_run(self, server: Processes, train: str, day: str, tab: str = "seats") -> None:
        train_id = server.ask("run", train, day)["run"]["id"]["trainId"]
        self.browser.get(f"{server.url}/#/run?train={train_id}&date={day}&tab={tab}")

    def click(self, selector: str) -> None:
        self.browser.find_element(By.CSS_SELECTOR, selector).click()

    def follow(self, link: str) -> None:
        self.shows(link, "a")
        self.browser.find_element(By.PARTIAL_LINK_TEXT, link).click()

    def rows(self, selector: str) -> list[list[str]]:
        cells = "row => [...row.cells].map(it => it.innerText.trim())"
        script = f"return [...document.querySelectorAll(arguments[0])].map({cells})"
        return list(self.browser.execute_script(script, f"{selector} tbody tr"))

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
    page.sign_in("staff")
    page.shows("Stations")
    page.press("Amberley", Keys.TAB, MARKUP, Keys.ENTER)
    page.shows("first 43", "tbody tr")
    page.shows(MARKUP, "td")
    page.look("search")

    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.shows("X1", "h1")
    page.shows(MARKUP, ".stops span")
    for _ in page.texts("main a, main select, .seats"):
        page.press(Keys.TAB)
    page.press(Keys.RIGHT)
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
    page.press(Keys.PAGE_UP, Keys.ENTER)
    page.shows("Car 4, 1A (second)", ".readout")
    page.shows("1A", ".cars span")
    page.press(Keys.ESCAPE)
    page.shows("5 second", ".cars span")
    cluster.run("run", "X1", DAY, "--block=crew,seat=1:1D,from=AMB")
    page.shows("Blocks 1D in car 1 from Amberley to the last stop", "td")


def test_the_date_is_the_railways_and_not_the_browsers(page: Page, dev: Dev) -> None:
    page.browser.get(dev.url)
    page.shows("Stations")
    assert page.browser.find_element(By.NAME, "date").get_attribute("value") == "2031-03-21"
    page.open_run(dev, "T1", "2031-03-01")
    page.shows("As of 2031-03-21 02:", ".tabs")
    page.shows(ZONE, ".tabs")
    assert page.texts(".days a") == ["2031-03-02 →"]
    page.follow("2031-03-02")
    page.shows("Sunday 2031-03-02", ".heading")


def test_a_long_train_is_seen_whole_and_car_by_car(page: Page, dev: Dev) -> None:
    dev.run("book", "L1", "S19", "S20", "2031-04-01", "--seat=16:15F", "--confirm")
    page.resize(1400, 900)
    page.open_run(dev, "L1", "2031-04-01")
    page.shows("1,200", "dd")
    page.shows("16", ".cars b")
    assert page.texts(".cars b") == [str(car) for car in range(1, 17)]
    box = page.browser.find_element(By.CSS_SELECTOR, ".seats svg").rect
    assert box["x"] + box["width"] <= 1400 and box["y"] + box["height"] <= 900
    page.look("long")

    page.resize(360, 740)
    Select(page.browser.find_element(By.TAG_NAME, "select")).select_by_index(16)
    page.browser.find_element(By.CLASS_NAME, "seats").send_keys(Keys.END, Keys.DOWN * 18)
    page.shows("Car 16, 15F (second), Station 19 → Station 20: sold", ".readout")
    page.look("phone-long")


def test_each_rule_is_told_in_full(page: Page, dev: Dev) -> None:
    day = "2031-03-23"
    scattered = ",".join(f"seat={car}:{row}A" for car in (7, 8) for row in range(1, 6))
    dev.run(
        *("run", "L1", day),
        "--quota=saver,max=9,per=leg,class=second,from=S3,to-and-beyond=S5,product=<i>,release=36h",
        "--quota=late,max=5,except-product=flex,except-seller=desk,start=1d,release=90m",
        "--quota=early,max=0,seller=web,release=2d 4h30m",
        "--reserve=tour,seat=3:2B,seat=3:1D,seat=3:1F,seat=3:2A,seat=3:9C,car=4,product=tour",
        f"--block=repairs,{scattered},to=S2,release=7d",
    )
    page.open_run(dev, "L1", day)
    page.shows("repairs", "td")
    assert {name: rest for name, *rest in page.rows(".rules")} == {
        "saver": [
            "Sells at most 9 tickets in second on each leg for rides from Station 3 to Station 5"
            " and beyond, with the product “<i>”",
            "until 1 d 12 h before departure",
            "in force\n0 of 9 on its busiest leg",
        ],
        "late": [
            "Sells at most 5 tickets for all rides, with any product but “flex”,"
            " sold by anyone but “desk”",
            "from 1 d until 1 h 30 min before departure",
            "not yet in force\n0 of 5",
        ],
        "early": [
            "Sells at most 0 tickets for all rides, sold by “web”",
            "until 2 d 4 h 30 min before departure",
            "lapsed for boarding up to Station 4\nfull: 0 of 0",
        ],
        "tour": [
            "Reserves car 4 and 1D–2B, 9C in car 3 for all rides, with the product “tour”"
            " Highlight\nAll 5 places",
            "always",
            "in force",
        ],
        "repairs": [
            f"Blocks 10 places in cars 7 and 8 from the first stop to {MARKUP}"
            " Highlight\nAll 10 places",
            "until 7 d before departure",
            "lapsed",
        ],
    }

    page.click("button[value=tour] + details summary")
    page.click("button[value=tour]")
    assert page.browser.find_element(By.CLASS_NAME, "veil").get_attribute("d")
    # A sale changes a quota's count, and must not fold the list that is being read.
    dev.run("book", "L1", "S10", "S11", day)
    page.shows("1 of 5", ".rules")
    assert page.texts("details[open] li") == ["Car 3: 1D, 1F, 2A, 2B, 9C"]
    page.look("rules")


def test_the_history_is_paged_from_the_newest(page: Page, cluster: Cluster) -> None:
    page.open_run(cluster, "X3", DAY, "history")
    page.sign_in("staff")
    page.shows("Nobody has changed this run")
    cluster.run("run", "X3", DAY, "--add-car=6,type=second,from=DUN", f"--reason={MARKUP}")
    page.shows(MARKUP, "q")
    page.shows(f"Coupled car 6 (second) from {MARKUP} to the last stop", ".points")
    page.shows("ada", ".history b")
    page.look("history")

    for limit in range(2, 24):
        cluster.run("run", "X3", DAY, f"--quota=cap,max={limit}")
    page.shows("Set the rule cap: Sells at most 23 tickets", ".history > li:first-child")
    assert page.texts(".history p") == [f"Revision {it}" for it in range(23, 3, -1)]
    page.follow("Older")
    page.shows(MARKUP, "q")
    assert page.texts(".history p") == ["Revision 3", "Revision 2", "Revision 1"]
    assert page.texts(".card nav a") == ["← Newer"]
    page.follow("Newer")
    page.shows("Revision 23")


def test_demand_is_shown_against_capacity_by_leg_and_class(page: Page, cluster: Cluster) -> None:
    ride = ("X5", "BRK", "DUN", DAY, "--class=first")
    cluster.run("book", *ride, "--count=45", "--confirm")
    cluster.run("book", *ride, "--count=2", "--wait=1h")
    cluster.sold_out("X5", "AMB", "CLV", DAY, "--class=first", "--count=7")
    page.open_run(cluster, "X5", DAY, "demand")
    page.sign_in("staff")
    page.shows("firstpeak 120%", ".choices label")
    assert {row[-1] for row in page.rows(".legs")} == {"0%"}
    page.browser.find_element(By.CSS_SELECTOR, "input:checked").send_keys(Keys.RIGHT)
    assert [row[2:] for row in page.rows(".legs")][:4] == [
        ["45", "0", "0", "7", "16%"],
        ["45", "45", "2", "7", "▲ 120%"],
        ["45", "45", "2", "0", "▲ 104%"],
        ["45", "0", "0", "0", "0%"],
    ]
    assert page.rows(".card:last-child") == [
        ["Amberley → Cloverdale", "first", "0", "0", "7", "0%"],
        [f"Brackenford → {MARKUP}", "first", "45", "2", "0", "96%"],
    ]
    page.look("demand")


def test_the_plan_is_what_its_commands_carry_out(page: Page, dev: Dev) -> None:
    day = "2031-06-02"
    page.open_run(dev, "T1", day, "plan")
    page.shows("to set", "td")
    page.shows("+", "dd")
    page.shows("of the type small, with 20 places")
    page.shows("2031-03-17, 2031-03-10 and 2031-03-03")
    page.shows("▲", ".legs")
    page.look("plan")
    page.resize(360, 740)
    page.look("phone-plan")
    proposed = page.texts(".card:first-child td b")
    assert not dev.ask("run", "T1", day)["run"].get("rules")

    apply, couple = (shlex.split(it)[1:] for it in page.texts("code"))
    dev.run(*apply)
    assert [rule["name"] for rule in dev.ask("run", "T1", day)["run"]["rules"]] == proposed
    page.shows("the run has changed since", ".badge:not([hidden])")
    page.click("main button")
    page.shows("already set", "td")
    dev.run(*couple)
    assert len(dev.ask("run", "T1", day)["run"]["cars"]) == 2

    page.open_run(dev, "L1", day, "plan")
    page.shows("no earlier run of the train has had any demand")
    assert page.texts("h2") == ["Proposed quotas"]


def test_a_train_a_booking_and_a_passenger_are_looked_up(page: Page, cluster: Cluster) -> None:
    ride = ("X2", "DUN", "AMB", DAY)
    named = (f"--passenger={MARKUP}", "--reference=order-7", "--seat=2:3A", "--confirm")
    sold = cluster.ask("book", *ride, *named)["booking"]["id"]
    for _ in range(21):
        cluster.run("book", *ride, "--reference=order-7")
    page.open("#/find")
    page.sign_in("staff")
    page.shows("Find", "h1")
    page.press(MARKUP, Keys.ENTER)
    page.shows("Bookings of this passenger", "h2")
    assert page.rows(".bookings") == [["1", MARKUP, "first", "Car 2, 3A"]]
    page.look("find-passenger")

    page.follow("order-7")
    page.shows("Bookings with this reference", "h2")
    assert page.texts(".bookings .heading .badge") == ["confirmed"] + ["held"] * 19
    page.click("button.small")
    page.wait.until(lambda _: len(page.texts(".bookings > li")) == 22)
    assert page.texts("button.small") == []
    page.follow(sold)
    page.wait.until(lambda _: page.texts("h2") == ["Booking"])
    page.resize(360, 740)
    page.look("phone-find")

    page.open("#/find?text=nobody")
    page.shows("Nothing was found")
    page.open("#/find?text=X2&date=2001-01-01")
    page.shows("X2 does not run on 2001-01-01")
    page.open(f"#/find?text=X2&date={DAY}")
    page.shows(DAY, "td")
    page.look("phone-find-train")
    page.follow("X2")
    page.shows("Seats by leg")


def test_a_token_finds_only_the_bookings_that_it_may_see(page: Page, cluster: Cluster) -> None:
    cluster.run("book", "X2", "DUN", "AMB", DAY, "--reference=X2")
    page.open("#/find?text=X2")
    page.sign_in("read")
    page.shows("Bookings need the role trade, staff or operate")
    assert page.texts("h2") == ["Trains"]
    page.click("#sign-out")
    page.sign_in("trade")
    page.shows("Bookings with this reference", "h2")


def test_pointing_at_a_seat_shows_who_has_it(page: Page, dev: Dev) -> None:
    day = "2031-04-02"
    dev.run("book", "T1", "S1", "S2", day, "--seat=1:1A", f"--passenger={MARKUP}", "--confirm")
    hold = dev.ask("book", "T1", "S3", "S4", day, "--seat=1:1A", "--passenger=bo")["booking"]["id"]
    page.open_run(dev, "T1", day)
    page.shows("Seats by leg")
    picture = page.browser.find_element(By.CSS_SELECTOR, ".seats svg")
    x, y = (int(picture.rect[it]) // 2 - 5 for it in ("width", "height"))
    ActionChains(page.browser).move_to_element_with_offset(picture, -x, y).perform()
    page.shows(f"Station 3 → Station 4:boheld{hold}", ".occupants [aria-current=true]")
    page.shows(f"{MARKUP}confirmed", ".occupants [aria-current=false]")
    page.look("occupants")

    dev.run("cancel", hold)
    page.wait.until(lambda _: len(page.texts(".occupants li")) == 1)
    page.browser.find_element(By.CLASS_NAME, "seats").send_keys(Keys.RIGHT)
    page.shows("Car 1, 1B", ".readout")
    assert page.texts(".occupants li") == []


def test_a_token_opens_only_what_its_role_may_see(page: Page) -> None:
    page.open(SEARCH)
    page.shows("Sign in", "h1")
    page.press("not-a-token-of-this-cluster", Keys.ENTER)
    page.shows("does not know that token", "[role=alert]")
    page.sign_in("trade")
    page.shows("X1", "td")
    page.open("#/cluster")
    page.shows("needs the role staff", "[role=alert]")
    page.shows("Runs and the cluster need the role staff or operate")
    ask = "fetch(`data/${arguments[0]}`, {headers: {authorization: `Bearer ${arguments[1]}`}})"
    script, token = f"return {ask}.then(it => it.status)", page.cluster.token("trade")
    for data in ("run", "demand", "history", "plan"):
        assert page.browser.execute_script(script, data, token) == 403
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
    page.browser.execute_script("document.querySelector('.chart').scrollIntoView()")
    page.click(".seats")
    page.shows("1A", ".cars span")
    page.shows("(second)", ".readout")
    page.look("phone-run")
    for tab, text in (("Demand", "Demand by leg"), ("Plan", "Proposed"), ("History", "History")):
        page.follow(tab)
        page.shows(text, "h2")
        page.look(f"phone-{tab.lower()}")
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
