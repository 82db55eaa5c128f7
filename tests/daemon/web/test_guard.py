import logging
import ssl

import httpx
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from daemon.config.http import Http
from daemon.config.loading import load_config, parse_config
from daemon.demo.site import DemoSite
from daemon.errors import UserError
from daemon.web.access import SESSION_LIFE, Caller, Keys
from tests.support.pages import READ_TOKEN, TOKEN, TOKENS, bearer

PROXIED = f'{TOKENS}\nurl = "https://dam.example.org/watch"'
READINGS = [
    "/",
    "/metrics",
    "/incidents/1",
    "/instrument?name=P1",
    "/frame",
    "/api/site",
    "/api/openapi.json",
]
ACKNOWLEDGE = "/api/incidents/1/acknowledge"


def changing_routes(web):
    paths = web.get("/api/openapi.json", headers=bearer()).json()["paths"]
    found = [
        path.replace("{number}", "1") for path in paths if "post" in paths[path] and path != "/api/session"
    ]
    assert len(found) == 5
    return found


def sign_in(web, token=TOKEN, name="night shift", **headers):
    return web.client.post("/api/session", json={"name": name, "token": token}, headers=headers)


def test_on_loopback_anyone_reads_and_nobody_acts_without_the_token(web):
    web.with_incident()
    assert {web.get(path).status_code for path in READINGS} == {200}
    for headers, status in (({}, 401), (bearer(TOKEN[:-1]), 401), (bearer(READ_TOKEN), 403)):
        for path in changing_routes(web):
            assert web.client.post(path, json={"who": "x"}, headers=headers).status_code == status
    assert not web.site.incidents()[0].acknowledged


def test_with_no_token_configured_nothing_can_change_and_the_page_says_how_to_enable_it(web):
    web.with_incident(http="")
    for path in changing_routes(web):
        assert (
            web.client.post(path, json={"who": "x"}, headers={"Authorization": "Bearer"}).status_code == 403
        )
    assert sign_in(web, "").status_code == 401
    assert "secrets.token_urlsafe" in web.get("/incidents/1").text


def test_behind_a_proxy_reading_needs_a_token_and_healthz_tells_strangers_only_its_status(web):
    web.with_incident(http=PROXIED)
    for path in READINGS:
        refused = web.get(path, headers={"Accept": "text/html"})
        assert refused.status_code == 401
        assert "Test valley" not in refused.text
        assert web.get(path, headers=bearer(READ_TOKEN)).status_code == 200
    assert web.get("/static/style.css").status_code == 200
    web.site.now += 3600
    assert (web.get("/healthz").status_code, web.get("/healthz").json()) == (503, {"healthy": False})
    assert web.get("/healthz", headers=bearer(READ_TOKEN)).json()["problems"]


def test_a_proxy_that_the_config_does_not_mention_is_not_taken_for_a_local_reader(web):
    web.start()
    for headers in ({"X-Forwarded-For": "192.0.2.7"}, {"Host": "192.0.2.1:9470"}):
        assert web.get("/api/site", headers=headers).status_code == 401
    assert "http.url" in web.start(http="").get("/", headers={"Via": "1.1 proxy"}).json()["detail"]


def test_a_foreign_host_name_reads_nothing_unless_it_brings_a_token(web):
    web.with_incident()
    sign_in(web)
    for host in ("other.example", "localhost.other.example:80", "[", ""):
        assert {web.get(path, headers={"Host": host}).status_code for path in READINGS} == {421}
        assert web.get("/healthz", headers={"Host": host}).json() == {"healthy": True}
    assert web.get("/metrics", headers={"Host": "crestwatch:9470"} | bearer(READ_TOKEN)).status_code == 200
    assert web.get("/", headers={"Host": "localhost:8000"}).status_code == 200


def test_another_sites_page_cannot_use_a_persons_session(web):
    web.with_incident()
    sign_in(web)
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert web.client.post(ACKNOWLEDGE, json={}, headers=headers).status_code == 403
    assert (
        web.client.post(ACKNOWLEDGE, content="{}", headers={"Content-Type": "text/plain"}).status_code == 415
    )
    assert not web.site.incidents()[0].acknowledged
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert web.get("/api/site", headers=foreign | {"Sec-Fetch-Dest": "script"}).status_code == 403
    linked = web.get("/incidents/1", headers=foreign | {"Sec-Fetch-Dest": "document"})
    assert linked.status_code == 200
    assert "frame-ancestors 'none'" in linked.headers["content-security-policy"]
    assert "access-control-allow-origin" not in linked.headers
    assert web.client.post(ACKNOWLEDGE, json={}, headers={"Origin": web.url}).status_code == 200


