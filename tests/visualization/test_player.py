"""The player, in a real browser."""

import base64
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor

from fourdet.visualization import plot_clip
from fourdet.visualization.canvas import class_color

NAMES = ['</script><b>', '$x^$', '_leading', 'café <!-- "CLIP"', '007']
FLAGS = '--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking'
FLAGS += ' --disable-component-update --disable-sync --window-size=900,700'


@pytest.fixture(scope='module')
def browser():
    webdriver = pytest.importorskip('selenium.webdriver')
    chromium, driver = shutil.which('chromium'), shutil.which('chromedriver')
    if not (chromium and driver):
        pytest.skip('chromium and chromedriver are not on PATH')
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, 'geteuid') and os.geteuid() == 0
    for flag in FLAGS.split() + ['--no-sandbox'] * as_root:
        options.add_argument(flag)
    options.set_capability('goog:loggingPrefs', {'browser': 'ALL'})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def page(browser, tmp_path):
    """Class 0 rises along z over five frames, on the +x side of the others."""
    fixed = [[-2, 0, 0], [-2, 0, 1], [-2, 1, 2], [-2, 1, 4]]
    frames = [np.array([[2, 0, height], *fixed]) for height in range(5)]
    options = {'classes': NAMES, 'title': NAMES[0], 'vertical': 'z-up', 'fps': 30}
    plot_clip(frames, tmp_path / 'clip.html', labels=[range(5)] * 5, **options)
    browser.get((tmp_path / 'clip.html').as_uri())
    yield browser
    assert browser.get_log('browser') == []


def element(page, selector):
    return page.find_element('css selector', selector)


def place_of(page, label):
    """The column and row on the canvas at which a class is drawn."""
    url = page.execute_async_script(
        'requestAnimationFrame(() => arguments[0](document.querySelector("canvas").toDataURL()))'
    )
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(',')[1]))))
    found = (pixels == (*ImageColor.getrgb(class_color(label)), 255)).all(axis=2)
    assert found.any()
    return np.argwhere(found).mean(axis=0)[::-1]


def test_names_stay_text_and_nothing_is_fetched(page):
    assert [item.text for item in page.find_elements('css selector', 'li')] == NAMES
    assert page.title == element(page, 'h1').text == NAMES[0]
    assert page.find_elements('css selector', 'b, [src], [href]') == []
    assert page.execute_script('return performance.getEntriesByType("resource")') == []


def test_scrub_step_and_play(page):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    start, slider = place_of(page, 0), element(page, 'input')
    ActionChains(page).move_to_element_with_offset(
        slider, slider.size['width'] // 2 - 3, 0
    ).click().perform()
    assert element(page, 'output').text == 'frame 4'
    assert place_of(page, 0)[1] < start[1] - 100
    slider.send_keys(Keys.ARROW_LEFT)
    assert element(page, 'output').text == 'frame 3'
    element(page, '#play').click()
    WebDriverWait(page, 10, 0.02).until(lambda _: element(page, 'output').text == 'frame 1')
    element(page, '#play').click()
    assert element(page, '#play').text == 'Play'


def test_rotate_zoom_and_reset(page):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    def spread():
        return (place_of(page, 0) - place_of(page, 1))[0]

    canvas, first = element(page, 'canvas'), spread()
    assert first > 100
    ActionChains(page, 0).drag_and_drop_by_offset(canvas, 377, 0).perform()  # Half a turn.
    assert spread() == pytest.approx(-first, abs=3)
    ActionChains(page).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, 300).perform()
    assert -0.9 * first < spread() < 0
    element(page, '#reset').click()
    assert spread() == first
