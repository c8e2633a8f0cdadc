"""Messages, from an aggregator on a clock of the test's own to a real mail server."""

import io
import json
import logging
import socket
import ssl
import time
from email.utils import formatdate

import pytest
from aiosmtpd.smtp import AuthResult

from evinet.assets import Asset
from evinet.errors import EvinetError
from evinet.fleet.alarms import acknowledge
from evinet.fleet.queries import Queries
from evinet.notify import sending
from evinet.notify.destinations import destinations_of
from evinet.notify.gaps import abandoned_letters, gaps_in_routes
from evinet.notify.messages import Message
from evinet.notify.notifier import Notifier, last_weekly_time
from evinet.notify.sending import DeliveryError
from evinet.notify.webhook import Webhook, retry_after_s
from evinet.site.certificates import own_certificate
from evinet.site.settings import Route
from evinet.store.database import StoreError
from evinet.store.outbox import Outbox
from tests.support.fleet import noisy
from tests.support.plant import Inbox
from tests.support.reports import ARCING, HEALTHY, HOUR
from tests.support.servers import free_port, wait_until
from tests.support.serving import WebhookReceiver

ADDRESS = "https://evinet.example.org"


@pytest.fixture
def log():
    """All that a program's own log would get. pytest's caplog also taps loggers that pass nothing on."""
    handler = logging.StreamHandler(text := io.StringIO())
    handler.setFormatter(logging.Formatter("%(name)s %(message)s"))
    logging.root.addHandler(handler)
    yield text
    logging.root.removeHandler(handler)


def queries_of(rig):
    return Queries(rig.store, "north", lambda: rig.now)


def notifiers(rig, *routes, **options):
    """As a new `serve` would make them."""
    destinations = destinations_of(routes)
    for each in destinations:
        each.service.request_rate_per_sec = 0
    rig.restart()
    rig.aggregator.destinations = [each.name for each in destinations]
    return [Notifier(queries_of(rig), each, ADDRESS, **options) for each in destinations]


def notifier(rig, inbox, **route):
    return notifiers(rig, Route(url=inbox.url, **route))[0]


def let_pass(rig, seconds, *all_notifiers):
    for step in (0, seconds):
        rig.now += step
        for each in all_notifiers:
            each.work()


def add_nodes(rig, *substations, name="T{}", **options):
    """One asset and its node for each substation."""
    with rig.editing() as register:
        for number, substation in enumerate(substations, 1):
            register.add(Asset(f"T{number}", name.format(number), substation))
    return [rig.node(f"n{number}", f"T{number}", **options) for number in range(1, len(substations) + 1)]


def arc(rig, *nodes):
    rig.run(8, dict.fromkeys(nodes))
    rig.run(3, dict.fromkeys(nodes, ARCING))


def test_a_message_is_enough_to_act_on(rig, inbox):
    mail = notifier(rig, inbox)
    arc(rig, *add_nodes(rig, "Mill Lane"))
    let_pass(rig, 2, mail)
    let_pass(rig, 60, mail)
    (alarm,), (message,) = rig.alarms(), inbox.messages
    assert message["Subject"] == "Critical: T1 at Mill Lane: act, D2 (high-energy discharge)"
    assert message.text.startswith("C2H2 ")
    for part in ("(was ", "Likeliest fault: D2", alarm["action"]):
        assert part in message.text
    assert message.text.split()[-1] == f"{ADDRESS}/alarms/{alarm['id']}"
    assert Outbox(rig.store, "north", mail.destination).count() == 0


@pytest.mark.parametrize(("apart_s", "labels"), [(1, ["Critical"]), (3, ["Critical", "Critical, worse"])])
def test_an_escalation_within_moments_joins_the_first_message(rig, inbox, apart_s, labels):
    mail, node = notifier(rig, inbox), rig.node()
    rig.run(8, {node: None})
    rig.run(3, {node: (*HEALTHY[:4], 8.0)})
    let_pass(rig, apart_s, mail)
    for number in range(3):
        rig.send(node.measure(rig.now + number / 10, noisy(ARCING)[number]))
    assert {"raised", "escalated"} <= {event.change for event in rig.events()}
    let_pass(rig, 2, mail)
    assert [subject.partition(":")[0] for subject in inbox.subjects] == labels
    assert "D2" in inbox.subjects[-1]


