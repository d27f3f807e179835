"""What a user does on the pages, and reads from them."""

from playwright.sync_api import expect


def choose(page, role, *files):
    """Each file is a pair of its name and its content."""
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files]
    page.get_by_label(role, exact=True).set_input_files(chosen)


def field(page, name):
    return page.get_by_label(name, exact=True)


def evaluate(page, **options):
    for name, text in options.items():
        if not field(page, name).is_visible():
            page.locator("details", has=field(page, name)).locator("summary").click()
        field(page, name).fill(text)
    page.get_by_role("button", name="Evaluate").click()


def headline(page):
    return expect(page.get_by_role("heading", level=1))


def listed_files(page):
    return expect(page.locator(".drop li span"))


def evaluation_on(page, service):
    expect(page.locator(".verdict")).to_be_visible()
    return service.http.get(f"/v1/evaluations/{page.url.rpartition('/')[2]}").json()


def named(folder, name, content):
    """A file that a client sends under that name."""
    (folder / name).write_bytes(content)
    return folder / name
