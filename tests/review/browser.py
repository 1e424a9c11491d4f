"""What a person does on the page."""


def wait_until_idle(page):
    page.locator(".card").first.wait_for()
    page.locator("#working").wait_for(state="hidden")


def correct(card, text):
    card.get_by_role("button", name="Edit").click()
    card.get_by_role("textbox").fill(text)
    card.page.keyboard.press("Enter")
    card.locator(".state", has_text="Reviewed").wait_for()


def choose(page, photos):
    files = [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in photos]
    page.set_input_files("#files", files)


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)


def press(parent, name):
    parent.get_by_role("button", name=name, exact=True).click()