def test_routes_choose_by_severity_and_substation(rig, inbox):
    routes = [
        Route(url=inbox.url_to("mill@example.org"), substations=["mill lane"]),
        Route(url=inbox.url_to("chief@example.org"), severity="critical"),
        Route(url=inbox.url_to("board@example.org"), severity="none"),
    ]
    everyone = notifiers(rig, *routes)
    mill, quay = add_nodes(rig, "Mill Lane", "Quay")
    rig.run(8, {mill: None, quay: None})
    rig.run(4, {quay: ARCING})
    let_pass(rig, 30, *everyone)
    assert {(message.recipients[0], str(message["Subject"])[:30]) for message in inbox.messages} == {
        ("mill@example.org", "Warning: T1 at Mill Lane: node"),
        ("chief@example.org", "Critical: T2 at Quay: act, D2 "),
    }
    assert list(abandoned_letters(queries_of(rig), [])) == []
    assert list(gaps_in_routes(queries_of(rig), routes)) == []
    assert list(gaps_in_routes(queries_of(rig), [Route(url="", substations=["Mill Lane", "Key"])])) == [
        "a route names the substation 'Key', where there is no asset",
        "no route takes the alarms of T2",
    ]


def test_a_critical_alarm_is_repeated_through_restarts_until_acknowledged_but_not_while_muted(rig, inbox):
    mail = notifier(rig, inbox, repeat_minutes=10)
    arc(rig, rig.node())
    let_pass(rig, 2, mail)
    let_pass(rig, 590, mail := notifier(rig, inbox, repeat_minutes=10))
    assert len(inbox.messages) == 1
    let_pass(rig, 10, mail)
    assert inbox.subjects[1:] == ["Critical, not acknowledged: T1: act, D2 (high-energy discharge)"]
    with rig.editing() as register:
        register.mute("T1", round((rig.now + 900) * 1000), "oil work")
    let_pass(rig, 899, mail)
    assert len(inbox.messages) == 2
    rig.now += 2
    rig.aggregator.tick()
    let_pass(rig, 2, mail)
    assert len(inbox.messages) == 3
    acknowledge(rig.queries, rig.alarms()[0]["id"], "kim")
    let_pass(rig, 600, mail)
    rig.aggregator.tick()
    let_pass(rig, 600, mail)
    assert len(inbox.messages) == 3


def test_an_alarm_under_a_mute_is_told_once_when_it_ends(rig, inbox):
    mail, (node,) = notifier(rig, inbox), add_nodes(rig, "")
    with rig.editing() as register:
        register.mute("T1", round((rig.now + 99 * HOUR) * 1000), "oil work")
    arc(rig, node)
    with rig.editing() as register:
        register.unmute("T1")
    let_pass(rig, 5, mail)
    assert inbox.messages == []
    rig.aggregator.tick()
    let_pass(rig, 5, mail)
    assert inbox.subjects == ["Critical: T1: act, D2 (high-energy discharge)"]


def test_a_substation_that_goes_dark_is_one_message_and_delays_no_arc(rig, inbox):
    mail = notifier(rig, inbox, repeat_minutes=0)
    *dark, lit = add_nodes(rig, *["Quay"] * 6, "Mill Lane")
    for step in range(6 * 9):  # each of the six reports hourly, ten minutes after the one before
        rig.now += 600
        if step < 6 * 4:
            rig.send(dark[step % 6].measure(rig.now, noisy(HEALTHY)[step]))
        rig.send(lit.measure(rig.now, noisy(ARCING if step > 36 else HEALTHY)[step % 40]))
        rig.aggregator.tick()
        let_pass(rig, 2, mail)
        assert any("D2" in each for each in inbox.subjects) == any(a["diagnosis"] for a in rig.alarms())
    assert inbox.subjects[1:] == ["Warning: 6 nodes are silent at Quay"]
    assert all(f"T{number} at Quay: node n{number} is silent" in inbox.messages[1].text for number in (1, 6))


