"""Running a script on a report in headless Chromium."""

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


def evaluate(page, script, folder):
    """What the body of a JavaScript function returns once the page has loaded."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    probe = f"""<script>addEventListener("load", () => {{
        const textContent = JSON.stringify((() => {{ {script} }})());
        document.body.replaceChildren(Object.assign(document.createElement("output"), {{ textContent }}));
    }})</script>"""
    copy = folder / "probed.html"
    copy.write_text(page.read_text("utf-8").replace("</body>", f"{probe}</body>"), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [chromium, *_FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))
