import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from playwright.sync_api import expect

from models import simulator
from models.durations import DAY, HOUR, YEAR
from tests.support.pages import ODD_NAME, TOKEN, TOKENS
from tests.support.site import QUICK_MODELS

SIGNED_IN = f"#name=night+shift&token={TOKEN}"
PHONE = {"width": 360, "height": 740}
INKED = """canvas => canvas.getContext("2d").getImageData(60, 0, canvas.width - 60, canvas.height - 40).data
    .filter((byte, at, all) => at % 4 == 3 && byte > 200 && all[at - 3] < 50 && all[at - 1] < 60).length"""


def open_signed_in(tab, url):
    tab.goto(url + SIGNED_IN)
    expect(tab.locator("#sign-out")).to_be_visible()
    tab.wait_for_load_state()


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_searching_narrows_the_rows_survives_a_refresh_and_leads_to_any_name(web, tab):
    site = web.start().site.history("P1").history("P2").history(ODD_NAME).cycle()
    tab.clock.install()
    tab.set_viewport_size(PHONE)
    tab.goto(web.url)
    rows = tab.locator("#instruments tbody tr:visible")
    expect(rows).to_have_count(3)
    tab.get_by_role("searchbox").fill("大坝")
    expect(rows).to_have_count(1)
    site.read({"P1": 0, "P2": 15, ODD_NAME: 35})
    tab.clock.fast_forward(21_000)
    expect(rows).to_contain_text(["red"])
    expect(rows).to_have_count(1)
    tab.get_by_role("searchbox").fill("")
    tab.locator("[data-only=yellow]").click()
    expect(rows.locator("a")).to_have_text(["P2"])
    assert fits(tab)
    tab.locator("#answers a", has_text="大坝").first.click()
    expect(tab.locator("figcaption").first).to_contain_text(ODD_NAME)
    assert fits(tab)


def test_a_page_says_when_the_daemon_stalls_or_is_lost_and_recovers_by_itself(web, tab):
    web.start().site.history().cycle()
    tab.clock.install()
    tab.goto(web.url)
    web.stop()
    tab.clock.fast_forward(21_000)
    expect(tab.locator("#lost")).to_contain_text("No contact with the daemon")
    expect(tab).to_have_title(re.compile("^NO CONTACT"))
    assert tab.locator("td .normal").evaluate("chip => getComputedStyle(chip, '::before').content") == '"was"'
    web.start().site.now += HOUR
    tab.clock.fast_forward(21_000)
    expect(tab.locator("#lost")).to_be_hidden()
    expect(tab.locator("#stalled")).to_be_visible()
    web.site.cycle()
    tab.clock.fast_forward(21_000)
    expect(tab).to_have_title("Test valley")


def test_a_notices_link_leads_through_sign_in_to_answering_its_incident_on_a_phone(web, tab):
    web.with_incident(
        http=f'{TOKENS}\nurl = "https://dam.example.org"', site='actions = { orange = "Inspect." }'
    )
    tab.set_viewport_size(PHONE)
    tab.goto(f"{web.url}/incidents/1")
    tab.get_by_label("Your name").fill("night shift")
    for token in ("wrong", TOKEN):
        tab.get_by_label("Token").fill(token)
        press(tab, "Sign in")
        expect(tab.locator("main")).to_contain_text("Inspect." if token == TOKEN else "not this site's token")
    tab.wait_for_load_state()
    story = tab.locator("#story")
    tab.get_by_label("Note").fill("<b>On my way</b>")
    press(tab, "Acknowledge")
    expect(story).to_contain_text("Acknowledged by night shift. <b>On my way</b>")
    tab.get_by_label("How long").select_option("3 days")
    press(tab, "Shelve for")
    expect(story).to_contain_text("Shelved by night shift")
    assert web.site.incidents()[0].shelved_until == web.site.now + 3 * DAY
    assert fits(tab)
    tab.once("dialog", lambda dialog: dialog.dismiss())
    press(tab, "Close…")
    assert web.site.incidents()
    tab.once("dialog", lambda dialog: dialog.accept())
    press(tab, "Close…")
    expect(story).to_contain_text("Closed by night shift")
    expect(tab.get_by_role("button", name="Close…")).to_be_hidden()
    web.stop()
    tab.get_by_label("Note").fill("Keep these words.")
    press(tab, "Comment")
    expect(tab.locator(".outcome")).to_contain_text("did not answer")
    expect(tab.get_by_label("Note")).to_have_value("Keep these words.")