def test_many_arcs_at_once_are_one_message_with_a_link_to_each(rig, inbox):
    mail = notifier(rig, inbox)
    arc(rig, *add_nodes(rig, *"ABCDE"))
    let_pass(rig, 2, mail)
    let_pass(rig, HOUR, mail)
    assert inbox.subjects == ["Critical: 5 alarms", "Critical, not acknowledged: 5 alarms"]
    assert all(f"{ADDRESS}/alarms/{alarm['id']}" in inbox.messages[0].text for alarm in rig.alarms())


def test_a_made_up_alarm_says_so_and_a_real_one_never_does(rig, inbox):
    mail = notifier(rig, inbox)
    arc(
        rig,
        rig.node("demo1", "T1", made_up=True),
        rig.node("demo2", "T2", made_up=True),
        rig.node("n2", "T2"),
    )
    let_pass(rig, 2, mail)
    assert [subject.partition(": act")[0] for subject in inbox.subjects] == [
        "Critical: T2",
        "MADE UP: Critical: T1",
    ]
    assert ["made up" in message.text for message in inbox.messages] == [False, True]


def test_names_stay_text_in_the_subject_and_in_html(rig, inbox):
    (mail,) = notifiers(rig, Route(url=inbox.url + "&format=html"))
    arc(rig, *add_nodes(rig, *["Süd"] * 4, name="<b>T{}</b> & =?utf-8?q?x?="))
    let_pass(rig, 2, mail)
    (message,) = inbox.messages
    assert message["Subject"] == "Critical: 4 alarms at Süd"
    assert "&lt;b&gt;T1" in (html := message.get_body(["html"]).get_content())
    assert "<b>" not in html
    destinations_of([Route(url=inbox.url)])[0].send(
        Message("T1\r\nBcc: x@example.org =?utf-8?q?x?=", "body", "")
    )
    assert (inbox.subjects[1], inbox.messages[1]["Bcc"]) == ("T1 Bcc: x@example.org = ?utf-8?q?x?=", None)


def test_an_sms_keeps_its_link():
    message = Message(
        "Critical: T1: act, D2", "C2H2 610 ppm (was 1 ppm) " * 20, f"{ADDRESS}/alarms/0123456789abcdef"
    )
    body = message.body_within(160)
    assert len(f"{message.title}\r\n{body}") <= 160
    assert (body[:12], body.split()[-1]) == ("C2H2 610 ppm", message.link)


def test_the_digest_comes_once_a_week_even_if_its_hour_was_missed(rig, inbox):
    route = {"digest": "Monday 07:00", "severity": "none", "substations": ["Quay"]}
    mail = notifier(rig, inbox, **route)
    monday = last_weekly_time("Monday 07:00", rig.now) + 7 * 24 * HOUR
    assert time.strftime("%A %H:%M", time.localtime(monday)) == "Monday 07:00"
    sick, sound, other = add_nodes(rig, "Quay", "Quay", "Mill Lane")
    let_pass(rig, monday - rig.now - 1, mail)
    assert inbox.messages == []
    rig.run(3, {sick: ARCING, sound: None, other: ARCING})
    for _ in range(2):
        let_pass(rig, 60, notifier(rig, inbox, **route))
    assert inbox.subjects == ["Triage of north: 1 of 2 assets needs attention"]
    assert "T1 at Quay: act, D2" in inbox.messages[0].text
    let_pass(rig, 7 * 24 * HOUR, mail)
    assert inbox.subjects[1:] == ["Triage of north: 2 of 2 assets need attention"]


