"""The dashboard, in a real browser. Every test also checks its requests and its console."""

import io
import json
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from browser import ENTER, RIGHT, TAB, chromium
from relay import relayed

from harness import Service, until
from simulation import simulated

TINY = {"op": "saxpy", "inputs": {"x": [1, 2, 3], "y": [4, 5, 6]}}
MARKUP = "<img src=x onerror=\"document.title='broken'\"><b>&amp;"
IDS = "a.job code"


@pytest.fixture(scope="module")
def running_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(running_browser):
    """A test lists in `provoked` the failed requests that it causes, which the console reports.
    It names this fixture last, so that the page is left before its server stops."""
    browser = running_browser
    browser.provoked = []
    yield browser
    browser.leave()
    requests, complaints = browser.requests(), browser.complaints()
    browser.sent = []
    home = requests[0]
    assert urlsplit(home).hostname == "127.0.0.1" and home.endswith("/")
    origin = "http://" + urlsplit(home).netloc
    assert [url for url in requests if not url.startswith((home, f"blob:{origin}/"))] == []
    assert [url for url in requests if "token" in urlsplit(url).query] == []
    assert [said for said in complaints if not any(p in said for p in browser.provoked)] == []


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("dashboard")) as service:
        service.start_pool(2)
        yield service


@pytest.fixture
def recorded(working):
    """What an H100 gave for `examples/run matmul`, as a proxy with a prefix serves it."""
    replies = json.loads(Path(__file__).with_name("h100_job.json").read_text())
    job, path = replies["job"], f"/v1/jobs/{replies['job']['id']}"
    replies = {path: job, f"{path}/trace": replies["trace"]}
    with relayed(working, replies) as site:
        site.job, site.path, site.replies, site.view = job, path, replies, f"/jobs/{job['id']}"
        yield site


def card(title):
    return f"section[aria-label='{title}']"


