"""What the tests of the web page share: a daemon, a browser, and ways to read what it shows."""

import unittest
from urllib.parse import urlencode

import chromium
import harness
from harness import gpu_host, wait_until

if chromium.IS_INSTALLED:
    from selenium.webdriver import ActionChains

HOSTILE = '<img src=x onerror="window.hacked=1">\'&amp;/?#%2F\u202e</script>'
ROWS = """return [...document.querySelectorAll(`[aria-label="${arguments[0]}"] tbody tr`)]
    .map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"""
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
GO = "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('hashchange'))"
SHOWS = """return [...document.querySelectorAll('#warning, main')]
    .some((part) => part.innerText.replace(/\\n+/g, '\\n').includes(arguments[0]))"""
SETTLED = "return document.title !== 'Berth' && !document.querySelector('[aria-busy=true]')"


@unittest.skipUnless(chromium.IS_INSTALLED, chromium.ABSENT)
class PageCase(harness.Case):
    """Any error of a script, or breach of the security policy, fails the test."""

    can_be_proxied = True

    @classmethod
    def setUpClass(cls):
        cls.browser = chromium.shared()

    def setUp(self):
        self.serve()
        chromium.set_screen(self.browser, 1200, 900)

    def serve(self, *flags, **options):
        """Gives the test a new daemon. `test_web_proxied` puts a proxy in front of it."""
        self.daemon = self.start_daemon(*flags, **options)
        self.api = self.daemon.api
        self.page_url = self.daemon.url
        self.is_open = False

    def tearDown(self):
        self.browser.execute_script(
            "sessionStorage.clear(); document.querySelector('#live').click()"
        )
        self.assertEqual(
            [e for e in self.browser.get_log("browser") if e["source"] != "network"], []
        )

    def open(self, view="", **query):
        address = f"{self.page_url}/#{view}?{urlencode(query)}"
        if self.is_open:
            self.browser.execute_script(GO, address)
        else:
            self.browser.get(address)
        self.is_open = True
        self.settle()

    def settle(self):
        wait_until(lambda: self.browser.execute_script(SETTLED), "the page to load")

    def refresh(self):
        """As on coming back to the tab."""
        self.browser.execute_script("document.dispatchEvent(new Event('visibilitychange'))")
        self.settle()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(TEXTS, selector)

    def rows(self, table):
        return self.browser.execute_script(ROWS, table)

    def hosts(self):
        return self.texts(".tile strong")

    def focus(self):
        return self.browser.switch_to.active_element.text.split("\n")[0]

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def click(self, text):
        self.browser.find_element("xpath", f"//*[self::a or self::button][.='{text}']").click()
        self.settle()

    def fill(self, **values):
        for name, value in values.items():
            field = self.find(f"[name={name}]")
            if field.tag_name != "select":
                field.clear()
            field.send_keys(str(value))

    def expect(self, text):
        wait_until(lambda: self.browser.execute_script(SHOWS, text), repr(text), seconds=30)
        self.settle()

    def sign_in(self, view, project=None):
        """As a viewer, or with a project's token. Returns a client that has the same token."""
        self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        rights = {"role": "scheduler", "project": project} if project else {"role": "viewer"}
        secret = self.api.put("/v1/tokens/page", rights)["secret"]
        self.open(view)
        self.expect("Sign in")
        self.fill(token=secret + "\n")
        wait_until(lambda: not self.texts(".sign-in"), "the view")
        self.settle()
        return self.daemon.client(secret)

    def assert_fits_a_phone(self):
        chromium.set_screen(self.browser, 390, 800)
        beyond = """return [document.documentElement, ...document.querySelectorAll('.scroll')]
            .map((box) => box.scrollWidth - box.clientWidth)"""
        self.assertEqual(set(self.browser.execute_script(beyond)), {0})

    def register(self, names, **fields):
        self.api.post("/v1/hosts", {"hosts": [gpu_host(name=name, **fields) for name in names]})

    def place(self, name, host, **fields):
        self.api.put(f"/v1/allocations/{name}", {"devices": [{}], "prefer_hosts": [host]} | fields)
