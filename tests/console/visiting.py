"""A console as a real process, and two ways to visit it."""

import re
from html import unescape
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

PHONE, DESK = 390, 1280
VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .map((each) => `${each.id}: ${each.nodes[0].html}`)"""
SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, select, summary, textarea")]
.flatMap((target) => {
  const { width, height } = target.getBoundingClientRect();
  const least = target.matches(":is(p, li, h1, h2, small) a") ? 24 : 44;
  const isShown = width && !target.matches(".skip");
  const isSmall = Math.min(width, height) < least - 0.1;
  return isShown && isSmall ? [`${width} by ${height} px: ${target.outerHTML}`] : [];
})"""
CLIPPED = """() => [...document.querySelectorAll("main :is([placeholder], select)")].flatMap((field) => {
  const { width } = field.getBoundingClientRect();
  if (field.options) {
    field.style.cssText = "width: max-content; max-width: none";
    return field.getBoundingClientRect().width > width + 0.5 ? [field.options[0].text] : [];
  }
  field.style.fontSize = getComputedStyle(field, "::placeholder").fontSize;
  field.value = field.placeholder;
  return field.scrollWidth > field.clientWidth ? [field.placeholder] : [];
})"""


def start_console(rig, *flags, **options):
    return Console(rig.command("console", *flags, http=True, **options))


class Console:
    def __init__(self, process):
        self.process = process.wait_for_log("The console is at")
        self.address = re.search(r"console is at (\S+)", self.process.log)[1]
        self.origin, self.cookie = f"http://127.0.0.1:{self.process.port}", ""
        self.source = "127.0.0.1"

    def sign_in(self, query=None):
        reply = self.request("GET", f"/?{query or urlsplit(self.address).query}")
        self.cookie = reply.headers["Set-Cookie"].partition(";")[0]
        return reply

    def ticket(self):
        """From a page that shows even without Redis. There is none for whoever has not signed in."""
        page = self.request("GET", "/no-such-page", **{"X-Refresh": "1"}).text
        return "".join(re.findall(r'name="ticket" value="(.*?)"', page)[:1])

    def submit(self, path, form, **headers):
        """The page that follows, with its message."""
        reply = self.request("POST", path, form, **headers)
        cookie = reply.headers.get("Set-Cookie", self.cookie).partition(";")[0]
        return unescape(self.request("GET", reply.headers["Location"], Cookie=cookie).text)

    def request(self, method, path, form=None, **headers):
        """A header that is None is left out. A form gets a new ticket, unless it has one."""
        if method == "POST" and "ticket" not in (form or {}):
            form = {**(form or {}), "ticket": self.ticket()}
        headers = {"Cookie": self.cookie, "Origin": self.origin if method == "POST" else None} | headers
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        connection = HTTPConnection(
            "127.0.0.1", self.process.port, timeout=30, source_address=(self.source, 0)
        )
        body = urlencode(form or {}, doseq=True)
        connection.request(method, path, body, {name: value for name, value in headers.items() if value})
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())


class Visitor:
    """A signed-in browser. Whatever it logs as an error, or shows in a dialog, is a complaint."""

    def __init__(self, context, address):
        from playwright.sync_api import expect

        expect.set_options(timeout=30_000)
        self.expect, self.page, self.complaints = expect, context.new_page(), []
        self.page.on("console", lambda line: line.type == "error" and self.complaints.append(line.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.complaints.append(dialog.message), dialog.dismiss()))
        self.page.goto(address)
        self.root = self.page.url.rstrip("/")

    def open(self, path):
        self.page.goto(self.root + path)
        return self

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()
        return self

    def press(self, name, **typed):
        for label, text in typed.items():
            self.page.locator(f"main [name={label}]:not([type=hidden])").first.fill(text)
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).click()
        return self

    def sees(self, *texts):
        for text in texts:
            self.expect(self.page.locator("body")).to_contain_text(text)
        return self

    def audit(self):
        """With axe at every level of impact, in both colour schemes, one of them on a phone."""
        from axe_playwright_python.sync_playwright import Axe

        for scheme, width in (("dark", PHONE), ("light", DESK)):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": 800})
            if not self.page.evaluate("'axe' in window"):
                self.page.evaluate(Axe().axe_script)
            found = self.page.evaluate(VIOLATIONS)
            if self.page.evaluate("document.documentElement.scrollWidth") > width:
                found.append("the page is too wide")
            if width == PHONE:
                found += self.page.evaluate(SMALL_TARGETS)
            assert not found, (self.page.url, scheme, width, found)
        return self