def test_signing_in_through_a_tls_proxy_gives_a_cookie_that_scripts_and_plain_http_never_see(web):
    web.start(http=PROXIED)
    for host in ("dam.example.org", f"127.0.0.1:{web.port}"):
        cookie = sign_in(web, Host=host, Origin="https://dam.example.org").headers["set-cookie"]
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
        assert TOKEN not in cookie


def test_a_session_acts_under_its_own_name_until_it_is_signed_out(web):
    web.with_incident()
    sign_in(web, name="值班员")
    web.client.post(ACKNOWLEDGE, json={"who": "someone else"})
    assert web.get("/api/incidents/1").json()["timeline"][-1][1] == "Acknowledged by 值班员."
    web.client.delete("/api/session")
    assert web.client.post(ACKNOWLEDGE, json={}).status_code == 401
    sign_in(web, READ_TOKEN)
    assert web.client.post(ACKNOWLEDGE, json={}).status_code == 403


@given(st.text(min_size=1), st.booleans(), st.data())
def test_a_session_holds_only_unaltered_unexpired_and_under_the_same_token(name, may_act, data):
    keys = Keys(Http(token=TOKEN, read_token=READ_TOKEN))
    session = keys.open_session(Caller(may_act), name, 0)
    assert keys.person_of(session, SESSION_LIFE - 1) == Caller(may_act, name)
    assert keys.person_of(session, SESSION_LIFE) is None
    assert Keys(Http(token=TOKEN + "2", read_token=READ_TOKEN + "2")).person_of(session, 0) is None
    at = data.draw(st.integers(0, len(session) - 1))
    other = data.draw(st.characters(codec="latin-1", exclude_characters=session[at]))
    assert keys.person_of(session[:at] + other + session[at + 1 :], 0) is None


def test_a_token_in_the_wrong_box_reaches_no_answer_record_or_log(web, caplog):
    caplog.set_level(logging.DEBUG, "daemon")
    web.with_incident()
    answers = [
        sign_in(web, name=TOKEN),
        web.client.post("/api/session", json={"token": TOKEN}),
        web.act("incidents/1/comment", note=f"it is {TOKEN}"),
        web.act("incidents/1/shelve", span=TOKEN),
    ]
    assert [answer.status_code for answer in answers] == [400, 422, 400, 400]
    assert TOKEN not in "".join(each.text for each in [*answers, web.get("/incidents/1")]) + caplog.text


def test_an_outsize_request_is_refused_unread(web):
    web.start()
    assert sign_in(web, name="x" * 70_000).status_code == 413
    assert web.client.post("/api/session", content=iter([b"{}"])).status_code == 411


@pytest.mark.parametrize(
    ("http", "complaint"),
    [
        ({"listen": "0.0.0.0:9470"}, "http.listen opens the pages"),
        ({"listen": "[::]:9470"}, "http.listen opens the pages"),
        ({"url": "https://dam.example.org"}, "http.url opens the pages"),
        ({"url": "dam.example.org"}, "must be an address"),
        ({"token": "hunter2"}, "16 to 500"),
        ({"token": TOKEN, "read_token": TOKEN}, "must differ"),
        ({"tls_cert": "site.pem"}, "both tls_cert and tls_key"),
    ],
)
def test_an_unsafe_config_is_refused_without_quoting_its_secret(http, complaint, tmp_path):
    with pytest.raises(UserError, match=complaint) as refusal:
        parse_config({"http": http}, tmp_path)
    assert http.get("token", TOKEN) not in str(refusal.value)


def test_it_serves_tls_and_refuses_to_start_on_a_key_that_does_not_fit(web):
    authority, folder = trustme.CA(), web.site.folder
    issued, trust = authority.issue_cert("127.0.0.1"), ssl.create_default_context()
    authority.configure_trust(trust)
    issued.cert_chain_pems[0].write_to_path(folder / "site.pem")
    keys = 'tls_cert = "site.pem"\ntls_key = "site.key"'
    with pytest.raises(UserError, match="No such file"):
        web.start(http=keys)
    authority.private_key_pem.write_to_path(folder / "site.key")
    with pytest.raises(UserError, match="its own key"):
        web.start(http=keys)
    issued.private_key_pem.write_to_path(folder / "site.key")
    link = web.start(http=keys).site.config.http.link("/api/site")
    assert httpx.get(link, verify=trust, trust_env=False).json()["name"] == "Test valley"


def test_the_demo_keeps_its_token_in_a_file_that_only_its_user_can_read(tmp_path):
    demo = DemoSite(tmp_path, 1.8e9, "127.0.0.1:9470", "http://127.0.0.1:1/")
    assert load_config(demo.config_path).http.token.get_secret_value() == demo.token
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0
