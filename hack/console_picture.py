"""Takes the README's picture: the overview, once `hack/console` has run for some minutes."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
MINUTES = float(sys.argv[1]) if len(sys.argv) > 1 else 60

with subprocess.Popen([ROOT / "hack" / "console"], stdout=subprocess.PIPE, text=True) as demo:
    try:
        address = next(line for line in demo.stdout if line.startswith("The console is at")).split()[-1]
        print(f"Letting the chart fill for {MINUTES:g} minutes", flush=True)
        time.sleep(MINUTES * 60)
        with sync_playwright() as playwright:
            offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
            page = browser.new_page(viewport={"width": 1200, "height": 400}, device_scale_factor=1.5)
            page.goto(f"{address}&span=hour")
            page.screenshot(path=ROOT / "docs" / "console.png", full_page=True)
    finally:
        demo.terminate()
