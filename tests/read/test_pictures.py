"""Flame graphs, heat maps and the page, as a browser shows them."""
import json
import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains

from harness import wait_until
from read.made import by, write_long_trace
from read.story import NAMES, Story, tell_everything, tell_scheduling

SVG = "{http://www.w3.org/2000/svg}"
PIXELS = """const canvas = document.querySelector("canvas"), seen = new Set();
    new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
        .data.buffer).forEach(pixel => seen.add(pixel));
    return [...seen];"""


def errors_of(browser):
    """Its warnings are about the tests' own reading of pixels."""
    return [entry for entry in browser.get_log("browser") if entry["source"] != "rendering"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless disable-gpu disable-quic no-first-run disable-background-networking "
                 "disable-component-update disable-sync window-size=1300,900 "
                 + "no-sandbox" * (os.geteuid() == 0)).split():
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def find(browser, selector):
    return browser.find_element("css selector", selector)


def test_flame_graph_has_the_folded_weights(wisp, made, tmp):
    wisp("report", "offcpu", tell_scheduling(Story(made)), "-o", tmp / "flame.svg")
    widths = {frame.find(f"{SVG}text").text: float(frame.get("width")[:-1])
              for frame in ElementTree.parse(tmp / "flame.svg").iterfind(f"{SVG}g/{SVG}svg")}
    assert widths == pytest.approx({name: 100 * share / 49 for name, share in {
        "all": 49, "client": 29, "server": 20, "futex_wait": 4, "vfs_read": 25,
        "pipe_read": 25}.items()}, abs=0.001)


def test_heat_map_holds_every_case(wisp, made, tmp):
    for number in range(3000):
        made(number * 10**6, "start", 0, by(1))
        made(number * 10**6 + (500_000 if number >= 2000 else 1000), "end", 0, by(1))
    wisp("report", "latency", "--from=start", "--to=end", made.flush(), "-o", tmp / "heat.svg")
    cells = [(float(cell.get("y")), float(cell.get("x")), int(cell[0].text.split()[0]))
             for cell in ElementTree.parse(tmp / "heat.svg").iterfind(f"{SVG}g/{SVG}rect")]
    slow = [cell for cell in cells if cell[0] == min(cells)[0]]
    assert sum(cell[2] for cell in cells) == 3000 and sum(cell[2] for cell in slow) == 1000
    assert min(slow)[1] >= max(cell[1] for cell in cells if cell not in slow)


@pytest.mark.parametrize("name", ["flame.svg", "page.html"])
def test_flame_graph_searches_and_zooms(wisp, made, tmp, browser, name):
    wisp("report", "offcpu", tell_scheduling(Story(made)), "-o", tmp / name)
    browser.get((tmp / name).as_uri())
    ActionChains(browser).click(find(browser, "svg.flame input")).send_keys("READ").perform()
    assert find(browser, "svg.flame output").get_property("value") == "51.0% match"
    frame = find(browser, "svg.flame g > svg:nth-child(3)")
    ActionChains(browser).click(frame.find_element("css selector", "rect")).perform()
    assert float(frame.get_attribute("width")[:-1]) == pytest.approx(100)
    assert not errors_of(browser)


def test_page_has_every_report_and_names_stay_text(wisp, made, tmp, browser):
    made.lost[1] = 3
    wisp("report", "summary", tell_everything(made), "-o", tmp / "page.html")
    browser.get((tmp / "page.html").as_uri())
    sections = [s.get_attribute("id") for s in browser.find_elements("css selector", "section")]
    assert sections[:2] == ["timeline", "summary"] and set(sections) >= set(
        "bio cache calltime exec fileslow locks memory offcpu oncpu open runq states".split())
    assert "client waited 29.0 ms for server" in find(browser, "#findings").text
    assert "3 events were lost" in find(browser, ".warning").text
    assert NAMES[30].replace("\x1b", r"\x1b") in find(browser, "#open").text
    assert not browser.find_elements("css selector", "b, [src], link")
    assert not errors_of(browser)


def test_timeline_draws_zooms_and_explains(wisp, made, tmp, browser):
    wisp("report", "states", tell_scheduling(Story(made)), "-o", tmp / "page.html")
    browser.get((tmp / "page.html").as_uri())
    waiting_for_disk = 0xff4f53d9
    assert waiting_for_disk in browser.execute_script(PIXELS)
    find(browser, "#find-track").send_keys("client")
    assert waiting_for_disk not in browser.execute_script(PIXELS)
    canvas = find(browser, "canvas")
    ActionChains(browser).move_to_element_with_offset(
        canvas, -100, 35 - canvas.size["height"] // 2).perform()
    assert re.fullmatch(r"client 10\nsleep\nat \d\d:\d\d:20\.003000, for 25 ms",
                        find(browser, "#tip").text)
    find(browser, "#tracks").send_keys("w")
    wait_until(lambda: find(browser, "#range").text == "--begin 0.007500000 --end 0.042500000",
               "it has zoomed")


def test_the_page_of_ten_million_events_is_small_and_misses_none(wisp, made, tmp, browser):
    wisp("report", "summary", write_long_trace(made, 1000), "-o", tmp / "page.html")
    assert (tmp / "page.html").stat().st_size < 10 * 2**20
    browser.get((tmp / "page.html").as_uri())
    assert "are merged" in find(browser, "#timeline .note").text
    tracks = json.loads(find(browser, "#timeline-data").get_property("textContent"))["tracks"]
    assert sum(sum(track["slices"][3::5]) for track in tracks) == 5_000_000
    assert len(browser.execute_script(PIXELS)) > 3 and not errors_of(browser)
