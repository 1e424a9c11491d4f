"""Keys, the grid, find and replace, and what can go wrong at speed, in a real browser."""

import threading

import pytest

from tests.review.browser import card, choose, correct, press, wait_until_idle
from tests.review.reviewing import caption_of, fill, png, save, saved

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright").expect

IS_IN_VIEW = """card => {
  const edges = (node) => node.getBoundingClientRect();
  const [bar, keys] = ["bar", "keys"].map((id) => edges(document.getElementById(id)));
  const parts = [".photo", ".caption"].map((part) => edges(card.querySelector(part)));
  return parts.every(({ top, bottom }) => top >= bar.bottom && bottom <= keys.top);
}"""


def drafts(folder, count):
    fill(folder, **{f"{number:02}": number for number in range(count)})
    rows = [
        {"file_name": f"{n:02}.png", "text": caption_of(n), "confidence": 0.5, "reviewed": False}
        for n in range(count)
    ]
    save(folder, rows)
    return rows


def standing(page, photos, reviewed):
    expect(page.locator("#summary")).to_have_text(f"{photos} photos · {reviewed} reviewed")


def test_twenty_key_presses_review_twenty_photos_each_wholly_in_view(open_page, tmp_path):
    rows = drafts(tmp_path, 20)
    page = open_page(tmp_path, viewport={"width": 1280, "height": 650})
    wait_until_idle(page)
    expect(page.get_by_role("list", name="Keys")).to_be_in_viewport()
    for row in rows:
        expect(page.locator(".current .name")).to_have_text(row["file_name"])
        assert page.locator(".current").evaluate(IS_IN_VIEW), row
        page.keyboard.press("Enter")
    standing(page, 20, 20)
    assert saved(tmp_path) == [row | {"reviewed": True} for row in rows]


def test_keys_edit_remove_and_undo_each_action_in_turn_without_waiting(open_page, tmp_path):
    rows = drafts(tmp_path, 4)
    page = open_page(tmp_path)
    wait_until_idle(page)
    for key in ["Enter", "x", "e", "Control+a", *"axe", "Enter", "Enter"]:
        page.keyboard.press(key)
    standing(page, 3, 2)
    assert [row["text"] for row in saved(tmp_path)] == [caption_of(0), "axe", caption_of(3)]
    expect(page.locator(".current .name")).to_have_text("03.png")

    page.reload()
    wait_until_idle(page)
    for key in ["u", "Control+z", "u"]:
        page.keyboard.press(key)
    standing(page, 4, 0)
    expect(page.locator(".current .name")).to_have_text("00.png")
    assert sorted(saved(tmp_path), key=lambda row: row["file_name"]) == rows


def test_a_double_click_is_one_action(open_page, tmp_path):
    drafts(tmp_path, 4)
    page = open_page(tmp_path)
    card(page, "00.png").get_by_role("button", name="Remove").dblclick(delay=60)
    card(page, "01.png").get_by_role("button", name="Accept").dblclick(delay=60)
    press(card(page, "02.png"), "Edit")
    page.get_by_role("textbox").fill("Mine")
    page.get_by_role("button", name="Save").dblclick(delay=60)
    press(card(page, "02.png"), "Accept")
    press(card(page, "03.png"), "Accept")  # Requests go in order, so the others are done.
    standing(page, 3, 3)
    assert [row["reviewed"] for row in saved(tmp_path)] == [True] * 3


def test_the_grid_accepts_a_page_and_a_reload_keeps_the_place(open_page, tmp_path):
    drafts(tmp_path, 90)
    page = open_page(tmp_path)
    page.get_by_label("Show").select_option(label="To review")
    press(page, "Grid")
    card(page, "01.png").locator(".stage").click()
    page.keyboard.press("Shift+Enter")
    standing(page, 90, 39)
    assert [row["reviewed"] for row in saved(tmp_path)[:3]] == [True, False, True]
    second = [f"{number}.png" for number in range(40, 80)]
    expect(page.locator(".name")).to_have_text(second)
    page.reload()
    expect(page.locator(".name")).to_have_text(second)
    page.keyboard.press("u")
    standing(page, 90, 0)


