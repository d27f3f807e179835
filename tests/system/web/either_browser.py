"""The few steps that a test needs to run in both Chromium and Firefox. Elements are named by CSS selectors."""

import base64

from selenium.common import JavascriptException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.wait import WebDriverWait


class Window:
    def texts(self, selector):
        return self.each(selector, "each.innerText.replace(/\\s+/g, ' ').trim()")

    def text(self, selector):
        """Of the first such element, once there is one, on this page or the next."""
        self.wait_for(selector)
        return self.texts(selector)[0]

    def boxes(self, selector):
        return self.each(selector, "each.getBoundingClientRect().toJSON()")

    def each(self, selector, expression):
        return self.run(f"return [...document.querySelectorAll({selector!r})].map((each) => {expression})")

    def section(self, title):
        """The selector of the section with that heading."""
        place = self.each("main > *", "each.querySelector('h2')?.textContent").index(title)
        return f"main > :nth-child({place + 1})"

    def table(self, within):
        """Each row, by heading."""
        headings, *rows = self.each(f"{within} tr", "[...each.cells].map((cell) => cell.textContent.trim())")
        return [dict(zip(headings, row, strict=True)) for row in rows]


class ChromiumWindow(Window):
    def __init__(self, page, url):
        self._page, self._url = page, url

    def open(self, path, width=1100):
        self._page.set_viewport_size({"width": width, "height": 800})
        self._page.goto(self._url + path)

    def run(self, script):
        return self._page.evaluate(f"() => {{ {script} }}")

    def wait_for(self, selector):
        self._page.wait_for_selector(selector)
        self._page.wait_for_load_state()

    def click(self, selector):
        self._page.locator(selector).first.click()

    def type(self, selector, text):
        self._page.fill(selector, text)

    def choose(self, selector, *paths):
        self._page.set_input_files(selector, paths)

    def printed(self):
        return self._page.pdf(format="A4", margin=dict.fromkeys(("top", "right", "bottom", "left"), "1cm"))


class FirefoxWindow(Window):
    def __init__(self, driver, url):
        self._driver, self._url = driver, url

    def open(self, path, width=1100):
        """Its window is never narrower than 500 pixels."""
        self._driver.set_window_size(width, 800)
        self._driver.get(self._url + path)

    def run(self, script):
        return self._driver.execute_script(script)

    def wait_for(self, selector):
        script = f"return document.readyState === 'complete' && document.querySelector({selector!r}) !== null"
        WebDriverWait(self._driver, 60, 0.05, [JavascriptException]).until(lambda _: self.run(script))

    def click(self, selector):
        self._driver.find_element(By.CSS_SELECTOR, selector).click()

    def type(self, selector, text):
        self._driver.find_element(By.CSS_SELECTOR, selector).send_keys(text)

    def choose(self, selector, *paths):
        self.type(selector, "\n".join(map(str, paths)))

    def printed(self):
        options = PrintOptions()
        options.set_page_size(PrintOptions.A4)
        return base64.b64decode(self._driver.print_page(options))
