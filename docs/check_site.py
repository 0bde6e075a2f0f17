"""Open every built page in Chromium, wide and at phone width, light and dark, and list what a reader would trip on."""

import functools
import itertools
import shutil
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

from playwright.sync_api import sync_playwright

WIDTHS, SCHEMES = (1280, 390), ("light", "dark")
SEARCHES = {"CUSUM": "kernels.html", "Harris": "statements/", "Dask": "tutorials/dask.html"}
INSPECT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def watch(page, root, faults):
    """Keep the page off the network, and note what it asks for in vain."""

    def refuse(route):
        faults.add(f"{page.url}: needs the network for {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(root), refuse)
    page.on("pageerror", lambda error: faults.add(f"{page.url}: script error: {error.message}"))
    page.on("response", lambda got: got.status >= 400 and faults.add(f"{page.url}: missing {got.url}"))


def check_pages(page, root, names, faults):
    links, anchors = set(), {}
    for name in names:
        page.goto(root + name)
        page.evaluate("async () => { await window.MathJax?.startup?.promise; await document.fonts.ready; }")
        page.evaluate("document.querySelectorAll('details').forEach(folded => { folded.open = true; })")
        for width, scheme in itertools.product(WIDTHS, SCHEMES):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            faults.update(f"{name}, {width} px, {scheme}: {fault}" for fault in page.evaluate(INSPECT))
        anchors[root + name] = set(page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)"))
        links |= {(name, link) for link in page.evaluate("[...document.links].map(link => link.href)")}
    return links, anchors


def check_links(site, root, links, anchors, faults):
    for name, link in links:
        target, anchor = urldefrag(link)
        if target.startswith(root):
            exists = (site / unquote(target.removeprefix(root))).exists()
            if not exists or (anchor and target in anchors and unquote(anchor) not in anchors[target]):
                faults.add(f"{name}: dead link to {link.removeprefix(root)}")


def check_search(page, root, faults):
    for word, expected in SEARCHES.items():
        page.goto(f"{root}search.html?q={word}")
        page.wait_for_function("/Search finished|did not match/.test(document.body.innerText)")
        if not page.locator(f"ul.search a[href*='{expected}']").count():
            faults.add(f"search: {word} does not find {expected}")


def main(site):
    names = sorted(path.relative_to(site).as_posix() for path in site.rglob("*.html"))
    names = [name for name in names if not name.startswith("_") and name != "search.html"]
    chromium = shutil.which("chromium")
    if not names or not chromium:
        sys.exit("build the site with `make docs`, and install Chromium, as with `apt-get install chromium`")
    faults = set()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=site)) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/"
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        watch(page, root, faults)
        check_links(site, root, *check_pages(page, root, names, faults), faults)
        check_search(page, root, faults)
        server.shutdown()
    print(*sorted(faults), f"{len(names)} pages, {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