def test_a_server_that_refuses_or_hangs_gets_one_line_loses_nothing_and_holds_up_no_other(
    rig, inbox, log, monkeypatch
):
    monkeypatch.setattr(sending, "FIRST_PAUSE_S", 0.02)
    down = Inbox()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hung = f"mailto://kim:hush@127.0.0.1:{mute.getsockname()[1]}?from=a@example.org&to=hung@example.org&cto=0.2"
        inbox.refused.add("left@example.org")
        urls = hung, down.url_to("down@example.org"), inbox.url_to("left@example.org", "duty@example.org")
        *failing, sound = everyone = notifiers(rig, *(Route(url=url) for url in urls))
        arc(rig, rig.node())
        let_pass(rig, 0, *everyone)
        rig.now += 2
        for each in everyone:
            each.start()
            each.wake()
        try:
            wait_until(
                lambda: inbox.messages and all(n.counters["notification_failures"] > 2 for n in failing)
            )
            problems = [each.problem for each in failing]
            assert problems == [
                "email to hung@example.org failed: the server does not answer",
                "email to down@example.org failed: the server refuses the connection",
                "email to left@example.org failed: the server refuses it with code 550",
            ]
            assert [log.getvalue().count(problem) for problem in problems] == [1, 1, 1]
            with down:
                wait_until(lambda: not failing[1].problem)
        finally:
            for each in everyone:
                each.stop()
    assert (len(inbox.messages), len(down.messages), sound.problem) == (1, 1, None)
    assert "hush" not in log.getvalue()
    assert "apprise" not in log.getvalue()


def test_a_server_that_never_finishes_shows_in_the_health_check(rig, monkeypatch):
    monkeypatch.setattr("evinet.notify.notifier.HUNG_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as slow:
        (mail,) = notifiers(rig, Route(url=f"mailto://127.0.0.1:{slow.getsockname()[1]}?from=a@example.org"))
        arc(rig, rig.node())
        mail.work()
        rig.now += 2
        mail.start()
        mail.wake()
        assert "hangs" in wait_until(lambda: mail.problem)
    mail.stop()


def test_mailtos_sends_only_over_tls_to_a_trusted_server(rig, inbox, monkeypatch):
    def send(server):
        destinations_of([Route(url=server.url.replace("mailto", "mailtos"))])[0].send(
            Message("Test", "a", "")
        )

    authority, certificate, key = own_certificate(rig.site)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    with Inbox(tls_context=context, require_starttls=True) as secure:
        for server, cause in ((inbox, "does not speak TLS"), (secure, "certificate is not trusted")):
            with pytest.raises(DeliveryError, match=cause):
                send(server)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        send(secure)
    assert (inbox.subjects, secure.subjects) == ([], ["Test"])


def test_a_new_password_keeps_the_waiting_messages(rig):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"p@ss/word", handled=False)

    with Inbox(authenticator=check, auth_require_tls=False) as inbox:
        (mail,) = notifiers(rig, Route(url=inbox.url_to("duty@example.org", login="kim:wrong@")))
        arc(rig, rig.node())
        with pytest.raises(DeliveryError, match="refuses the login"):
            let_pass(rig, 2, mail)
        (mail,) = notifiers(rig, Route(url=inbox.url_to("duty@example.org", login="kim:p%40ss%2Fword@")))
        let_pass(rig, 2, mail)
    assert inbox.subjects == ["Critical: T1: act, D2 (high-energy discharge)"]


def test_an_alarm_that_cleared_while_the_server_was_down_is_still_told(rig, inbox):
    mail, node = notifier(rig, inbox), rig.node()
    rig.run(2, {node: None})
    rig.run(4, {})
    rig.run(1, {node: None})
    let_pass(rig, 30, mail)
    assert inbox.subjects == ["Warning: T1: node n1 is silent (since cleared)"]


def test_neither_a_standby_nor_a_database_that_takes_no_writes_doubles_a_message(rig, inbox, monkeypatch):
    (standby,) = notifiers(rig, Route(url=inbox.url), is_serving=lambda: False)
    mail = notifier(rig, inbox)
    arc(rig, rig.node())
    let_pass(rig, 5, standby)
    assert inbox.messages == []

    def full():
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "writing", full)
        for _ in range(3):
            with pytest.raises(StoreError):
                let_pass(rig, 5, mail)
    let_pass(rig, 5, mail)
    assert len(inbox.messages) == 1


