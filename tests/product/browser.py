"""A headless Chromium that can reach nothing but loopback, for the dashboard's tests."""

import contextlib
import json
import shutil

import pytest

from harness import PATIENCE_S, until

ENTER, TAB, RIGHT = "\ue007", "\ue004", "\ue014"  # WebDriver's codes.

FLAGS = [
    "--headless=new",
    # Its sandbox will start neither as root nor in most containers.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1100,600",
    # Else each test pays for starting a renderer.
    "--disable-site-isolation-trials",
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess",
]

# Shortens the rests between refreshes. While `rests` and `fetches` are empty, no refresh can come.
BRISK_REFRESH = """{
  const [set, clear] = [setTimeout, clearTimeout];
  const rests = window.rests = new Set();
  window.setTimeout = (call, ms) => {
    if (!new Error().stack.split("\\n")[2]?.includes("/poll.js")) return set(call, ms);
    const id = set(() => (rests.delete(id), call()), Math.min(ms / 10, 200));
    rests.add(id);
    return id;
  };
  window.clearTimeout = (id) => (rests.delete(id), clear(id));
  const [send, fetches] = [fetch, window.fetches = new Set()];
  window.fetch = (...request) => {
    const reply = send(...request);
    const end = () => fetches.delete(reply);
    fetches.add(reply);
    reply.then((got) => got.clone().blob()).then(() => set(end), end);
    return reply;
  };
}"""


MATCHES = """const [selector, wanted, done] = arguments;
const all = () => [...document.querySelectorAll(selector)];
const texts = () => all().map((element) => element.textContent);
const having = () => all().filter((element) => element.textContent.includes(wanted));
"""

# Waiting within the page costs far less than asking it again and again.
WAIT = "(function look() { const found = %s; found ? done(found) : setTimeout(look, 10); })()"


@contextlib.contextmanager
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    program = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("chromium and chromedriver are not both installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS)
    options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield Browser(running)


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.sent = []
        driver.set_script_timeout(PATIENCE_S)
        self.devtools("Page.addScriptToEvaluateOnNewDocument", source=BRISK_REFRESH)

    def devtools(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def open(self, url):
        self.driver.get(url)

    def sign_in(self, service, view=""):
        self.open(f"{service.url}/#token={service.token}")
        until(lambda: self.view == "#/", "the token to be taken")
        self.find(".who bdi")
        if view:
            self.go(view)

    def go(self, view):
        self.run("location.hash = arguments[0]", view)

    @property
    def view(self):
        return self.run("return location.hash")

    def all(self, selector, text=""):
        return self.run(MATCHES + "return having()", selector, text)

    def texts(self, selector):
        return self.run(MATCHES + "return texts()", selector)

    def wait(self, expression, selector, wanted):
        try:
            return self.driver.execute_async_script(MATCHES + WAIT % expression, selector, wanted)
        except Exception as error:
            pytest.fail(f"wanted {wanted!r} in {selector}, not {self.texts(selector)}: {error}")

    def find(self, selector, text=""):
        """Waits for an element that has the text."""
        return self.wait("having()[0]", selector, text)

    def expect(self, selector, texts):
        """Waits until the elements have exactly these texts."""
        self.wait("JSON.stringify(texts()) === JSON.stringify(wanted)", selector, texts)

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def drag(self, element, start, end):
        """Between two shares of its width."""
        box = self.run("return arguments[0].getBoundingClientRect()", element)
        for kind, share in [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)]:
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            self.devtools("Input.dispatchMouseEvent", type=kind, button="left", **place)

    @contextlib.contextmanager
    def other_tab(self):
        first = self.driver.current_window_handle
        self.driver.switch_to.new_window("tab")
        try:
            yield
        finally:
            self.driver.close()
            self.driver.switch_to.window(first)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def requests(self):
        """The URL of each, since `sent` was last emptied."""
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                self.sent.append(event["params"]["request"]["url"])
        return self.sent

    def complaints(self):
        """What the console has said since it was last asked."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def leave(self):
        self.run("try { sessionStorage.clear() } catch {}")
        self.open("about:blank")
        self.devtools("Emulation.clearDeviceMetricsOverride")
