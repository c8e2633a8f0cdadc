"""The dashboard behind nginx, which speaks HTTPS for it."""

import shutil
import ssl

import httpx
import pytest
from playwright.sync_api import expect

from evinet.web.uploads import MAX_UPLOAD_BYTES
from tests.support.needs import missing
from tests.support.servers import Server, make_certificates
from tests.support.web import LAB_FILE, upload

# The location block is the one that the manual gives.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server {{
        listen {address} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
        location / {{
            proxy_pass {dashboard};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
            client_max_body_size 6m;
        }}
    }}
}}
"""


class Nginx(Server):
    def __init__(self, dashboard):
        program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or missing("no nginx on PATH")
        super().__init__()
        self.ca, certificate, key = make_certificates(self.folder)
        text = CONFIGURATION.format(
            address=self.address, certificate=certificate, key=key, dashboard=dashboard
        )
        (self.folder / "nginx.conf").write_text(text)
        self.command = [program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        self.url = f"https://{self.address}"


@pytest.fixture
def proxy(client):
    with Nginx(client.dashboard.url) as proxy:
        yield proxy


def test_a_program_needs_a_token_and_can_then_send_the_largest_file(client, proxy):
    trusted = ssl.create_default_context(cafile=proxy.ca)
    with httpx.Client(base_url=proxy.url, verify=trusted, trust_env=False, timeout=60) as outside:
        assert outside.get("/api/v1/alarms", headers={"Host": "localhost"}).status_code == 403
        token = client.dashboard.logins.add("kim")
        assert outside.get("/api/v1/alarms").status_code == 401
        outside.headers["Authorization"] = f"Bearer {token}"
        assert upload(outside, LAB_FILE, path="/api/v1/imports").json()["added"] == 2
        assert "5 MB" in upload(outside, b"1" * (MAX_UPLOAD_BYTES + 1)).json()["detail"]
        assert outside.post("/logout", headers={"Origin": "https://other.test"}).status_code == 403


def test_a_phone_follows_an_alarms_link_logs_in_acknowledges_and_uploads(rig, client, proxy, browser, alarm):
    password = client.dashboard.logins.add("kim")
    with browser.new_context(ignore_https_errors=True, viewport={"width": 360, "height": 740}) as context:
        page = context.new_page()
        page.goto(f"{proxy.url}/alarms/{alarm['id']}")
        page.get_by_label("Name").fill("kim")
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        page.get_by_label("Note").fill("on my way")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".alarm")).to_contain_text("Acknowledged by kim", timeout=60_000)
        page.goto(f"{proxy.url}/import")
        page.set_input_files(
            "input[type=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": LAB_FILE}
        )
        page.get_by_role("button", name="Preview").click()
        page.wait_for_selector("#preview")
        assert page.url.startswith(f"{proxy.url}/import/")
        assert [cookie["secure"] for cookie in context.cookies()] == [True, True]
