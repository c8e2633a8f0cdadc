import json
import re
import ssl
import stat
import time

import httpx
import pytest

from evinet.errors import EvinetError
from evinet.web.logins import MAX_SESSIONS, Logins
from evinet.web.server import Dashboard
from tests.support.servers import make_certificates
from tests.support.web import AS_BROWSER, serving

PRIVATE = ("/", "/alarms", "/nodes", "/diagnose", "/api", "/api/openapi.json", "/assets/north/arcing/figures")


@pytest.fixture
def exposed(rig):
    """Bound to every interface, and reached through loopback."""
    with serving(rig.queries, rig.site.path, "0.0.0.0:0") as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def log_in(client, name, password, page="/"):
    return client.post("/login", data={"name": name, "password": password, "page": page})


def test_beyond_loopback_only_the_bare_health_check_is_open(rig, exposed):
    token = Logins(rig.site.path.parent).add("stranger")
    own = exposed.dashboard.logins.add("kim")
    described = exposed.get("/api/openapi.json", headers=bearer(own)).json()["paths"]
    assert described.pop("/health")
    routes = [(method, re.sub("{.*?}", "x", path)) for path in described for method in described[path]]
    for method, path in [*routes, *(("get", path) for path in PRIVATE), ("post", "/diagnose")]:
        for headers in ({}, AS_BROWSER, bearer(token), {"Authorization": "Bearer"}):
            response = exposed.request(method, path, headers=headers)
            assert response.status_code == 401, path
            assert "quiet" not in response.text
    assert exposed.get("/health").text == "ok\n"


def test_with_no_login_made_nobody_gets_in(exposed):
    assert exposed.get("/").status_code == log_in(exposed, "", "").status_code == 401


def test_a_token_works_until_it_is_revoked_and_signs_its_notes(exposed, alarm):
    logins, path = exposed.dashboard.logins, f"/api/v1/alarms/{alarm['id']}/acknowledge"
    reader, kim = bearer(logins.add("wall", read_only=True)), bearer(logins.add("kim"))
    assert exposed.get("/metrics", headers=reader).status_code == 200
    assert "<textarea" not in exposed.get("/alarms", headers=reader).text
    assert exposed.post(path, json={}, headers=reader).status_code == 403
    assert exposed.post(path, json={"by": "lee"}, headers=kim).json()["acknowledged_by"] == "kim"
    logins.revoke("kim")
    assert exposed.get("/metrics", headers=kim).status_code == 401


def test_a_session_ends_with_its_login_and_cannot_be_altered(exposed):
    logins = exposed.dashboard.logins
    password, _ = logins.add("kim"), logins.add("lee")
    assert log_in(exposed, "lee", password).status_code == 401
    response = log_in(exposed, "Kim ", password, "/nodes?search=a")
    assert response.headers["location"] == "/nodes?search=a"
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    assert exposed.get("/").status_code == 200
    (cookie,) = exposed.cookies.values()
    assert logins.with_session(cookie, time.time()).name == "kim"
    assert not logins.with_session(cookie, time.time() + 31 * 86400)
    for altered in (cookie.replace("kim", "lee"), cookie.replace(":", ":9", 1), cookie[:-1] + "é", "", "::"):
        assert not logins.with_session(altered, time.time())
    logins.revoke("kim")
    logins.add("kim")
    assert exposed.get("/").status_code == 401


def test_logging_in_leads_to_no_other_site(exposed):
    password = exposed.dashboard.logins.add("kim")
    for page in ("//other.test", "/\\other.test", "http://other.test", "/\t/other.test", "/a\r\nX: y"):
        assert log_in(exposed, "kim", password, page).headers["location"] == "/"


def test_once_a_login_was_made_loopback_needs_one_too(client):
    client.dashboard.logins.add("kim")
    client.dashboard.logins.revoke("kim")
    assert client.get("/api/v1/assets").status_code == 401