def test_a_dams_plots_zoom_and_its_proposed_reference_is_accepted(web, tab):
    open_signed_in(tab, f"{web.with_proposal().url}/instrument?name=P1")
    assert TOKEN not in tab.url
    titles = ["P1", "Residual", "State", "Parts", "Water level", "Temperature", "against water level"]
    expect(tab.locator("figcaption b")).to_contain_text(titles)
    plot = tab.locator("canvas").first
    assert plot.evaluate(INKED) > 300
    whole, box = plot.get_attribute("aria-label"), plot.bounding_box()
    tab.mouse.move(box["x"] + 300, box["y"] + 50)
    expect(tab.locator(".readout").first).to_contain_text(re.compile(r"reading .*expected .*band", re.S))
    tab.mouse.down()
    tab.mouse.move(box["x"] + 400, box["y"] + 50)
    tab.mouse.up()
    expect(plot).not_to_have_attribute("aria-label", whole)
    plot.dblclick()
    expect(plot).to_have_attribute("aria-label", whole)
    press(tab, "All")
    first_day = web.get("/instrument?name=P1").text.split("learned from ")[1][:7]
    expect(plot).to_have_attribute("aria-label", re.compile(f"from {first_day}"))

    tab.get_by_role("link", name="A proposed reference").click()
    expect(tab.locator("figcaption b")).to_contain_text(["Residual, in force", "Residual, proposed"])
    tab.get_by_label("Why").fill("The inspection found nothing.")
    tab.get_by_role("button", name="Accept reference").click()
    expect(tab.locator(".aside")).to_contain_text("accepted by night shift: The inspection found nothing.")


def test_a_failing_slope_shows_its_velocities_and_failure_window_in_the_sites_zone(web, tab):
    site = web.start(
        instrument=f'structure = "slope"\n{QUICK_MODELS}', site='timezone = "Asia/Shanghai"'
    ).site
    end = site.now + YEAR
    creep = simulator.slope_gauge(simulator.weather(1.1), gaps=0).record.readings
    series = {"P1": simulator.with_failure(creep, end - 70 * DAY, end + 8 * DAY, scale=150)}
    site.play(series, end - 100 * DAY, every=YEAR, train=True)
    site.play(series, end, every=YEAR)
    tab.goto(f"{web.url}/instrument?name=P1")
    expect(tab.locator("figcaption b")).to_contain_text(["Inverse velocity", "Velocity"])
    expect(tab.locator(".facts")).to_contain_text("Failure window")
    plot = tab.locator("canvas").nth(2)
    plot.hover(position={"x": plot.bounding_box()["width"] - 8, "y": 40})
    newest = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", tab.locator(".facts").inner_text())[0]
    expect(tab.locator(".readout:visible")).to_contain_text(newest)


def test_an_open_plot_takes_in_a_new_reading(web, tab):
    web.start().site.history().cycle()
    tab.clock.install()
    tab.goto(f"{web.url}/instrument?name=P1")
    plot = tab.locator("canvas").first
    expect(plot).to_be_visible()
    web.site.read(27.5)
    with tab.expect_response("**/api/history?*") as fetched:
        tab.clock.fast_forward(21_000)
    assert fetched.value.json()["readings"]["columns"]["observed"][-1] == 27.5
    expect(tab.locator("h1")).to_contain_text("orange")


@contextmanager
def another_site(folder):
    (folder / "index.html").write_text("<title>Another site</title>")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_page_on_another_port_neither_acts_nor_reads_through_a_signed_in_browser(
    web, tab, tmp_path_factory
):
    open_signed_in(tab, web.with_incident().url)
    attempt = """async (url) => {
        const tried = (path, options) => fetch(url + path, { credentials: "include", ...options })
            .then((response) => response.status, () => "blocked");
        const post = { method: "POST", body: "{}", headers: { "Content-Type": "application/json" } };
        await tried("/api/incidents/1/close", { ...post, mode: "no-cors" });
        return [await tried("/api/site"), await tried("/api/incidents/1/acknowledge", post)];
    }"""
    with another_site(tmp_path_factory.mktemp("other")) as url:
        other = tab.context.new_page()
        other.goto(url)
        assert other.evaluate(attempt, web.url) == ["blocked", "blocked"]
        other.close()
    assert web.get("/api/incidents").json()[0]["awaits_answer"]
