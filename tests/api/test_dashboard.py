import ast
import html
import json
import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.servers import DECOCT, eventually
from decoct import Client, load
from decoct.spec import parse
from decoct_api.dashboard.spec_form import spec_of, values_of
from tests.servers import program, running
from tests.services import TINY
from tests.uploads import TAG, photos

MARKUP = f"{TAG}$\\frac$"


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        page, complaints = chromium.new_page(), []
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: "Content Security" in said.text and complaints.append(said.text))
        expect.set_options(timeout=90_000)
        yield page
        assert complaints == []


def signed_in(embedded, user):
    token = embedded.client.people.make_token(user).token
    http = httpx.Client(
        base_url=embedded.client.url, headers={"Origin": embedded.client.url}, trust_env=False
    )
    assert http.post("/ui/sign-in", data={"token": token}).status_code == 303
    return http, Client(embedded.client.url, token)


def test_from_signing_in_to_the_downloaded_set_and_corrected_labels(embedded, browser, tmp_path):
    token = embedded.client.people.make_token("browsing").token
    browser.goto(embedded.client.url)
    browser.keyboard.type(token)  # the field has the focus
    browser.keyboard.press("Enter")
    browser.get_by_role("link", name="upload your own images").click()
    browser.get_by_label("File").set_input_files(photos(tmp_path / "my photos.zip"))
    browser.get_by_role("button", name="Upload").press("Enter")
    expect(browser.get_by_text("Files left out: 1.")).to_be_visible()

    browser.get_by_role("link", name="Condense").press("Enter")
    browser.get_by_label("ipc", exact=True).fill("0")
    browser.get_by_label("rdc", exact=True).select_option("true")
    browser.get_by_role("button", name="Submit").press("Enter")
    expect(browser.get_by_label("ipc", exact=True)).to_have_accessible_description(
        re.compile("greater than or equal to 1")
    )
    browser.get_by_label("ipc", exact=True).fill("2")
    for group, settings in {"method": {"steps": "2000"}, "evaluation": {"runs": "1", "epochs": "20"}}.items():
        browser.locator("summary", has_text=group).press("Enter")
        for name, value in settings.items():
            browser.locator(f'[name="{group}.{name}"]').fill(value)
    browser.get_by_role("button", name="Submit").press("Enter")
    expect(browser.get_by_role("progressbar")).to_be_visible()
    expect(browser.get_by_alt_text("The synthetic images")).to_be_visible()
    with browser.expect_download(timeout=180_000) as download:
        browser.get_by_role("link", name="condensed.safetensors").click(timeout=180_000)
    download.value.save_as(tmp_path / "condensed.safetensors")
    assert sorted(load(tmp_path).labels.tolist()) == [0, 0, 1, 1]

    browser.get_by_role("link", name="Go through the suspect labels").click()
    review, suspects = browser.url, browser.locator("figure").count()
    browser.locator("[name=accept]").first.press("Space")
    browser.get_by_role("button", name="Save").press("Enter")
    expect(browser.get_by_text("Labels corrected: 1.")).to_be_visible()
    browser.goto(review)
    expect(browser.get_by_role("heading")).to_have_text("Suspect labels of my-photos@2")
    assert browser.locator("figure").count() == suspects - 1


def test_users_names_stay_text_on_every_page(embedded, tmp_path):
    http, client = signed_in(embedded, "marking")
    client.add_dataset(photos(tmp_path / "photos.zip")).wait(60, progress=False)
    base = TINY | {"dataset": "photos", "attacks": ["fgsm"], "rdc": {"epochs": 12, "batch": 16}}
    comparison = client.compare(title=MARKUP, note=MARKUP, base=base, axes={MARKUP: {MARKUP: {}}})
    job_id = comparison.wait(90, progress=False).state.cells[0].job
    paths = [
        "datasets/photos",
        "comparisons",
        f"comparisons/{comparison.id}",
        f"jobs/{job_id}",
        f"labels/{job_id}",
    ]
    answers = [http.get(f"/ui/{path}") for path in paths]
    answers += [http.get(f"/ui/{path}", params={"dataset": MARKUP}) for path in ("jobs", "new")]
    answers += [
        http.get(f"/ui/datasets/{MARKUP}"),
        http.post("/ui/new", data={"dataset": "digits", "method.name": MARKUP}),
    ]
    assert [each.status_code for each in answers] == [200] * 6 + [422, 404, 422]
    for answer in answers:
        assert ("&lt;img src=x" in answer.text, "<img src=x" in answer.text) == (True, False), answer.url