def test_without_a_login_only_loopback_names_are_answered(client):
    for host in ("localhost:1", "127.0.0.1", "[::1]:8080"):
        assert client.get("/api/v1/assets", headers={"Host": host}).status_code == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", "[", ""):
        assert client.get("/api/v1/assets", headers={"Host": host}).status_code in (400, 403), host
    assert client.get("/", headers={"X-Forwarded-For": "127.0.0.2"}).status_code == 403


def test_other_origins_are_refused(rig, client, alarm):
    path = f"/api/v1/alarms/{alarm['id']}/acknowledge"
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ):
        for method, target in (("POST", path), ("OPTIONS", path), ("GET", "/api/v1/assets")):
            response = client.request(method, target, json={}, headers=headers)
            assert response.status_code == 403
            assert not any(name.startswith("access-control") for name in response.headers)
    assert not any(alarm["acknowledged"] for alarm in rig.alarms())
    assert client.post(path, json={}, headers={"Origin": client.dashboard.url}).status_code == 200


def test_every_answer_forbids_frames_and_foreign_scripts(client):
    for path in ("/", "/nothing", "/metrics", "/static/live.js"):
        policy = client.get(path).headers["content-security-policy"]
        assert {"frame-ancestors 'none'", "script-src 'self'"} <= set(policy.split("; "))


def test_logging_out_ends_that_browsers_session_and_no_other(exposed):
    password = exposed.dashboard.logins.add("kim")
    desk, phone = (log_in(exposed, "kim", password).headers["set-cookie"].split(";")[0] for _ in range(2))
    exposed.cookies.clear()
    assert exposed.post("/logout", headers={"Cookie": desk}).status_code == 303
    assert exposed.get("/api/v1/assets", headers={"Cookie": desk}).status_code == 401
    assert exposed.get("/api/v1/assets", headers={"Cookie": phone}).status_code == 200


def test_a_login_keeps_only_its_newest_sessions(tmp_path):
    logins = Logins(tmp_path)
    kim = logins.with_password(logins.add("kim"))
    cookies = [logins.start_session(kim, 1e9 + second) for second in range(MAX_SESSIONS + 1)]
    assert [logins.with_session(cookie, 1e9) for cookie in cookies] == [None] + [kim] * MAX_SESSIONS


def test_a_login_is_private_and_its_name_is_its_own_in_any_case(tmp_path):
    logins = Logins(tmp_path)
    password, path = logins.add("kim"), logins.folder / "kim.json"
    assert (stat.S_IMODE(path.stat().st_mode), password in path.read_text()) == (0o600, False)
    for name in ("kim", "Kim", "../kim"):
        with pytest.raises(EvinetError):
            logins.add(name)


def test_a_damaged_login_admits_nobody_and_hinders_no_other(empty, caplog):
    logins = Logins(empty.site.path)
    kim, lee, path = logins.add("kim"), logins.add("lee"), logins.folder / "kim.json"
    facts = json.loads(path.read_text())
    for text, cause in (
        (json.dumps(facts | {"format": 2}), "format 2"),
        (json.dumps(facts | {"digest": 7}), "damaged"),
        ("[", "damaged"),
    ):
        path.write_text(text)
        caplog.clear()
        with serving(empty.queries, empty.site.path) as client:
            assert client.get("/api/v1/alarms", headers=bearer(kim)).status_code == 401
            assert client.get("/api/v1/alarms", headers=bearer(lee)).status_code == 200
            assert log_in(client, "lee", lee).status_code == 303
        assert cause in caplog.text


def test_https_marks_the_cookie_secure(empty, tmp_path):
    ca, certificate, key = make_certificates(tmp_path)
    with pytest.raises(EvinetError, match="cannot use the certificate"):
        Dashboard(empty.queries, tmp_path, certificate=key)
    with (
        Dashboard(empty.queries, tmp_path, "localhost:0", certificate=certificate, key=key) as dashboard,
        httpx.Client(
            base_url=dashboard.url, verify=ssl.create_default_context(cafile=ca), trust_env=False
        ) as client,
    ):
        assert "Secure" in log_in(client, "kim", dashboard.logins.add("kim")).headers["set-cookie"]
