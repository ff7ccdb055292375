"""Running a script on a report in headless Chromium."""

import base64
import html
import json
import os
import re
import shutil
import subprocess

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# Script errors, pictures that fail to load, and requests that the page's policy blocked.
_WATCH = """<script>const problems = [];
for (const kind of ["error", "securitypolicyviolation"]) addEventListener(kind, () => problems.push(kind), true);
</script>"""


def evaluate(page, script, folder):
    """What the body of a JavaScript function returns once the page has loaded. It may read `problems`."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    probe = f"""<script>addEventListener("load", () => {{
        const textContent = JSON.stringify((() => {{ {script} }})());
        document.body.replaceChildren(Object.assign(document.createElement("output"), {{ textContent }}));
    }})</script>"""
    copy = folder / "probed.html"
    watched = page.read_text("utf-8").replace("<title>", f"{_WATCH}<title>")
    copy.write_text(watched.replace("</body>", f"{probe}</body>"), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [chromium, *_FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))


def readable_text(path):
    """The page's words and those of its figures."""
    page = path.read_text("utf-8")
    figures = [base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    return re.sub(r"(?s)<style.*?</style>|<script.*?</script>|<[^>]*>", " ", " ".join([page, *figures]))