@pytest.mark.parametrize(
    "headers",
    [{"Origin": ""}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_site_can_change_nothing(embedded, headers):
    http, client = signed_in(embedded, "visiting")
    for path in (
        "new",
        "datasets?name=a",
        "sign-out",
        "sign-in",
        "jobs/a/cancel",
        "labels/a",
        "workers/a/drain",
    ):
        form = {"dataset": "digits", "action": "submit"}
        assert http.post(f"/ui/{path}", data=form, headers=headers).status_code == 403
    assert (list(client.jobs()), http.get("/ui/jobs").status_code) == ([], 200)
    assert http.get("/jobs", headers={"Cookie": "=".join(*http.cookies.items())}).status_code == 401


def test_pages_need_a_session_and_show_only_ones_own(embedded, finished_job):
    http, _ = signed_in(embedded, "curious")
    paths = [f"/ui/{each}" for each in ("jobs/{}", "jobs/{}/files/report.json", "new?like={}", "labels/{}")]
    assert {http.get(path.format(finished_job.id)).status_code for path in paths} == {404}
    assert http.post(f"/ui/jobs/{finished_job.id}/delete").status_code == 404
    assert http.post("/ui/workers/a/drain").status_code == 403
    assert finished_job.id not in http.get("/ui/jobs").text + http.get("/ui/workers").text
    kept = dict(http.cookies)
    http.post("/ui/sign-out")
    http.cookies = kept
    for path in ("/ui/jobs", "/ui/new", "/ui/datasets", "/ui/comparisons", "/ui/workers", *paths):
        assert http.get(path.format(finished_job.id)).headers["location"] == "/ui/sign-in"


def test_a_form_that_is_sent_twice_makes_one_job_and_its_python_says_the_same(embedded):
    http, client = signed_in(embedded, "hasty")
    form = {"dataset": "digits", "method.name": "random", "evaluation": "false", "key": "once"}
    shown = html.unescape(http.post("/ui/new", data=form).text)
    assert (
        len({http.post("/ui/new", data=form | {"action": "submit"}).headers["location"] for _ in range(2)})
        == 1
    )
    (job,) = client.jobs()
    assert json.loads(re.search("--json '(.*)'", shown)[1]) == job.state.spec
    call = ast.parse(re.search(r"submit\(.*\)\n(?=job)", shown, re.DOTALL)[0]).body[0].value
    assert {each.arg: ast.literal_eval(each.value) for each in call.keywords} == job.state.spec
    assert job.id in http.get("/ui/jobs?method=ran&dataset=dig").text
    assert job.id not in http.get("/ui/jobs?method=dm").text + http.get("/ui/jobs?dataset=%25").text


@pytest.mark.parametrize(
    "spec",
    [
        TINY | {"guard": True, "rdc": {"epochs": 7}, "attacks": ["linf", "l2"], "seed": 3},
        {"dataset": "12", "noise": {"kind": "human", "variant": "worse"}, "evaluation": None, "guard": False},
        {"dataset": "a", "attacks": ["cw", {"name": "pgd", "eps": "4/255"}], "relabel": "dividemix"},
        {
            "dataset": "a",
            "task": "evaluate",
            "source": "1e5",
            "noise": None,
            "evaluation": {"curvature": True},
        },
        {"dataset": "a", "method": {"name": "idm", "whitening": None}, "augmentation": {"flip": False}},
    ],
)
def test_running_a_job_again_fills_the_form_with_its_spec(spec):
    again = parse(spec_of(*values_of(parse(spec).as_given())))
    assert (again, "noise" in again.model_fields_set) == (parse(spec), "noise" in spec)


def test_the_link_that_serve_prints_signs_in_once(home):
    with running([DECOCT, "serve", "--port", "0"], 15, stdout=subprocess.PIPE, text=True) as server:
        link = server.stdout.readline().split()[-1]
        first, second = (
            eventually(lambda: httpx.get(link, follow_redirects=True, trust_env=False)) for _ in range(2)
        )
    assert (first.url.path, "No jobs yet" in first.text, second.status_code) == ("/ui/jobs", True, 401)