def test_find_and_replace_reaches_every_page_and_is_one_step(open_page, tmp_path):
    rows = drafts(tmp_path, 45)
    rows[0] |= {"text": "A dog (and dogs).", "reviewed": True}
    rows[1] |= {"text": "A cat."}
    save(tmp_path, rows)
    page = open_page(tmp_path)
    wait_until_idle(page)
    page.keyboard.press("f")
    page.keyboard.type("dog\n$& (Rex)")
    expect(page.locator("#matches")).to_have_text("44 times in 44 captions")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Replaced in 44 captions")
    texts = [row["text"] for row in saved(tmp_path)]
    assert texts[:2] == ["A $& (Rex) (and dogs).", "A cat."] and "$& (Rex) 44" in texts[-1]
    standing(page, 45, 1)
    page.keyboard.press("Escape")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Undid")
    assert saved(tmp_path) == rows


def test_a_refused_save_stays_in_view_and_overwrites_nothing_unasked(open_page, tmp_path):
    rows = drafts(tmp_path, 9)
    page = open_page(tmp_path)
    press(card(page, "00.png"), "Edit")
    page.get_by_role("textbox").fill("Mine")
    rows[0] |= {"text": "Theirs", "reviewed": True}
    save(tmp_path, rows)
    card(page, "08.png").locator(".name").click()
    expect(page.locator("#warnings p")).to_contain_text("00.png was not saved")
    expect(page.locator("#warnings p")).to_be_in_viewport()

    press(page.locator("#warnings"), "Show")
    page.get_by_role("textbox").press("Enter")
    press(card(page, "08.png"), "Accept")
    standing(page, 9, 2)
    assert saved(tmp_path)[0]["text"] == "Theirs"
    press(page, "Replace it with mine")
    expect(page.locator("#warnings p")).to_have_count(0)
    assert saved(tmp_path)[0]["text"] == "Mine"


def test_typing_outlasts_a_reload_though_another_tab_has_saved(open_page, tmp_path):
    drafts(tmp_path, 1)
    page = open_page(tmp_path)
    other = page.context.new_page()
    other.goto(page.url)
    wait_until_idle(other)
    press(page, "Edit")
    page.get_by_role("textbox").fill("Half typ")
    page.evaluate("document.hasFocus = () => false")  # As in a tab that has been left.
    correct(card(other, "00.png"), "Theirs")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Half typ")
    assert saved(tmp_path)[0]["text"] == "Theirs"


def test_a_download_waits_for_the_captions_and_a_new_server_is_noticed(open_page, model):
    page = open_page()
    model.permits = threading.Semaphore(1)
    choose(page, [(f"{number}.png", png(number)) for number in range(3)])
    expect(page.locator("#count")).to_have_text("Captioning 2 of 3")

    def download():
        page.get_by_text("Download", exact=True).click()
        page.get_by_role("link", name="captions.jsonl").click()

    download()
    expect(page.locator("#warnings")).to_contain_text("waiting for the captions of 2 photos")
    with page.expect_download() as file:
        model.permits.release(100)
    assert len(file.value.path().read_bytes().splitlines()) == 3

    page.context.clear_cookies()  # Its photos are then gone, as they are after a restart.
    download()
    expect(page.locator("#warnings")).to_contain_text("Not downloaded: lil-tf ui has been started")


def test_text_files_are_shown_whether_dropped_copied_in_or_edited(open_page, tmp_path):
    fill(tmp_path, a=10)
    (tmp_path / "a.txt").write_text("Old")
    page = open_page(tmp_path)
    choose(page, [("late.txt", b"Dropped\r\n"), ("late.png", png(20))])
    expect(page.locator(".caption")).to_have_text(["Dropped", "Old"])
    assert (tmp_path / "late.txt").read_text() == "Dropped\n"
    (tmp_path / "a.txt").write_text("Edited")
    (tmp_path / "z.txt").write_text("Copied")
    fill(tmp_path, z=30)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".caption")).to_have_text(["Dropped", "Edited", "Copied"])