def test_a_chat_service_gets_the_same_message(rig):
    with WebhookReceiver() as hook:
        (chat,) = notifiers(rig, Route(url=hook.url.replace("http", "json"), name="control room"))
        arc(rig, rig.node())
        hook.answer = lambda _: 403
        with pytest.raises(
            DeliveryError, match=r"^control room failed: the server refuses it with code 403$"
        ):
            let_pass(rig, 2, chat)
        hook.answer = lambda _: 200
        let_pass(rig, 2, chat)
    assert [(event["type"], event["title"][:17]) for event in hook.events] == [
        ("failure", "Critical: T1: act")
    ]


@pytest.mark.parametrize(
    "url",
    [
        "hush",
        "nothing://kim:hush@127.0.0.1",
        "mailto://kim:hush@127.0.0.1?from=a@example.org&to=nobody",
        "mailto://kim:pa/hush@example.org?from=a@example.org",
        "mailto://kim:hush@127.0.0.1?from=a@example.org&mode=hush",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url, log, capsys):
    with pytest.raises(EvinetError, match="URL to notify") as refusal:
        destinations_of([Route(url=url)])
    assert "hush" not in f"{refusal.value} {log.getvalue()} {capsys.readouterr()}"


def test_the_letters_of_a_removed_destination_stop_and_are_reported_until_discarded(rig, inbox, run):
    name = notifier(rig, inbox).destination
    arc(rig, rig.node())
    waiting = Outbox(rig.store, "north", name).count()
    notifiers(rig)
    arc(rig, rig.node("n2", "T2"))
    (warning,) = abandoned_letters(queries_of(rig), [])
    assert f"evinet notify discard '{name}'" in warning
    listed = json.loads(run("notify", "--site", rig.site.path, "--format", "json")[1])
    assert listed == {"destination": name, "waiting": waiting, "state": "no longer in use"}
    assert run("notify", "discard", name, "--site", rig.site.path)[0] == 0
    assert list(abandoned_letters(queries_of(rig), [])) == []


def test_the_test_command_tries_every_destination(rig, inbox, run, tmp_path):
    dead = f"mailto://127.0.0.1:{free_port()}?from=a@example.org&to=gone@example.org"
    status, _, remarks = run("notify", "test", dead, inbox.url, "--site", tmp_path / "south")
    assert (status, remarks.count("\n"), (tmp_path / "south").exists()) == (1, 2, False)
    (rig.site.path / "settings.toml").write_text(
        f'public_url = "{ADDRESS}/"\n[[notify]]\nurl = "{inbox.url}"'
    )
    assert run("notify", "test", "--digest", "--site", rig.site.path)[0] == 0
    assert inbox.subjects == ["Test from evinet, site south", "Triage of north: 0 of 0 assets need attention"]
    assert inbox.messages[1].text.split()[-1] == f"{ADDRESS}/"


def test_the_webhook_honours_retry_after_whatever_news_comes(rig, monkeypatch):
    monkeypatch.setattr(sending, "FIRST_PAUSE_S", 0.01)
    rig.aggregator.destinations = ["webhook"]
    arc(rig, rig.node())
    times = []
    with WebhookReceiver(
        lambda _: times.append(time.monotonic()) or (429 if len(times) == 1 else 200)
    ) as hook:
        hook.headers["Retry-After"] = "1"
        webhook = Webhook(Outbox(rig.store, "north", "webhook"), hook.url)
        webhook.start()
        wait_until(lambda: webhook.wake() or hook.events)
        webhook.stop()
    assert times[1] - times[0] >= 1


def test_retry_after_is_seconds_or_a_date():
    headers = (
        "120",
        formatdate(1_800_000_090, usegmt=True),
        formatdate(0, usegmt=True),
        "9" * 400,
        "soon",
        "",
        "²",
    )
    assert [retry_after_s(header, 1_800_000_000) for header in headers] == [120, 90, 0, 3600, 0, 0, 0]