def test_files_need_no_token_and_forbid_inline_script_and_framing(empty):
    for path in ["/", "/static/app.js"]:
        reply = empty.request("GET", path, headers={"Authorization": None})
        assert reply.status == 200
        policy = dict(p.split(" ", 1) for p in reply.headers["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
    assert empty.request("GET", "/static/nothing.js").status == 404


def test_signing_in_keeps_the_view_and_signing_out_forgets_the_token(empty, browser):
    browser.provoked.append("401")
    browser.open(f"{empty.url}/#/jobs?state=failed")
    browser.find("#token:focus")
    assert browser.texts(".complaint") == [""]
    browser.press("wrong ✗", ENTER)
    browser.find("[role=alert]", "That token is wrong")
    browser.find("#token").clear()
    browser.find("#token").send_keys(empty.token, ENTER)
    browser.find(".tabs [aria-current]", "failed")
    browser.driver.refresh()
    browser.find(".empty", "No job matches")
    assert browser.driver.get_cookies() == []
    browser.click("button", "Sign out")
    browser.find("#token")
    assert browser.run("return sessionStorage.length + localStorage.length") == 0


def test_a_links_token_leaves_the_address_and_reaches_new_tabs(empty, browser):
    browser.provoked.append("401")
    browser.sign_in(empty)
    browser.find(".empty", "No worker is connected")
    browser.find(".empty", "No jobs yet")
    history = browser.devtools("Page.getNavigationHistory")["entries"]
    assert history[-1]["url"] == f"{empty.url}/#/"
    assert not any(empty.token in entry["url"] for entry in history)
    with browser.other_tab():
        browser.open(f"{empty.url}/#/jobs")
        browser.click("button", "Sign out")
    browser.find("#token")


def test_without_auth_it_asks_for_nothing_and_can_cancel(stage, browser):
    service = stage.daemon("--no-auth")
    job = service.submit(TINY)
    browser.open(f"{service.url}/#/jobs/{job}")
    browser.find(".notice", "no worker is connected")
    browser.click(".heading button", "Cancel")
    browser.click("dialog button", "Cancel the job")
    browser.find(".heading .badge", "cancelled")
    assert not browser.all("button", "Sign out")


def test_overview_shows_pools_and_why_jobs_wait(daemon, browser):
    with simulated(daemon, "--hold", pools=2, gpus=2):
        running = daemon.submit({**TINY, "gpus": 2})
        too_large = daemon.submit({**TINY, "gpus": 3})
        browser.sign_in(daemon)
        browser.expect(".pool summary strong", ["2 \N{MULTIPLICATION SIGN} simulated"] * 2)
        browser.expect(f"{card('Running')} {IDS}", [running])
        browser.expect(f"{card('Queue')} {IDS}", [too_large])
        browser.expect(f"{card('Queue')} .why", [daemon.job(too_large)["reason"]["message"]])
        browser.expect(".tile strong", ["2 of 4", "1", "1", "0", "0"])
        browser.click(".worker.busy a")
        browser.find(".id", running)


def test_filters_and_pages_have_addresses_that_back_returns_to(daemon, browser):
    ann = daemon.user("ann")
    many = daemon.submit_all([{**TINY, "labels": {"run": "a"}}] * 51)[::-1]
    hers = ann.submit({"op": "fill", "params": {"shape": [1]}, "labels": {"run": "b & c"}})
    daemon.expect(200, "POST", f"/v1/jobs/{many[-1]}/cancel")
    browser.sign_in(daemon, "/jobs")
    browser.expect(IDS, [hers, *many[:49]])
    browser.find("input[name=label]").send_keys("run=a", ENTER)
    browser.expect(IDS, many[:50])
    left_at = browser.run("arguments[0].focus(); return scrollY", browser.find("a", "Older"))
    browser.press(ENTER)
    browser.expect(IDS, many[50:])
    browser.driver.back()
    browser.expect(IDS, many[:50])
    assert browser.run("return scrollY") == left_at > 0
    browser.click(".tabs a", "cancelled")
    browser.expect(IDS, many[50:])
    assert browser.texts(".tabs .muted") == ["51", "50", "0", "0", "0", "1"]
    for name, choice in [("op", "fill"), ("user", "ann")]:
        browser.go("/jobs")
        browser.expect(IDS, [hers, *many[:49]])
        assert browser.find(f"select[name={name}]").get_property("value") == ""
        browser.click(f"select[name={name}] option", choice)
        browser.expect(IDS, [hers])
    browser.click("td .chip")
    assert browser.view == "#/jobs?" + urlencode({"label": "run=b & c"})
    browser.provoked.append("422")
    browser.go("/jobs?state=asleep")
    browser.find(".empty", "asleep")


def test_cancelling_asks_first_and_works_by_keyboard(daemon, browser):
    spared, *batch = daemon.submit_all([TINY] + [{**TINY, "labels": {"run": "a"}}] * 3)
    browser.sign_in(daemon, "/jobs?label=run=a")
    browser.find(f"[aria-label='Cancel job {batch[0]}']").send_keys(ENTER)
    browser.find("dialog[open]", batch[0])
    browser.press(ENTER)
    browser.find(f"[aria-label='Cancel job {batch[0]}']:focus")
    browser.find(f"[aria-label='Cancel job {batch[1]}']").send_keys(ENTER)
    browser.find("dialog[open]", batch[1])
    browser.press(TAB, ENTER)
    browser.expect("td .badge", ["queued", "cancelled", "queued"])
    browser.click("button", "Cancel 2 live")
    browser.click("dialog button", "Cancel them")
    browser.expect("td .badge", ["cancelled"] * 3)
    assert daemon.job(spared)["state"] == "queued"


def test_refresh_leaves_focus_typing_and_selection_alone(daemon, browser):
    first = daemon.submit(TINY)
    browser.sign_in(daemon, "/jobs")
    browser.find("input[name=label]").send_keys("half")
    second = daemon.submit(TINY)
    browser.expect(IDS, [second, first])
    browser.press("=typed")
    assert browser.find("input:focus").get_property("value") == "half=typed"
    browser.run(
        "arguments[0].focus(); getSelection().selectAllChildren(arguments[0].lastChild)",
        browser.find("a.job", first),
    )
    third = daemon.submit(TINY)
    browser.expect(IDS, [third, second, first])
    assert browser.run("return String(getSelection())") == first
    assert browser.all("a.job:focus", first)


def test_refresh_stops_while_hidden_or_paused(daemon, browser):
    browser.sign_in(daemon, "/jobs")
    browser.find(".empty", "No jobs yet")
    window = browser.driver
    is_still = """return (document.hidden || document.querySelector(".paused") !== null) &&
                  rests.size + fetches.size === 0"""
    ways = [
        (window.minimize_window, lambda: window.set_window_size(1100, 600)),
        (lambda: browser.click("button", "Live"), lambda: browser.click("button", "Paused")),
    ]
    for stop, resume in ways:
        stop()
        until(lambda: browser.run(is_still), "the refresh to stop")
        job = daemon.submit(TINY)
        assert browser.run(is_still) and not browser.all(IDS, job)
        resume()
        browser.find(IDS, job)


def test_it_says_when_the_daemon_job_or_token_has_gone(daemon, browser):
    browser.provoked += ["net::ERR_", "404", "401"]
    ann = daemon.user("ann")
    job = ann.submit(TINY)
    with relayed(ann, {}) as site:  # It finds the daemon again on its new port.
        browser.sign_in(site, f"/jobs/{job}")
        browser.find(".id", job)
        daemon.kill_daemon()
        browser.find("[role=alert]", "cannot be reached")
        assert browser.all(".id", job)
        daemon.start_daemon()
        browser.expect("main > [role=alert]", [""])
        ann.expect(200, "POST", f"/v1/jobs/{job}/cancel")
        ann.expect(200, "DELETE", f"/v1/jobs/{job}")
        browser.find(".empty", "has been deleted")
        daemon.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
        browser.find("[role=alert]", "no longer valid")
        assert not browser.all("nav")


def test_each_role_is_offered_only_what_it_may_do(working, browser):
    bob, viewer = working.user("bob"), working.user("val", "viewer")
    ended = working.run({"op": "mandelbrot", "params": {"width": 16, "height": 16}})["id"]
    waiting = bob.submit({**TINY, "gpus": 3})
    browser.sign_in(bob, "/jobs")
    browser.expect(IDS, [waiting])
    assert browser.all("button", "Cancel") and not browser.all("select[name=user]")
    browser.sign_in(viewer, "/jobs?user=bob")
    browser.expect(IDS, [waiting])
    assert not browser.all("main button", "Cancel")
    browser.go(f"/jobs/{ended}")
    browser.find(".bar")
    assert browser.all(".unfold", "mandelbrot") and browser.all(".aside", "A viewer's token")
    assert not browser.all(card("Outputs"))


def test_markup_in_labels_and_user_names_stays_text(daemon, browser):
    job = daemon.user(MARKUP).submit({**TINY, "labels": {"<i>": MARKUP}})
    filtered = "/jobs?" + urlencode({"label": f"<i>={MARKUP}", "user": MARKUP})
    browser.sign_in(daemon)
    for view, title in [("/", "Overview"), (filtered, "Jobs"), (f"/jobs/{job}", "saxpy")]:
        browser.go(view)
        browser.find("h1", title)
        browser.find(".chip", f"<i>={MARKUP}")
        browser.find("td.user, dd", MARKUP)
        assert not browser.all("main img, main b, .chip i")


def test_markup_in_what_a_job_says_stays_text(recorded, browser):
    remark = {"code": "check_failed", "message": MARKUP}
    recorded.job.update(state="failed", error=remark, warnings=[MARKUP], log=MARKUP)
    recorded.job["metrics"]["kernels"][3].update(name=MARKUP, advice=[remark])
    for event in recorded.replies[f"{recorded.path}/trace"]["traceEvents"]:
        event["name"] = MARKUP
    browser.sign_in(recorded, recorded.view)
    for place in [".bad", ".warn", ".log", ".unfold", ".advice", ".point title", ".bar"]:
        browser.find(place, MARKUP)
    assert not browser.all("main img, main b")


def test_cpu_job_has_a_timeline_of_its_ranks_and_no_roof(working, browser):
    grid = working.upload(np.random.default_rng(1).random((200, 100)))
    job = working.run({"op": "jacobi", "inputs": {"grid": grid}, "gpus": 2})
    browser.sign_in(working, f"/jobs/{job['id']}")
    browser.expect(".timeline h3", ["Rank 0", "Rank 1"])
    assert len(browser.all(".lane.kernel:has(.bar)")) == len(browser.all(".lane.peer")) == 2
    assert browser.all(".point") and not browser.all(".roof")
    assert browser.all(card("Roofline"), "It ran on a CPU")
    assert browser.all(".finding", "not converged")
    row = dict(zip(browser.texts("th"), browser.texts("tbody tr:first-child td"), strict=True))
    assert row["Time"] != row["Occupancy"] == row["Of peak"] == row["Bound"] == "\N{EN DASH}"


def test_outputs_show_exact_values_and_download(working, browser, tmp_path):
    values = [2**62 + 1, -3]
    job = working.run({"op": "sort", "inputs": {"x": {"values": values, "dtype": "int64"}}})
    browser.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.sign_in(working, f"/jobs/{job['id']}")
    browser.expect(".values", [str(sorted(values))])
    assert browser.texts(".output button") == ["npy", "json", "csv"]
    browser.click(".output button", "npy")
    saved = tmp_path / "out.npy"
    content = until(lambda: saved.exists() and saved.read_bytes(), "the download")
    assert np.load(io.BytesIO(content)).tolist() == sorted(values)


def test_a_size_of_exactly_one_unit_is_shown_in_that_unit(recorded, browser):
    sizes = {999: "999 B", 2**10: "1 KiB", 2**20 - 1: "1 MiB", 2**30: "1 GiB", 3 << 29: "1.5 GiB"}
    recorded.job["outputs"] = {f"o{n}": {"dtype": "uint8", "shape": [n]} for n in sizes}
    browser.sign_in(recorded, recorded.view)
    browser.find(".output")
    shown = [text.split(" · ")[-1] for text in browser.texts(".output .spread > .muted")]
    assert shown == list(sizes.values())


def test_a_large_picture_is_fetched_only_when_asked_for(working, browser):
    small, large = working.run_all(
        [{"op": "fill", "params": {"shape": [n, 2048], "dtype": "uint8"}} for n in (20, 2049)]
    )
    browser.sign_in(working, f"/jobs/{large['id']}")
    browser.find(".bar")
    assert not any("format=png" in url for url in browser.requests())
    browser.click("button", "Show as a picture")
    height = "return document.querySelector('figure img')?.naturalHeight"
    until(lambda: browser.run(height) == 2049, "the large picture")
    browser.go(f"/jobs/{small['id']}")
    until(lambda: browser.run(height) == 20, "the small picture")


def roofline_reader(browser):
    """Turns an element's coordinates into flops a byte and flops a second, by the axes' labels."""

    def at(element, name):
        return float(element.get_dom_attribute(name).removesuffix("%"))

    def axis(selector, name, ticks):
        labels = dict(zip(browser.texts(selector), browser.all(selector), strict=True))
        places = [at(labels[text], name) for text in ticks]
        line = np.polyfit(places, np.log10(list(ticks.values())), 1)
        return lambda place: 10 ** np.polyval(line, place)

    across = axis("text.below", "x", {"1": 1, "10": 10})
    up = axis("text.left", "y", {"1 T": 1e12, "10 T": 1e13})
    return lambda element, x, y: (across(at(element, x)), up(at(element, y)))


def test_kernels_lie_where_their_figures_put_them_under_the_cards_roofs(recorded, browser):
    metrics = recorded.job["metrics"]
    gpu, counted = metrics["gpu"], [kernel for kernel in metrics["kernels"] if kernel["flops"]]
    browser.sign_in(recorded, recorded.view)
    browser.find(".point")
    read = roofline_reader(browser)
    for kernel, point in zip(counted, browser.all(".point circle"), strict=True):
        wanted = kernel["flops"] / kernel["bytes"], kernel["flops"] / kernel["seconds"]
        assert read(point, "cx", "cy") == pytest.approx(wanted, rel=0.01)
    ridge = gpu["peak_float32_per_s"] / gpu["peak_bytes_per_s"], gpu["peak_float32_per_s"]
    assert read(browser.find(".roof.memory"), "x2", "y2") == pytest.approx(ridge, rel=0.01)
    assert len(browser.all("line.bytes-only")) == len(metrics["kernels"]) - len(counted)
    assert browser.all(".advice", counted[1]["advice"][0]["message"])
    assert browser.texts(".finding .good") == ["check passed"] * 2
    browser.click(".unfold", "slow")
    browser.find(".sequel .facts div", f"Registers{counted[1]['registers']}")

    del metrics["gpu"]  # As in a job that an older release ran.
    browser.expect(".roof", [""])
    x, y = roofline_reader(browser)(browser.find(".roof.memory"), "x2", "y2")
    assert y / x == pytest.approx(gpu["peak_bytes_per_s"], rel=0.01)


def test_timeline_is_read_and_zoomed_by_keyboard_and_pointer(recorded, browser):
    browser.sign_in(recorded, recorded.view)
    browser.find(".timeline").send_keys(RIGHT * 5)
    browser.find(".readout", "fast: fast · 532 µs")
    browser.press(ENTER)
    browser.find(".bar", "fast")
    browser.press("0")
    lane = browser.find(".lane", "slow")
    assert "fast" not in lane.text
    browser.drag(lane, 0.8, 0.9)
    browser.find(".readout", "slow: slow · 34.7 ms")
    browser.expect(".bar", ["slow"])


def test_a_proxys_error_reads_as_a_daemon_that_is_away(recorded, browser):
    browser.provoked.append("502")
    recorded.replies[recorded.path] = 502
    browser.sign_in(recorded, recorded.view)
    browser.find("[role=alert]", "cannot be reached")
    recorded.replies[recorded.path] = recorded.job
    browser.find(".point")


def test_no_page_is_wider_than_a_phone(recorded, working, browser):
    working.submit({**TINY, "gpus": 3, "labels": {"long": "x" * 500}})
    recorded.job["labels"] = {"long": "x" * 500}
    browser.resize(360, 740)
    browser.sign_in(recorded)
    for view, part in [("/", ".worker"), ("/jobs", ".filters"), (recorded.view, ".bar")]:
        browser.go(view)
        browser.find(part)
        page = "document.documentElement"
        assert browser.run(f"return {page}.scrollWidth - {page}.clientWidth") == 0, view
